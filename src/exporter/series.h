/*
 * The totals behind one set of labels. They are found by the labels' text, so there are never two
 * alike: a cgroup that is made again, or a guest that restarts, adds to what is there.
 */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "exporter/meter.h"

/* Why a cgroup is not counted. These follow on from enum method. */
enum {
	STATE_FAILED = METHOD_COUNT,
	STATE_OPTED_OUT,
	STATE_LACKS_VARIABLE,
};

struct series_event {
	/* Its count is scaled. */
	struct sonde_reading total;
	/*
	 * The total at two earlier moments, between one and two periods of the running ratio ago.
	 */
	struct sonde_reading older, newer;
};

struct series {
	TAILQ_ENTRY(series) link;
	/* As they stand between the braces. */
	char *labels;
	/* The method by which it is or was last counted, or else why not. */
	int state;
	unsigned int users;
	uint64_t released_ns;
	/* When its events' earlier totals were taken. */
	uint64_t older_ns, newer_ns;
	/* One for each request. */
	struct series_event events[];
};

DEFINE_MAP(series_map, const char *, struct series *, hash_string, equal_string)

struct series_table {
	/* In order of appearance. */
	TAILQ_HEAD(, series) all;
	struct series_map by_labels;
	size_t event_count;
	uint64_t next_mark_ns;
	/* When gains were last added. */
	uint64_t read_ns;
};

void series_table_init(struct series_table *table, size_t event_count);
void series_table_free(struct series_table *table);

#define series_for_each(series, table)                                   \
	for (struct series *series = TAILQ_FIRST(&(table)->all); series; \
	     series = TAILQ_NEXT(series, link))

/* Appends `NAME="VALUE"`, unless @value is empty. Different values never give the same text. */
void labels_append(struct buffer *labels, const char *name, const char *value);
/* Only the value, in valid UTF-8. A backslash goes before each character of @escaped. */
void labels_append_value(struct buffer *labels, const char *value, const char *escaped);

MUST_CHECK struct sonde_error *series_acquire(struct series_table *table,
					      const struct buffer *labels, struct series **series);
void series_release(struct series *series);

/* Call it before adding gains that reach back to @start_ns, so that rates stay right. */
void series_backdate(struct series *series, uint64_t start_ns);

/* Frees those that have had no user for @grace_ns, and says whether there were any. */
bool series_table_expire(struct series_table *table, uint64_t grace_ns);

/* Moves the span of the running ratios on, when that is due. Call it before adding gains. */
void series_table_mark(struct series_table *table);

/* What the event has gained since the series's @older_ns, a minute or two ago. */
struct sonde_reading series_recent(const struct series_event *event);

/* Over the last minute or two, or over all its life if the cgroup has not run in those. */
double series_running_ratio(const struct series_event *event);
