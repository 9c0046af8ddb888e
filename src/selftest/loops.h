/* Work whose instructions, branches and loads are known. */
#pragma once

#include "base/error.h"

enum {
	/* A subtraction, and a branch back to it. */
	LOOP_INSTRUCTIONS = 2
};

/* The addresses of the two. */
extern const char loop_start[], loop_branch[];

/* SONDE_ERROR_UNSUPPORTED on an architecture for which the loop has not been written. */
MUST_CHECK struct sonde_error *loop_require(void);

/* @rounds is not 0. */
void loop_run(unsigned long rounds);

/* Runs it for this much of the thread's CPU time, and returns the number of instructions. */
uint64_t loop_run_for(uint64_t time_ns);

static inline bool loop_holds(uint64_t address)
{
	return address == (uintptr_t)loop_start || address == (uintptr_t)loop_branch;
}

/* Takes branches that no CPU can predict. */
void guess_for(uint64_t time_ns);

/* A chain of loads, each of which waits for the last and misses the caches. */
struct chase {
	uint32_t *links;
	size_t size_bytes;
};

MUST_CHECK struct sonde_error *chase_init(struct chase *chase);
void chase_run_for(const struct chase *chase, uint64_t time_ns);
void chase_free(struct chase *chase);
