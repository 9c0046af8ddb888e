/*
 * Getting a stepped thread from an exclusive load past its store. Any trap between the two makes
 * the store fail and the program try again, so the thread runs freely to breakpoints beyond them.
 */
#pragma once

#include "workload/tracer.h"

enum {
	EXCLUSIVE_MAX_EXITS = 16
};

struct exclusive_sequence {
	struct exclusive_exit {
		uint64_t address;
		/* From the load to here. */
		unsigned int instructions;
	} exits[EXCLUSIVE_MAX_EXITS];
	/* 0 if no store follows the load, which can then be stepped like any instruction. */
	size_t exit_count;
};

void exclusive_find(const struct tracee_memory *memory, uint64_t load,
		    struct exclusive_sequence *sequence);

/* Resumes @tracee, whose next stop is at one of the exits unless something else comes first. */
MUST_CHECK struct sonde_error *exclusive_run(const struct exclusive_sequence *sequence,
					     struct tracer *tracer, struct tracee *tracee);

/* How many instructions lead to the exit at @address, or 0 if that is none. */
unsigned int exclusive_length(const struct exclusive_sequence *sequence, uint64_t address);
