/*
 * The calls of some functions: how long all of them took, and for some, where that time went.
 *
 *	call_report_init()
 *	... record, with report->sink ...
 *	call_report_explain()		with that recording, which has sampled waits too
 */
#pragma once

#include "perfdata/calls.h"
#include "replay/quality.h"
#include "views/calls/latencies.h"

/* What the stacks of all calls make together. Node 0 is the root, and a parent precedes its
 * children. */
struct call_node {
	uint32_t parent;
	const char *name;
	bool in_kernel;
	struct frame_type type;
	/* Null for a frame that stands for no sample. */
	const char *dso;
	bool is_nameless;
};

/* The time that one call spent under one stack. */
struct call_share {
	uint32_t call, node;
	/* Those of a call add up to its duration. */
	uint64_t time_ns;
	/* What its samples stand for, which is the better guide when short calls are added up. */
	uint64_t sampled_ns;
};

/* A sample or a wait in a call that is listed. */
struct call_moment {
	uint32_t call, node;
	/* A sample has no length, except in a goroutine, whose waits leave gaps. */
	uint64_t start_ns, length_ns;
};

/* A finished call that is kept in detail. */
struct kept_call {
	struct timed_call call;
	/* It is among the slowest, and it is in a fair sample of all. */
	bool is_slow, is_fair;
	bool is_listed;
	/* Not 0 if there was no room for its moments from then on. */
	uint64_t cut_ns;
	const char *comm;
	uint64_t blocked_ns, preempted_ns;
	/* In the shares, longest first. */
	uint32_t first_share, share_count;
};

static inline uint64_t kept_call_running_ns(const struct kept_call *kept)
{
	return kept->call.duration_ns - kept->blocked_ns - kept->preempted_ns;
}

typedef VEC(struct timed_call) timed_call_vec;

struct timed_function {
	const char *name;
	/* Of those that finished. */
	struct latencies latencies;
	uint64_t unfinished;
	/* Indexes of the kept calls, slowest first. */
	u32_vec slowest;

	/* While recording. The first is a heap. */
	timed_call_vec slow, fair;
};

struct call_wishes {
	const string_vec *names;
	/* 0 for no limit. */
	uint64_t slower_than_ns;
	/* How many are listed. */
	size_t slowest_count;
	/* Keep the moments of those. */
	bool with_moments;
};

/* A zeroed one can be freed. It must not move. */
struct call_report {
	struct call_sink sink;
	struct call_wishes options;
	VEC(struct timed_function) functions;
	bool has_kernel_calls, has_user_calls;

	/* By thread, and then by start. */
	VEC(struct kept_call) kept;
	VEC(struct call_node) nodes;
	VEC(struct call_share) shares;
	/* By call, and then by start. */
	VEC(struct call_moment) moments;
	struct quality quality;
	/* Those of the recording. The caller may fill them in, and owns the strings. */
	string_vec warnings;

	struct intern_table names;
	uint64_t dice;
};

MUST_CHECK struct sonde_error *call_report_init(struct call_report *report,
						const struct call_wishes *wishes);
void call_report_free(struct call_report *report);

/* Reads all of a freshly opened recording. */
MUST_CHECK struct sonde_error *call_report_explain(struct call_report *report,
						   struct recording *recording);

/* Whether a frame with this @name is one of @function. */
bool timed_function_is_called(const struct timed_function *function, const char *name);

/* How many of the function's slowest calls are listed. */
static inline size_t calls_listed_count(const struct call_report *report,
					const struct timed_function *function)
{
	return MIN(function->slowest.count, report->options.slowest_count);
}

/* The share of the time in which calls were timed, from 0 to 1. */
static inline double calls_watched_share(const struct call_report *report)
{
	const struct call_summary *summary = &report->sink.summary;

	return summary->watched_ns < summary->whole_ns
		       ? (double)summary->watched_ns / (double)summary->whole_ns
		       : 1;
}
