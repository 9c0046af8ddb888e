/* Samples from folded stacks: lines such as "main;parse;read 12". */
#pragma once

#include "base/notes.h"
#include "trace/branch.h"

/* Counts that are mostly this large are sums of periods, and not numbers of samples. */
enum {
	LEAST_FOLDED_PERIOD = 10000
};

/* False unless @line has that form. */
bool folded_text_split(struct slice line, struct slice *stack, uint64_t *count);

/* Sends one sample for each line, with the count as its value and with no thread or time. */
MUST_CHECK struct sonde_error *
folded_text_read(int fd, const char *name, const struct branch_sink *sink, struct notes *notes);
