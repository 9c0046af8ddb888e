/* The outputs of `sonde stat`. Intervals are written as they come, and the summary ends it all. */
#pragma once

#include "count/summary.h"
#include "event/scope.h"
#include "format/json.h"
#include "metric/topdown.h"
#include "os/cpu_groups.h"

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
	/* Null if none were asked for. */
	const struct metric_set *metrics;
	/* Of the separated formats. */
	const char *separator;
	/* For a format that carries the warnings itself. */
	struct notes *notes;
	/* With SPLIT_CPU, what a row's CPU stands for. Null if it is only itself. */
	const struct cpu_groups *cpu_groups;
	/* For perf's text, which words them its own way. The command may be null. */
	const struct scope *scope;
	char *const *command;
	/* For text: each run's time, and no commas in numbers. */
	bool lists_runs, plain_numbers;
	/* perf's formats follow intervals with totals only if asked. */
	bool sums_up;

	/* How many have been written, which the caller keeps up. */
	size_t intervals;
	/* Each run's, which the caller sets before the totals are written. */
	const u64_vec *run_elapsed_ns;
	struct json json;
};

/* Appends what the metrics come to in @table, if there are any. */
MUST_CHECK static inline struct sonde_error *stat_output_metrics(const struct stat_output *output,
								 const struct count_table *table,
								 metric_result_vec *results)
{
	if (!output->metrics)
		return NULL;
	return metric_set_results(output->metrics, table, output->run_elapsed_ns, results);
}

/* Write errors stay on the stream. */
struct stat_format {
	/*
	 * @time_ns is when the interval ended. It is null for totals that stand in for a summary.
	 */
	struct sonde_error *(*write_interval)(struct stat_output *output,
					      const struct count_table *table,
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
/* What `perf stat` and `perf stat -j` write. */
extern const struct stat_format stat_perf_text_format, stat_perf_json_format;
/* Only the derived figures, side by side: as text or with a separator, and as perf's JSON. */
extern const struct stat_format stat_metrics_format, stat_metrics_json_format;

/* The table of `perf stat --table`. */
void stat_write_runs(FILE *stream, const struct count_summary *summary);
