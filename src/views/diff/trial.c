#include "views/diff/trial.h"

#include "base/clock.h"
#include "collect/policy.h"
#include "count/kernel_counts.h"
#include "count/measure.h"
#include "event/parse.h"
#include "record/session.h"

/* A trial is looked at again and again, and each look is another chance to be misled. */
#define STOPPING_CONFIDENCE 0.999
/* Where no limit says otherwise, a smaller change is of no interest. */
#define SLIGHT_PERCENT 1.0

enum {
	LEAST_PAIRS = 3,
	/* Fewer can all agree by chance. */
	LEAST_PAIRS_TO_BE_SURE = 10,
	/* In each recording. */
	SAMPLES_OF_AN_EVENT = 2000,
};

/* The command is $1. The first run shows its errors, so that a failure explains itself. */
static const char first_run[] = "exec </dev/null >/dev/null; eval \"$1\"";
static const char later_run[] = "exec </dev/null >/dev/null 2>&1; eval \"$1\"";
static const char repeated_runs[] = "exec </dev/null >/dev/null 2>&1; n=$2; "
				    "while [ $((n -= 1)) -ge 0 ]; do (eval \"$1\") || exit; done";

enum measure {
	MEASURE_EVENT,
	MEASURE_CPU_TIME,
	MEASURE_ELAPSED,
};

struct runner {
	const struct trial_options *options;
	struct trial *trial;
	struct count_source *source;
	/* It has one request, or none if only time is measured. */
	struct event_list events;
	bool is_measured[TRIAL_MAX_MEASURES];
	double_vec values[TRIAL_MAX_MEASURES][SIDES];
};

static void runner_free(struct runner *runner)
{
	count_source_freep(&runner->source);
	event_list_free(&runner->events);
	for (size_t i = 0; i < TRIAL_MAX_MEASURES; i++)
		for (enum side side = 0; side < SIDES; side++)
			vec_free(&runner->values[i][side]);
}

static struct sonde_error *check_status(enum side side, int exit_status)
{
	if (!exit_status)
		return NULL;
	return error_new(SONDE_ERROR_OTHER,
			 "the %s command ended with status %d, so its cost means nothing\n"
			 "if that is how it should end, add '|| true' to it",
			 side == BEFORE ? "old" : "new", exit_status);
}

static struct sonde_error *run_once(struct runner *runner, enum side side, const char *script,
				    struct count_summary *summary)
{
	const char *command[] = { "/bin/sh", "-c", script, "sh", runner->options->commands[side],
				  NULL };
	struct scope scope = { 0 };
	struct measure_options options = {
		.request = { &runner->events, &scope, (char *const *)command, .inherit = true },
		.runs = 1,
	};

	TRY(measure(runner->source, &options, summary));
	if (summary->was_interrupted)
		runner->trial->end = TRIAL_INTERRUPTED;
	return NULL;
}

static const struct count_row *find_count(const struct count_summary *summary)
{
	const struct count_row *row = summary->table.rows.items;

	return summary->table.rows.count && count_row_status(row) == SONDE_COUNTED ? row : NULL;
}

static struct sonde_error *choose_measures(struct runner *runner)
{
	const char *event = runner->options->event;
	bool *is_measured = runner->is_measured;

	is_measured[MEASURE_CPU_TIME] = !event || strcasecmp(event, CPU_TIME_EVENT) == 0;
	is_measured[MEASURE_ELAPSED] = !event || strcasecmp(event, ELAPSED_EVENT) == 0;
	if (event && (is_measured[MEASURE_CPU_TIME] || is_measured[MEASURE_ELAPSED]))
		return NULL;
	TRY(event_list_parse(&runner->events, runner->options->machine, event ?: "instructions"));
	if (runner->events.request_count != 1)
		return error_new(SONDE_ERROR_USAGE, "'%s' is more than one event", event);

	CLEANUP(count_summary_free) struct count_summary summary = { 0 };
	CLEANUP(sonde_error_freep)
	struct sonde_error *refusal = run_once(runner, BEFORE, ":", &summary);
	const struct count_row *row = find_count(&summary);

	if (!row && event)
		return TAKE(refusal)
			       ?: error_new(SONDE_ERROR_UNSUPPORTED, "this machine cannot count %s",
					    event);
	if (!row) {
		event_list_free(&runner->events);
		return NULL;
	}

