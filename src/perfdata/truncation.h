/* Why a stack does not reach its root, how a call chain says so, and what can be done about it. */
#pragma once

#include "perfdata/record.h"

enum {
	/* Of the stack: the most that the kernel copies, and sonde's choice at high rates. */
	LARGEST_COPY_BYTES = 65528,
	MODEST_COPY_BYTES = 32 << 10
};

#define FRAME_POINTER_FLAGS "-fno-omit-frame-pointer, or rustc's -C force-frame-pointers=yes"

/* Recordings hold these numbers, so new ones go at the end. */
enum truncation {
	/* The stack is whole. */
	TRUNCATION_NONE,
	TRUNCATION_UNKNOWN,
	TRUNCATION_SMALL_COPY,
	TRUNCATION_LARGEST_COPY,
	/* The copy ended early, at a page that was not in memory. */
	TRUNCATION_ABSENT_PAGE,
	/* The kernel was replacing the stack, removing it or faulting it in. */
	TRUNCATION_NO_STACK,
	TRUNCATION_SIGNAL_STACK,
	/* Go runs C, and parts of its runtime, on a stack of their own. */
	TRUNCATION_GO_STACK,
	TRUNCATION_NO_TABLE,
	TRUNCATION_WRONG_TABLE,
	TRUNCATION_GENERATED_CODE,
	TRUNCATION_MISSING_FILE,
	/* The kernel follows only so many frame pointers. */
	TRUNCATION_DEPTH_LIMIT,
	/* An absent page again, but one that the recorder has mapped since. */
	TRUNCATION_FILLED_PAGE,
	/* These two are like others above, but end in a package, which no flag will change. */
	TRUNCATION_PACKAGE_GO_STACK,
	TRUNCATION_PACKAGE_NO_TABLE,
	/* The user's part was deferred, and its record is missing. */
	TRUNCATION_LOST_CHAIN,
	TRUNCATION_COUNT
};

/* How many times PERF_CONTEXT_USER follows the last frame of a chain that sonde has unwound. */
static inline size_t truncation_marker_count(enum truncation cause)
{
	return cause;
}

/* The cause that such a chain ends in. */
enum truncation truncation_of_chain(const struct words *chain);

/* As JSON has it, such as "small_copy". */
const char *truncation_name(enum truncation cause);

/* The number of stacks for each cause. */
struct truncation_counts {
	uint64_t stacks[TRUNCATION_COUNT];
};

uint64_t truncation_total(const struct truncation_counts *counts);

/* Whether more than 1% of @stacks lack callers that they had. In execve and exit there are none. */
static inline bool truncation_matters(const struct truncation_counts *counts, uint64_t stacks)
{
	return (truncation_total(counts) - counts->stacks[TRUNCATION_NO_STACK]) * 100 > stacks;
}

struct truncation_advice {
	char text[320];
};

/*
 * A line that gives the commonest cause, and its remedy if it has one. Frame pointers are of no use
 * to a recording that @lacks_user_chains.
 */
struct truncation_advice truncation_advise(const struct truncation_counts *counts,
					   bool lacks_user_chains);
