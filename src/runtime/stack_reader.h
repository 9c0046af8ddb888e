/* From samples to the records of their managed stacks. Each thread that reads has its own. */
#pragma once

#include "runtime/processes.h"

struct open_reader {
	struct runtime_reader *reader;
	uint64_t serial, used_ns;
};

DEFINE_MAP(reader_map, uint64_t, struct open_reader, hash_u64, equal_u64)

/* Set the first three and leave the rest zeroed. */
struct stack_reader {
	const struct meta *meta;
	struct runtime_processes *processes;
	struct frame_table *frames;

	const struct arch *arch;
	/* By PID. */
	struct reader_map readers;
	uint64_t swept_ns;
	struct managed_stack stack;
};

void stack_reader_free(struct stack_reader *reader);

/* Appends a record if @sample, which @process had, has a copy of the stack and managed frames. */
MUST_CHECK struct sonde_error *stack_reader_read(struct stack_reader *reader,
						 const struct runtime_process *process,
						 const struct sample *sample,
						 enum read_timing timing, struct buffer *records);