	const char *name = arena_strdup(&runner->trial->strings, row->label.event);
	bool is_clock = equal_string(row->label.unit, "ns");

	is_measured[MEASURE_EVENT] = true;
	runner->trial->series[MEASURE_EVENT][BEFORE] =
		(struct stat_series){ name, "", is_clock ? "ns" : "" };
	return name ? NULL : error_no_memory();
}

static struct sonde_error *make_rows(struct runner *runner)
{
	struct trial *trial = runner->trial;

	trial->series[MEASURE_CPU_TIME][BEFORE] = (struct stat_series){ CPU_TIME_EVENT, "", "ns" };
	trial->series[MEASURE_ELAPSED][BEFORE] = (struct stat_series){ ELAPSED_EVENT, "", "ns" };
	for (size_t i = 0; i < TRIAL_MAX_MEASURES; i++) {
		struct stat_series *series = trial->series[i];

		series[AFTER] = series[BEFORE];
		if (runner->is_measured[i])
			TRY(vec_push(&trial->rows, (struct stat_diff_row){
							   { &series[BEFORE], &series[AFTER] } }));
	}
	return NULL;
}

/* These runs fill the caches, and are not counted. */
static struct sonde_error *warm_up(struct runner *runner)
{
	for (enum side side = 0; side < SIDES; side++) {
		CLEANUP(count_summary_free) struct count_summary summary = { 0 };

		TRY(run_once(runner, side, first_run, &summary));
		if (summary.was_interrupted)
			return NULL;
		TRY(check_status(side, summary.exit_status));
	}
	return NULL;
}

static struct sonde_error *run_pair(struct runner *runner)
{
	double values[SIDES][TRIAL_MAX_MEASURES];
	struct trial *trial = runner->trial;

	for (size_t turn = 0; turn < SIDES; turn++) {
		CLEANUP(count_summary_free) struct count_summary summary = { 0 };
		/* Going first may be good or bad for a command, so they take turns at that too. */
		enum side side = (turn + trial->pairs) % SIDES;

		TRY(run_once(runner, side, later_run, &summary));
		if (summary.was_interrupted)
			return NULL;
		TRY(check_status(side, summary.exit_status));

		const struct count_row *row = find_count(&summary);

		if (runner->is_measured[MEASURE_EVENT] && !row)
			return error_new(SONDE_ERROR_OTHER,
					 "%s had no counter in one of the runs\n"
					 "judge by time, with -e " CPU_TIME_EVENT,
					 trial->series[MEASURE_EVENT][side].event);
		values[side][MEASURE_EVENT] = row ? (double)row->count.value : 0;
		values[side][MEASURE_CPU_TIME] = (double)(summary.user_ns + summary.system_ns);
		values[side][MEASURE_ELAPSED] = (double)summary.table.elapsed_ns;
	}
	for (size_t i = 0; i < TRIAL_MAX_MEASURES; i++) {
		for (enum side side = 0; side < SIDES; side++) {
			TRY(vec_push(&runner->values[i][side], values[side][i]));
			spread_add(&trial->series[i][side].runs, values[side][i]);
		}
	}
	trial->pairs++;
	return NULL;
}

static struct sonde_error *estimate(struct runner *runner, double confidence)
{
	struct stat_diff_row *row = runner->trial->rows.items;

	for (size_t i = 0; i < TRIAL_MAX_MEASURES; i++)
		if (runner->is_measured[i])
			TRY(change_of_pairs(runner->values[i], confidence, &row++->change));
	return NULL;
}

/*
 * The first measure is the steadiest, and has to be clear. The others catch what it cannot see,
 * such as waiting. On a busy machine they might never be clear, so they need only look harmless.
 */
static bool is_sure(const stat_diff_row_vec *rows, double limit_percent)
{
	struct change first = rows->items[0].change;
	bool look_harmless = true;

	if (isnan(limit_percent)) {
		vec_for_each (row, rows)
			if (3 * row->change.noise < fabs(change_difference(row->change)))
				return true;
		return change_as_percent(first, first.noise) <= SLIGHT_PERCENT;
	}
	vec_for_each (row, rows) {
		if (change_least_percent(row->change) > limit_percent)
			return true;
		look_harmless &= change_percent(row->change) <= limit_percent;
	}
	return look_harmless && change_most_percent(first) <= limit_percent;
}

