/* The outputs of `sonde stat`. Intervals are written as they come, and the summary ends it all. */
#pragma once

#include "count/summary.h"
#include "format/json.h"

struct stat_output {
	FILE *stream;
	/* What was measured, for people. */
	const char *subject;
	/* The device, or null for this machine. */
	const char *target;
	/* Bits of enum count_split. */
	unsigned int split;
	/* More than one run was asked for. */
	bool repeated;
	/* Of the separated formats. */
	const char *separator;
	/* For a format that carries the warnings itself. */
	struct notes *notes;

	/* How many have been written, which the caller keeps up. */
	size_t intervals;
	struct json json;
};

/* Write errors stay on the stream. */
struct stat_format {
	/* @time_ns is when the interval ended. It is null for totals that stand in for a summary.
	 */
	void (*write_interval)(struct stat_output *output, const struct count_table *table,
			       const uint64_t *time_ns);
	/* Null for a format that is only rows, where totals after intervals would count twice. */
	struct sonde_error *(*write_summary)(struct stat_output *output,
					     const struct count_summary *summary);
};

extern const struct stat_format stat_text_format;
extern const struct stat_format stat_json_format;
extern const struct stat_format stat_csv_format;
/* The columns of `perf stat -x`. */
extern const struct stat_format stat_columns_format;
