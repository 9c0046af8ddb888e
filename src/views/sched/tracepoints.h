/* Where the fields of the scheduler's tracepoints are, by the formats that a recording stores. */
#pragma once

#include "perfdata/record.h"
#include "perfdata/trace_format.h"

enum sched_kind {
	SCHED_SWITCH,
	SCHED_WAKEUP,
	/* The first wakeup of a thread. */
	SCHED_START,
	SCHED_MIGRATION,
	SCHED_LOSS,
	/* A sample of any other event. It only shows that its CPU was being recorded. */
	SCHED_UNRELATED,
};

/*
 * The current thread was on the CPU, and the subject comes next, is woken or is moved. The last two
 * fields have a meaning for each kind.
 */
enum sched_field {
	SCHED_CURRENT_TID,
	SCHED_SUBJECT_TID,
	SCHED_SUBJECT_COMM,
	SCHED_CURRENT_COMM,
	SCHED_STATE,
	SCHED_FLAGS = SCHED_CURRENT_COMM,
	SCHED_FROM_CPU = SCHED_CURRENT_COMM,
	SCHED_TO_CPU = SCHED_STATE,
};

enum {
	SCHED_MAX_FIELDS = 6,
	SCHED_STATE_BITS = 16
};

struct sched_layout {
	bool is_used;
	enum sched_kind kind;
	struct trace_field fields[SCHED_MAX_FIELDS];
};

struct sched_tracepoints {
	/* One for each of the recording's events. */
	VEC(struct sched_layout) layouts;
	/* For each bit of a state, or 0 if it has none. */
	char state_letters[SCHED_STATE_BITS];
	/* Of the event for switches. It has an id for each CPU or thread that was recorded. */
	size_t id_count;
	bool has_call_chains;
	bool has_wakeups;
};

/* Whether the recording has sched:sched_switch, and its format. */
bool sched_is_recorded(const struct meta *meta);

/* @tracepoints starts zeroed. */
MUST_CHECK struct sonde_error *sched_tracepoints_bind(struct sched_tracepoints *tracepoints,
						      const struct meta *meta);
void sched_tracepoints_free(struct sched_tracepoints *tracepoints);