static struct sonde_error *run_until_sure(struct runner *runner, uint64_t start_ns)
{
	const struct trial_options *options = runner->options;
	struct trial *trial = runner->trial;
	size_t next_look = LEAST_PAIRS_TO_BE_SURE;

	while (trial->end != TRIAL_INTERRUPTED) {
		uint64_t spent_ns = clock_monotonic_ns() - start_ns;

		if (trial->pairs == next_look) {
			next_look += next_look / 5;
			TRY(estimate(runner, STOPPING_CONFIDENCE));
			if (is_sure(&trial->rows, options->limit_percent))
				break;
		}
		if (spent_ns >= options->duration_ns && trial->pairs >= LEAST_PAIRS) {
			trial->end = TRIAL_OUT_OF_TIME;
			break;
		}
		notes_progress(options->notes, "Comparing", MIN(spent_ns, options->duration_ns),
			       options->duration_ns);
		TRY(run_pair(runner));
	}
	return NULL;
}

struct sonde_error *trial_run(struct trial *trial, const struct trial_options *options)
{
	CLEANUP(runner_free) struct runner runner = { options, trial };
	uint64_t start_ns = clock_monotonic_ns();

	TRY(kernel_counts_new(options->machine, &runner.source));
	TRY(choose_measures(&runner));
	TRY(make_rows(&runner));
	TRY(warm_up(&runner));

	struct sonde_error *error = run_until_sure(&runner, start_ns);

	notes_progress(options->notes, NULL, 0, 0);
	TRY(error);
	if (trial->pairs < LEAST_PAIRS)
		return error_new(SONDE_ERROR_OTHER,
				 "interrupted before each command had run %d times", LEAST_PAIRS);
	TRY(estimate(&runner, TRIAL_CONFIDENCE));
	if (trial->end == TRIAL_OUT_OF_TIME && is_sure(&trial->rows, options->limit_percent))
		trial->end = TRIAL_SURE;
	for (enum side side = 0; side < SIDES; side++)
		trial->elapsed_ns[side] = trial->series[MEASURE_ELAPSED][side].runs.mean;
	return NULL;
}

void trial_free(struct trial *trial)
{
	vec_free(&trial->rows);
	arena_free(&trial->strings);
}

const struct stat_diff_row *trial_find_change(const struct trial *trial, double limit_percent)
{
	vec_for_each (row, &trial->rows)
		if (change_is_regression(row->change, limit_percent))
			return row;
	vec_for_each (row, &trial->rows)
		if (!change_is_noise(row->change) &&
		    fabs(change_percent(row->change)) >= SLIGHT_PERCENT)
			return row;
	return NULL;
}

static void wishes_free(struct event_wishes *wishes)
{
	vec_free(&wishes->names);
}

struct sonde_error *trial_record(const struct trial_options *options, enum side side,
				 const struct stat_diff_row *row, unsigned int repeats, int fd)
{
	char count[16];
	const char *command[] = { "/bin/sh", "-c", repeated_runs, "sh", options->commands[side],
				  count,     NULL };
	const struct stat_series *series = row->series[side];
	CLEANUP(wishes_free)
	struct event_wishes wishes = { .sampling.off_cpu = stat_series_is(series, ELAPSED_EVENT) };
	CLEANUP(plan_free) struct plan plan = { .command = (char *const *)command };
	struct target here = { *options->machine };
	CLEANUP(session_close) struct session session = { 0 };

	snprintf(count, sizeof(count), "%u", repeats);
	/* The kernel takes too long to find the period for a rate, and short runs would lack much.
	 */
	if (!equal_string(series->unit, "ns"))
		wishes.sampling.period =
			1 + (uint64_t)(MAX(row->change.cost[BEFORE], row->change.cost[AFTER]) *
				       repeats / SAMPLES_OF_AN_EVENT);
	if (!wishes.sampling.off_cpu)
		TRY(vec_push(&wishes.names,
			     stat_series_is(series, CPU_TIME_EVENT) ? "cpu-clock" : series->event));
	TRY(policy_for_profile(&plan, &wishes, options->machine, NULL));
	TRY(session_open(&session, &(struct session_options){ &plan, &here, { .fd = fd } }));
	TRY(session_run(&session));
	return check_status(side, session.source->exit_status);
}
