/* Top-down analysis must tell a loop that waits for memory from one that mispredicts. */
#include "metric/topdown.h"
#include "count/counter_set.h"
#include "count/ledger.h"
#include "selftest/checks.h"
#include "selftest/loops.h"

#define ANALYSED_NS (300 * NS_PER_MS)

struct analysis {
	struct metric_set metrics;
	struct event_list events;
	struct scope own_thread;
	struct counter_set *counters;
	struct ledger ledger;
};

static void analysis_free(struct analysis *analysis)
{
	ledger_free(&analysis->ledger);
	counter_set_freep(&analysis->counters);
	event_list_free(&analysis->events);
	metric_set_free(&analysis->metrics);
}

static struct sonde_error *start(struct analysis *analysis, const struct machine *machine)
{
	TRY(metric_set_open(&analysis->metrics, machine,
			    &(struct metric_request){ .topdown_levels = 1 }, &analysis->events));
	TRY(counter_set_open(
		&(struct counter_set_options){ &analysis->events, &analysis->own_thread, machine },
		&analysis->counters));
	TRY(ledger_init(&analysis->ledger, counter_set_layout(analysis->counters), 0));
	return counter_set_enable(analysis->counters);
}

static struct sonde_error *finish(struct analysis *analysis, struct topdown_shares *shares)
{
	const struct sonde_reading *readings;

	TRY(counter_set_disable(analysis->counters));
	TRY(counter_set_read(analysis->counters, &readings));
	TRY(ledger_update(&analysis->ledger, readings, ANALYSED_NS));
	TRY(topdown_evaluate(&analysis->metrics, &analysis->ledger.total, shares));
	if (shares->status == METRIC_NOT_SUPPORTED)
		return error_new(SONDE_ERROR_UNSUPPORTED, "this machine lacks one of its events");
	return NULL;
}

struct sonde_error *check_topdown(const struct target *target, struct finding *finding)
{
	CLEANUP(analysis_free) struct analysis waiting = { 0 };
	CLEANUP(analysis_free) struct analysis guessing = { 0 };
	CLEANUP(chase_free) struct chase chase = { 0 };
	struct topdown_shares waits, guesses;

	TRY(start(&guessing, &target->machine));
	guess_for(ANALYSED_NS);
	TRY(finish(&guessing, &guesses));
	TRY(chase_init(&chase));
	TRY(start(&waiting, &target->machine));
	chase_run_for(&chase, ANALYSED_NS);
	TRY(finish(&waiting, &waits));

	double waited = waits.percent[TOPDOWN_BACKEND], guessed = guesses.percent[TOPDOWN_BACKEND];
	/* A core that counts only stalls has no share for speculation. */
	double wasted = guesses.percent[TOPDOWN_BAD_SPECULATION];

	return finding_judge(
		finding, waited >= 40 && waited >= guessed + 20 && !(wasted < 15),
		"the back end has %.0f%% of a chase through memory and %.0f%% of random branches, of which bad speculation has %.0f%%",
		waited, guessed, wasted);
}
