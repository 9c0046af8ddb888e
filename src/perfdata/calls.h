/*
 * Timed calls, as they go from the machine that runs a program to the recorder. No file holds these
 * records.
 */
#pragma once

#include "base/buffer.h"
#include "base/text.h"
#include "perfdata/record.h"

enum {
	RECORD_CALL = 202,
	RECORD_CALL_SUMMARY = 203,
};

static inline bool record_is_of_calls(const struct record *record)
{
	return record->type == RECORD_CALL || record->type == RECORD_CALL_SUMMARY;
}

enum {
	CALL_ARGUMENT_COUNT = 4
};

enum {
	/* Its end was not seen, so it has only a start. */
	CALL_IS_UNFINISHED = 1 << 0,
	/* It may have left its thread on the way. */
	CALL_IS_GOROUTINE = 1 << 1,
	/* After a tail call it goes on, though its function is no longer on the stack. */
	CALL_MAY_LEAVE_STACK = 1 << 2,
	/* It was timed by kprobes, whose cost is not known. */
	CALL_IS_IN_KERNEL = 1 << 3,
};

/* Marks the name of a function to be timed as the kernel's. */
#define TIMED_KERNEL_PREFIX "kprobe:"

static inline const char *timed_name_without_prefix(const char *name)
{
	return name +
	       (text_starts_with(name, TIMED_KERNEL_PREFIX) ? strlen(TIMED_KERNEL_PREFIX) : 0);
}

struct timed_call {
	uint64_t start_ns, end_ns;
	/* The time between those, less what the probes cost. */
	uint64_t duration_ns;
	uint64_t arguments[CALL_ARGUMENT_COUNT];
	int32_t pid, tid;
	/* Which of the functions that were asked for. */
	uint32_t function;
	uint32_t flags;
};

enum probe_method {
	PROBE_AUTO,
	PROBE_BREAKPOINT,
	PROBE_UPROBE,
};

/* It comes last. */
struct call_summary {
	/* Of one probe. A call has two. */
	uint64_t probe_cost_ns;
	/* How long the functions were to be watched, and for how much of that they were. */
	uint64_t whole_ns, watched_ns;
	/* The longest that some code could run before its probes were set. */
	uint64_t late_ns;
	uint64_t lost_hits;
	/* An enum probe_method. */
	uint64_t method;
};

void build_call(struct buffer *out, const struct timed_call *call);
void build_call_summary(struct buffer *out, const struct call_summary *summary);

/* Whoever wants the calls of a recording embeds this. It is called on the recorder's thread. */
struct call_sink {
	/* Optional. */
	struct sonde_error *(*add)(struct call_sink *sink, const struct timed_call *call);
	/* Unless this is 0, a call that takes as long leaves its end in @slow_end_ns. */
	uint64_t slow_ns, slow_end_ns;
	struct call_summary summary;
};

/* Takes either kind of record. */
MUST_CHECK struct sonde_error *call_sink_take(struct call_sink *sink, const struct record *record);
