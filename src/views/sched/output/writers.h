/* The outputs of sonde sched. Write errors stay on the stream. */
#pragma once

#include "views/sched/latency.h"
#include "views/sched/summary.h"

struct timehist_options {
	bool wakeups;
	bool migrations;
	/* These three are for text. JSON always has the state and the next task. */
	bool state;
	bool next;
	bool cpu_visual;
	unsigned int max_stack;
};

struct timehist {
	/* The writers read the rest of it. For rows in JSON, it must have ended. */
	struct sched_history *history;
	const struct sample_filter *filter;
	struct timehist_options options;
	bool has_rows;
	/* As for parallel_jobs(). */
	unsigned int jobs;
	/* Null, or an empty one that they fill in and show. */
	struct sched_summary *summary;
};

MUST_CHECK struct sonde_error *timehist_write_rows(const struct timehist *timehist, FILE *stream);
MUST_CHECK struct sonde_error *timehist_write_text(const struct timehist *timehist, FILE *stream);
MUST_CHECK struct sonde_error *timehist_write_json(const struct timehist *timehist, FILE *stream);

struct latency_report {
	const struct sched_history *history;
	latency_row_vec rows;
};

MUST_CHECK struct sonde_error *latency_write_text(const struct latency_report *report,
						  FILE *stream);
void latency_write_json(const struct latency_report *report, FILE *stream);

struct map_report {
	const struct sched_history *history;
	const struct sample_filter *filter;
	/* For text: a CPU that never switches has no column. */
	bool is_compact;
};

MUST_CHECK struct sonde_error *map_write_text(const struct map_report *report, FILE *stream);
MUST_CHECK struct sonde_error *map_write_json(const struct map_report *report, FILE *stream);
