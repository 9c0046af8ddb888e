/* What slow calls did that typical ones did not. */
#pragma once

#include "views/calls/calls.h"

struct cause_frame {
	const struct call_node *node;
	bool is_shown;
};

/* Some stacks below the function, and all that those call. */
struct cause {
	/* From the function inwards. Empty for its own code. */
	VEC(struct cause_frame) path;
	/* How many of those come before the slow calls go their own way. */
	size_t common_count;
	/* "running", or the name of a wait's marker without its brackets. */
	const char *state;
	/* Over all the slow calls. */
	uint64_t extra_ns;
	/* How many of those have some of it, and on average how much. */
	uint64_t calls, slow_ns;
	uint64_t typical_ns;
};

/* A zeroed one can be freed. */
struct causes {
	/* Largest first. */
	VEC(struct cause) list;
	/* How much longer the slow calls took than typical ones. */
	uint64_t extra_ns;
};

/* How many of a function's slowest calls count as slow, or 0 if none stands out. */
size_t causes_count_slow(const struct call_report *report, const struct timed_function *function);

struct cause_finder;

MUST_CHECK struct sonde_error *cause_finder_new(const struct call_report *report,
						const struct timed_function *function,
						struct cause_finder **finder);
void cause_finder_free(struct cause_finder *finder);
DEFINE_CLEANUP(struct cause_finder, cause_finder_free)

/* For some of the function's kept calls. @causes starts zeroed. */
MUST_CHECK struct sonde_error *causes_find(struct cause_finder *finder, const uint32_t *calls,
					   size_t count, struct causes *causes);
void causes_free(struct causes *causes);

/* For causes_find(): sets which frames are shown. */
void causes_choose_frames(struct causes *causes);

/* As in "load > parse > ... > read". */
void cause_describe(const struct cause *cause, const char *function, struct buffer *text);
