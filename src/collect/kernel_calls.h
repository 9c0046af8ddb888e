/* Times a workload's calls of kernel functions, by a kprobe and a kretprobe on each. */
#pragma once

#include "capture/capture.h"

/* The entry for a plan's collectors that asks for @name. Null if memory runs out. */
const char *kernel_calls_format_plan(struct arena *arena, uint32_t function, const char *name);

struct kernel_calls;

/* Yields null if @planned, the plan's collectors, asks for none. The rest accept that. */
MUST_CHECK struct sonde_error *kernel_calls_open(const string_vec *planned,
						 const struct capture_options *options,
						 struct kernel_calls **calls);
void kernel_calls_close(struct kernel_calls *calls);
DEFINE_CLEANUP(struct kernel_calls, kernel_calls_close)

MUST_CHECK struct sonde_error *kernel_calls_start(struct kernel_calls *calls);

/* Appends a record for each call that had ended by @until_ns, and adds to @lost_hits. */
MUST_CHECK struct sonde_error *kernel_calls_poll(struct kernel_calls *calls, uint64_t until_ns,
						 struct buffer *records, uint64_t *lost_hits);

/* The same for all the rest, of which some may be unfinished. */
MUST_CHECK struct sonde_error *kernel_calls_finish(struct kernel_calls *calls,
						   struct buffer *records, uint64_t *lost_hits);
