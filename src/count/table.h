/* Scaled counts, with a row for each event and each part of a split. */
#pragma once

#include <linux/perf_event.h>
#include <sonde/reading.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/vec.h"

/* Bits. Without any, an event has one row. */
enum count_split {
	SPLIT_CPU = 1 << 0,
	SPLIT_THREAD = 1 << 1,
	SPLIT_CGROUP = 1 << 2,
	SPLIT_CORE_TYPE = 1 << 3,
};

/* Rows are in the order of these fields. One that is not split by is null or -1. */
struct count_key {
	const char *cgroup;
	pid_t tid;
	int cpu;
	size_t request;
	const char *pmu;
};

/* What a row says about its event, as in struct event. */
struct count_label {
	const char *event;
	const char *unit;
	double scale;
	uint32_t generic_type;
	uint64_t generic_config;
	/* Equal for events that cover the same privilege levels. */
	unsigned int excluded_levels;
	bool supported;
	/* Null unless split by thread. */
	const char *thread_name;
};

struct count_row {
	struct count_key key;
	struct count_label label;
	/* After several runs, the mean of those in which the event was counted. */
	struct sonde_count count;
	/* Each run's own, in a table that sums up runs. */
	VEC(struct sonde_count) runs;
};

/* A zeroed one is empty and ready. */
struct count_table {
	VEC(struct count_row) rows;
	/* How long the counts took to gather. */
	uint64_t elapsed_ns;
	struct arena strings;
};

void count_table_free(struct count_table *table);

/* Finds the row for @key, or adds it with copies of the strings. It moves when another is added. */
MUST_CHECK struct sonde_error *count_table_row(struct count_table *table,
					       const struct count_key *key,
					       const struct count_label *label,
					       struct count_row **row);

/* Zeroes the counts and keeps the rows. */
void count_table_clear(struct count_table *table);

/* Orders keys by cgroup, thread and CPU alone. */
int count_key_compare_places(const struct count_key *a, const struct count_key *b);

/* A cgroup's clock starts a moment before its hardware counters do, even if they all fit. */
static inline bool count_row_was_multiplexed(const struct count_row *row)
{
	uint64_t slack_ns = row->key.cgroup ? row->count.enabled_ns / 100 : 0;

	return row->count.running_ns < row->count.enabled_ns - slack_ns;
}

static inline enum sonde_count_status count_row_status(const struct count_row *row)
{
	if (!row->label.supported)
		return SONDE_NOT_SUPPORTED;
	return row->count.running_ns ? SONDE_COUNTED : SONDE_NOT_COUNTED;
}

/* It counts nothing in the kernel, and may hold the place of an event of count/tool_events.h. */
static inline bool count_row_is_dummy(const struct count_row *row)
{
	return row->label.generic_type == PERF_TYPE_SOFTWARE &&
	       row->label.generic_config == PERF_COUNT_SW_DUMMY;
}
