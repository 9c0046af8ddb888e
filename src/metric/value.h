/* What metrics come to, given their events' counts. */
#pragma once

#include "count/summary.h"
#include "metric/set.h"

enum metric_status {
	METRIC_COUNTED,
	/* Its events were counted, and the formula divides by zero. */
	METRIC_UNDEFINED,
	METRIC_NOT_COUNTED,
	METRIC_NOT_SUPPORTED,
};

/* Indexed by the enum. */
extern const char *const metric_status_names[];

struct metric_value {
	enum metric_status status;
	/* Only if it was counted. */
	double value;
	/* The least share of the time for which one of its events was counted. */
	double running_share;
};

/* What one request has counted at one place. */
struct metric_count {
	struct sonde_count count;
	bool is_supported;
};

/* @counts are indexed by request. */
struct metric_value metric_evaluate(const struct named_metric *metric,
				    const struct metric_count *counts, uint64_t elapsed_ns);

struct metric_result {
	struct chosen_metric chosen;
	/* One of the table's rows for the same CPU, thread and cgroup. */
	const struct count_row *place;
	struct metric_value value;
	/* Over the runs of a summary, of each one's own value. */
	struct spread spread;
};

typedef VEC(struct metric_result) metric_result_vec;

/* Appends a result for each place and metric. @run_elapsed_ns is null, or that of the summary. */
MUST_CHECK struct sonde_error *metric_set_results(const struct metric_set *set,
						  const struct count_table *table,
						  const u64_vec *run_elapsed_ns,
						  metric_result_vec *results);

typedef VEC(struct metric_count) metric_count_vec;

/* Fills @counts with the sums over all of @table's places. */
MUST_CHECK struct sonde_error *metric_set_totals(const struct metric_set *set,
						 const struct count_table *table,
						 metric_count_vec *counts);
