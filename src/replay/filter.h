/* Choosing samples by time, thread, place, stack and label. */
#pragma once

#include "history/query/job_choice.h"
#include "perfdata/record.h"
#include "replay/stack_filter.h"
#include "replay/time_of_day.h"

struct label_match {
	const char *name;
	const char *value;
};

/* Which samples count. An empty list lets all through. */
struct sample_filter {
	/*
	 * On the recording's clock, or with @relative_time since its first sample. An end of 0 is
	 * none.
	 */
	uint64_t start_ns;
	uint64_t end_ns;
	bool relative_time;
	/* In place of those three, until filter_place_time() has worked them out. */
	struct time_of_day start_of_day, end_of_day;
	uint64_t ambiguous_ns;
	/* Likewise: of the time from the first sample to the last. An end of 0 is no such span. */
	double start_percent, end_percent;
	int_vec pids;
	int_vec tids;
	int_vec cpus;
	string_vec comms;
	/* These two go by the leaf. */
	string_vec dsos;
	string_vec symbols;
	struct stack_filter stacks;
	/* For each label that is named here, a sample must have one of its values. */
	VEC(struct label_match) labels;
	/* The labels of jobs are here, and not among those. */
	struct job_choice jobs;
	/* For the fields of tracepoints, in the language of perfdata/trace/filter.h. May be null.
	 */
	const char *payload;
	/* Do not fold an interpreter's own frames into the functions that they run. */
	bool keeps_machinery;
};

/* Tests the time, the ids and the CPU. @first_sample_ns is that of the whole recording. */
bool filter_accepts_origin(const struct sample_filter *filter, const struct origin *origin,
			   uint64_t first_sample_ns);

static inline bool filter_limits_time(const struct sample_filter *filter)
{
	return filter->start_ns || filter->end_ns;
}

static inline bool filter_limits_origin(const struct sample_filter *filter)
{
	return filter_limits_time(filter) || filter->pids.count || filter->tids.count ||
	       filter->cpus.count;
}

/* Whether a thread that it keeps may lose samples or frames from within the chosen time. */
static inline bool filter_splits_threads(const struct sample_filter *filter)
{
	return filter->cpus.count || filter->dsos.count || filter->symbols.count ||
	       stack_filter_is_active(&filter->stacks) || filter->labels.count || filter->payload;
}

static inline bool filter_has_time_of_day(const struct sample_filter *filter)
{
	return filter->start_of_day.is_given || filter->end_of_day.is_given;
}

static inline bool filter_has_percentages(const struct sample_filter *filter)
{
	return filter->end_percent > 0;
}

void filter_copy_time(struct sample_filter *to, const struct sample_filter *from);

/* Lets all times through. */
static inline void filter_forget_time(struct sample_filter *filter)
{
	filter_copy_time(filter, &(struct sample_filter){ 0 });
}

/*
 * Puts any times of day or percentages on the clock of a recording that goes from @first_ns to
 * @last_ns. For times of day, it may be called again as that grows.
 */
MUST_CHECK struct sonde_error *filter_place_time(struct sample_filter *filter,
						 const struct meta_clock *clock, uint64_t first_ns,
						 uint64_t last_ns);

/* For @comms, @dsos and @symbols. */
bool filter_accepts_name(const string_vec *wanted, const char *name);

/* The same, but a name also stands for its overloads and for code that it was folded into. */
bool filter_accepts_function(const string_vec *wanted, const char *shown);
