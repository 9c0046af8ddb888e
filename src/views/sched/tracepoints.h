/* Reads the scheduler's tracepoints by the formats that the recording stores. */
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
};

struct sched_name {
	int32_t tid;
	struct slice comm;
};

/* What one sample says. */
struct sched_fact {
	enum sched_kind kind;
	/* Who was on the CPU. Only a switch gives the name. */
	struct sched_name current;
	/* Who comes next, is woken or is moved. */
	struct sched_name subject;
	/* For a switch: the state that @current leaves in, as ps(1) shows it. */
	char state;
	bool in_interrupt;
	uint16_t from_cpu;
	uint16_t to_cpu;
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
	const struct meta_event *switch_event;
	bool has_wakeups;
};

/* Whether the recording has sched:sched_switch, and its format. */
bool sched_is_recorded(const struct meta *meta);

/* @tracepoints starts zeroed. */
MUST_CHECK struct sonde_error *sched_tracepoints_bind(struct sched_tracepoints *tracepoints,
						      const struct meta *meta);
void sched_tracepoints_free(struct sched_tracepoints *tracepoints);

bool sched_tracepoints_cover(const struct sched_tracepoints *tracepoints, uint32_t event);

/* For a sample of an event that is covered. The names point into it. */
MUST_CHECK struct sonde_error *sched_tracepoints_read(const struct sched_tracepoints *tracepoints,
						      const struct sample *sample,
						      struct sched_fact *fact);
