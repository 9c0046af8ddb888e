/* The outcome of one or more runs: their means, their spread, and how far to trust them. */
#pragma once

#include "base/notes.h"
#include "count/table.h"
#include "workload/child.h"

/* A zeroed one is empty and ready. */
struct count_summary {
	struct count_table table;
	/* One for each run. */
	u64_vec elapsed_ns;
	/* The command's, summed over the runs. They matter only if it is what was measured. */
	bool measures_command;
	uint64_t user_ns;
	uint64_t system_ns;
	/* The part of their mean that no counter saw, or 0 if that is slight or was meant. */
	uint64_t uncounted_ns;
	/* How often the command was started, which is more than once a run for exact counts. */
	size_t executions;
	/* The first that was not 0. */
	int exit_status;
	/* The user asked for a stop. */
	bool was_interrupted;
};

void count_summary_free(struct count_summary *summary);

MUST_CHECK struct sonde_error *count_summary_add_run(struct count_summary *summary,
						     const struct count_table *run,
						     const struct child_result *command);

/* Fills in the table's means, after the last run. */
MUST_CHECK struct sonde_error *count_summary_finish(struct count_summary *summary);

/* For counters that were to follow the command and all of its children, to the end. */
void count_summary_check_cpu_time(struct count_summary *summary);

/* Warns of each event below @request_limit whose figure rests on little, or leaves time out. */
void count_summary_warn(const struct count_summary *summary, size_t request_limit,
			struct notes *notes);

/* Of a series of values, taken one at a time. A zeroed one is empty. */
struct spread {
	size_t count;
	double mean;
	double squared_deviations;
};

void spread_add(struct spread *spread, double value);

/* Over the runs in which the event was counted. */
struct spread spread_of_row(const struct count_row *row);
struct spread spread_of_elapsed(const struct count_summary *summary);

/* The sample standard deviation. 0 for fewer than two values. */
double spread_deviation(struct spread spread);

/* The standard error of the mean, as a percentage of the mean: perf's "+-". */
double spread_error_percent(struct spread spread);
