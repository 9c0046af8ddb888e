/*
 * Whether the threads that fight over a cache line want the same data. Samples give no access's
 * size, so "the same" means the same offset.
 */
#pragma once

#include "views/c2c/samples.h"

enum sharing_kind {
	/* No second thread was seen. */
	SHARING_UNKNOWN,
	SHARING_FALSE,
	SHARING_TRUE,
	SHARING_MIXED,
};

struct line_sharing {
	enum sharing_kind kind;
	/* The loads from another core that speak for each kind. */
	uint64_t false_loads;
	uint64_t true_loads;
	/* No write to the line was sampled, so any access had to stand for one. */
	bool is_guess;
};

/* @line is all the @count samples of one line, in order of offset. */
struct line_sharing sharing_judge(const struct memory_sample *line, size_t count,
				  const struct task *tasks);

const char *sharing_name(enum sharing_kind kind);
