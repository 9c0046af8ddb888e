#include "count/summary.h"

#include <math.h>

#include "count/scale.h"

/* An estimate rests on little if it saw less than this share of the time, or this few turns. */
#define THIN_SHARE 0.25
#define THIN_RUNNING_NS (10 * NS_PER_MS)
/* Time left out of a count is mentioned from this share on. */
#define NOTABLE_GAP_SHARE 0.001
/* Every command has some CPU time before its exec, and in its exit. */
#define NOTABLE_UNCOUNTED_SHARE 0.03
#define NOTABLE_UNCOUNTED_NS (10 * NS_PER_MS)

void count_summary_free(struct count_summary *summary)
{
	count_table_free(&summary->table);
	vec_free(&summary->elapsed_ns);
}

struct sonde_error *count_summary_add_run(struct count_summary *summary,
					  const struct count_table *run,
					  const struct child_result *command)
{
	TRY(vec_push(&summary->elapsed_ns, run->elapsed_ns));
	summary->user_ns += command->user_ns;
	summary->system_ns += command->system_ns;
	vec_for_each (from, &run->rows) {
		struct count_row *row;

		TRY(count_table_row(&summary->table, &from->key, &from->label, &row));
		TRY(vec_resize(&row->runs, summary->elapsed_ns.count));
		*vec_last(&row->runs) = from->count;
	}
	return NULL;
}

static uint64_t rounded_mean(uint64_t sum, size_t count)
{
	return count ? sum / count + (sum % count >= (count + 1) / 2) : 0;
}

/* The times are those of every run, so that the running share shows runs that got no turn. */
static struct sonde_count mean_of_runs(const struct count_row *row)
{
	struct sonde_count sum = { 0 };
	size_t counted = 0;

	vec_for_each (run, &row->runs) {
		count_add(&sum, *run);
		counted += run->running_ns != 0;
	}
	return (struct sonde_count){
		.value = rounded_mean(sum.value, counted),
		.raw = rounded_mean(sum.raw, counted),
		.enabled_ns = rounded_mean(sum.enabled_ns, row->runs.count),
		.running_ns = rounded_mean(sum.running_ns, row->runs.count),
		.unestimated_ns = rounded_mean(sum.unestimated_ns, row->runs.count),
	};
}

/* Each time is divided before it is added, so that no sum overflows. */
static uint64_t mean_elapsed_ns(const struct count_summary *summary)
{
	size_t runs = summary->elapsed_ns.count;
	uint64_t whole_ns = 0, remainders_ns = 0;

	vec_for_each (elapsed_ns, &summary->elapsed_ns) {
		whole_ns += *elapsed_ns / runs;
		remainders_ns += *elapsed_ns % runs;
	}
	return whole_ns + rounded_mean(remainders_ns, runs);
}

struct sonde_error *count_summary_finish(struct count_summary *summary)
{
	vec_for_each (row, &summary->table.rows) {
		/* A thread may be missing from later runs. */
		TRY(vec_resize(&row->runs, summary->elapsed_ns.count));
		row->count = mean_of_runs(row);
	}
	summary->table.elapsed_ns = mean_elapsed_ns(summary);
	return NULL;
}

static uint64_t mean_cpu_time_ns(const struct count_summary *summary)
{
	return rounded_mean(summary->user_ns + summary->system_ns, summary->elapsed_ns.count);
}

/* The event of a task is enabled for as long as that is on a CPU. */
void count_summary_check_cpu_time(struct count_summary *summary)
{
	uint64_t used_ns = mean_cpu_time_ns(summary), counted_ns = 0;
	const struct count_row *first = NULL;

	vec_for_each (row, &summary->table.rows) {
		if (!first && row->count.enabled_ns && !count_row_is_dummy(row))
			first = row;
		if (first && row->key.request == first->key.request)
			counted_ns += row->count.enabled_ns;
	}
	uint64_t gap_ns = used_ns - MIN(counted_ns, used_ns);

	if (first && gap_ns > NOTABLE_UNCOUNTED_NS &&
	    (double)gap_ns > NOTABLE_UNCOUNTED_SHARE * (double)used_ns)
		summary->uncounted_ns = gap_ns;
}

static void warn_of_event(const char *event, const struct sonde_count *count, struct notes *notes)
{
	double share = count_running_share(count);

	if (!count->running_ns)
		notes_warn(
			notes,
			"%s never ran: the run ended before its turn (try --exact), the counters were taken, or it is for another core type",
			event);
	else if ((double)count->unestimated_ns >= NOTABLE_GAP_SHARE * (double)count->enabled_ns)
		notes_warn(
			notes,
			"%s leaves out %.1f%% of the time, in which it had no counter and nothing "
			"to estimate from",
			event, 100.0 * (double)count->unestimated_ns / (double)count->enabled_ns);
	else if (share < THIN_SHARE || count->running_ns < THIN_RUNNING_NS)
		notes_warn(notes,
			   "%s is an estimate from only %.1f ms, %.1f%% of the time; count fewer "
			   "events or use --exact",
			   event, (double)count->running_ns / NS_PER_MS, 100 * share);
}

void count_summary_warn(const struct count_summary *summary, size_t request_limit,
			struct notes *notes)
{
	size_t request_count = 0;

	if (summary->uncounted_ns)
		notes_warn(
			notes,
			"%.3f s of the CPU time (%.0f%%) was not counted: the kernel takes the counters from a set-user-ID program, and from every process as it exits",
			(double)summary->uncounted_ns / NS_PER_SECOND,
			100.0 * (double)summary->uncounted_ns / (double)mean_cpu_time_ns(summary));
	vec_for_each (row, &summary->table.rows)
		request_count = MAX(request_count, row->key.request + 1);

	/* One warning for an event, however many rows it is split into. */
	for (size_t request = 0; request < MIN(request_count, request_limit); request++) {
		struct sonde_count sum = { 0 };
		const char *event = NULL;
		bool multiplexed = false;

		vec_for_each (row, &summary->table.rows) {
			if (row->key.request == request) {
				count_add(&sum, row->count);
				event = row->label.event;
				multiplexed |= count_row_was_multiplexed(row);
			}
		}
		if (multiplexed)
			warn_of_event(event, &sum, notes);
	}
}

/* Welford's update, which stays accurate when the spread is tiny beside the mean. */
void spread_add(struct spread *spread, double value)
{
	double offset = value - spread->mean;

	spread->mean += offset / (double)++spread->count;
	spread->squared_deviations += offset * (value - spread->mean);
}

struct spread spread_of_row(const struct count_row *row)
{
	struct spread spread = { 0 };

	vec_for_each (run, &row->runs)
		if (run->running_ns)
			spread_add(&spread, (double)run->value);
	return spread;
}

struct spread spread_of_elapsed(const struct count_summary *summary)
{
	struct spread spread = { 0 };

	vec_for_each (elapsed_ns, &summary->elapsed_ns)
		spread_add(&spread, (double)*elapsed_ns);
	return spread;
}

double spread_deviation(struct spread spread)
{
	return spread.count > 1 ? sqrt(spread.squared_deviations / (double)(spread.count - 1)) : 0;
}

double spread_error_percent(struct spread spread)
{
	if (spread.mean <= 0)
		return 0;
	return 100 * spread_deviation(spread) / sqrt((double)spread.count) / spread.mean;
}
