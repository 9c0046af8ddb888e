#include "count/measure.h"

#include "count/ledger.h"
#include "count/passes.h"
#include "count/tool_events.h"

struct measurer {
	struct count_source *source;
	const struct measure_options *options;
	struct count_summary *summary;
	struct passes passes;
	/* The caller's, with the events of the current pass. */
	struct count_request request;
	size_t failures;
	bool interrupted;
	/* A command has run while nothing was counted. */
	bool was_cut_short;
};

static void measurer_free(struct measurer *measurement)
{
	passes_free(&measurement->passes);
}

/* Intervals keep to a grid, so they do not drift. One that was missed is joined to the next. */
static uint64_t next_reading_ns(const struct measure_options *options, uint64_t now_ns)
{
	uint64_t end_ns = options->timeout_ns ? options->timeout_ns : UINT64_MAX;

	if (!options->interval_ns)
		return end_ns;
	return MIN(end_ns, (now_ns / options->interval_ns + 1) * options->interval_ns);
}

/* Yields when counting really begins. If the run is over by then, nothing is counted. */
static struct sonde_error *skip_delay(struct measurer *measurement, struct ledger *ledger,
				      uint64_t *start_ns, bool *over)
{
	struct count_source *source = measurement->source;
	struct count_snapshot snapshot;

	measurement->was_cut_short = true;
	TRY(source->wait(source, measurement->options->delay_ns, over));
	TRY(source->read(source, *over, &snapshot));
	ledger_skip(ledger, snapshot.readings);
	*start_ns = snapshot.elapsed_ns;
	if (*over)
		notes_warn(measurement->request.notes,
			   "the run ended before the delay did, so nothing was counted");
	return NULL;
}

/* A failure to write ends the output and not the command, unless the reader has had enough. */
static struct sonde_error *count_until_over(struct measurer *measurement, struct ledger *ledger)
{
	const struct measure_options *options = measurement->options;
	struct count_source *source = measurement->source;
	CLEANUP(sonde_error_freep) struct sonde_error *unwritten = NULL;
	struct count_snapshot snapshot = { 0 };
	uint64_t start_ns = 0;
	bool over = false;

	if (options->delay_ns)
		TRY(skip_delay(measurement, ledger, &start_ns, &over));
	for (uint64_t intervals = 1; !over; intervals++) {
		uint64_t until_ns = next_reading_ns(options, snapshot.elapsed_ns);

		TRY(source->wait(source, start_ns + MIN(until_ns, UINT64_MAX - start_ns), &over));
		if (!over && until_ns == options->timeout_ns && options->request.command)
			notes_warn(options->request.notes,
				   "the command was stopped by the timeout");
		if (!over &&
		    (until_ns == options->timeout_ns || intervals == options->interval_limit))
			over = measurement->was_cut_short = true;
		TRY(source->read(source, over, &snapshot));
		snapshot.elapsed_ns -= start_ns;
		TRY(ledger_update(ledger, snapshot.readings, snapshot.elapsed_ns));
		tool_events_fill(&ledger->interval, NULL);
		if (options->interval_ns && !unwritten)
			unwritten = options->on_interval(options->context, &ledger->interval,
							 snapshot.elapsed_ns);
		if (unwritten && (!options->request.command || error_is_closed_pipe(unwritten)))
			break;
	}
	return TAKE(unwritten);
}

static void note_outcome(struct measurer *measurement, const struct count_outcome *outcome)
{
	struct count_summary *summary = measurement->summary;

	summary->executions += measurement->request.command != NULL;
	summary->measures_command &= !outcome->has_gaps;
	measurement->interrupted = outcome->interrupted;
	measurement->was_cut_short |= outcome->interrupted;
	if (!summary->exit_status)
		summary->exit_status = outcome->command.exit_status;
	if (outcome->interrupted)
		return;
	measurement->failures += outcome->command.exit_status != 0;
	if (outcome->command.signal)
		notes_warn(measurement->request.notes, "the command was ended by signal %d (%s)",
			   outcome->command.signal, strsignal(outcome->command.signal));
}

static struct sonde_error *execute(struct measurer *measurement, struct count_table *result,
				   struct child_result *command)
{
	const struct measure_options *options = measurement->options;
	CLEANUP(ledger_free)
	struct ledger ledger = { .cpu_groups = options->cpu_groups,
				 .keeps_raw = options->keeps_raw };
	struct count_source *source = measurement->source;
	const struct count_layout *layout;
	struct count_outcome outcome = { 0 };

	if (options->before_run)
		TRY(options->before_run(options->context));
	TRY(source->start(source, &measurement->request, &layout));
	TRY(ledger_init(&ledger, layout, options->split));

	struct sonde_error *error = count_until_over(measurement, &ledger);

	if (!error || error_is_closed_pipe(error))
		error = error_first(error, source->finish(source, &outcome));
	TRY(error);
	if (options->after_run)
		TRY(options->after_run(options->context));
	note_outcome(measurement, &outcome);
	tool_events_fill(&ledger.total,
			 measurement->summary->measures_command ? &outcome.command : NULL);
	*result = TAKE(ledger.total);
	*command = outcome.command;
	return NULL;
}

static struct sonde_error *copy_rows(struct count_table *to, const struct count_table *from)
{
	vec_for_each (original, &from->rows) {
		struct count_row *row;

		TRY(count_table_row(to, &original->key, &original->label, &row));
		row->count = original->count;
	}
	return NULL;
}

/* The run's times are those of its first pass, which is the one that has the clock events. */
static struct sonde_error *run_exactly(struct measurer *measurement, struct count_table *run,
				       struct child_result *command)
{
	struct passes *passes = &measurement->passes;

	passes_restart(passes);
	while (!passes_are_done(passes) && !measurement->interrupted) {
		CLEANUP(count_table_free) struct count_table pass = { 0 };
		struct child_result pass_command;

		TRY(passes_take_fitting(passes, measurement->source, &measurement->request));
		TRY(execute(measurement, &pass, &pass_command));
		/* A pass that was cut short cannot stand beside whole ones. */
		if (measurement->interrupted ? run->rows.count : !passes_accept(passes, &pass))
			continue;
		if (!run->rows.count) {
			run->elapsed_ns = pass.elapsed_ns;
			*command = pass_command;
		}
		TRY(copy_rows(run, &pass));
	}
	return NULL;
}

static struct sonde_error *add_run(struct measurer *measurement)
{
	CLEANUP(count_table_free) struct count_table run = { 0 };
	struct count_summary *summary = measurement->summary;
	struct notes *notes = measurement->request.notes;
	struct child_result command = { 0 };

	if (measurement->options->exact) {
		TRY(run_exactly(measurement, &run, &command));
	} else {
		TRY(passes_take_all(&measurement->passes));
		TRY(execute(measurement, &run, &command));
	}

	if (measurement->interrupted && summary->elapsed_ns.count) {
		notes_warn(notes, "run %zu was interrupted, and is left out",
			   summary->elapsed_ns.count + 1);
		return NULL;
	}
	if (measurement->interrupted && measurement->options->exact)
		notes_warn(notes, "interrupted: events that had not had their turn are missing");
	return count_summary_add_run(summary, &run, &command);
}

/* The runs that are done are not lost to one that cannot be. */
static struct sonde_error *add_runs(struct measurer *measurement)
{
	struct count_summary *summary = measurement->summary;

	TRY(add_run(measurement));
	while (!measurement->interrupted &&
	       summary->elapsed_ns.count != measurement->options->runs) {
		struct sonde_error *error = add_run(measurement);

		if (error) {
			notes_demote(measurement->request.notes,
				     error_wrap(error, "stopped at run %zu",
						summary->elapsed_ns.count + 1));
			summary->exit_status = summary->exit_status ?: EXIT_FAILURE;
			break;
		}
	}
	return NULL;
}

static void warn_of_inexact_rows(const struct count_table *table, size_t request_limit,
				 struct notes *notes)
{
	vec_for_each (row, &table->rows)
		if (row->key.request < request_limit && count_row_was_multiplexed(row))
			notes_warn(notes, "%s is not exact: even alone it did not run all the time",
				   row->label.event);
}

struct sonde_error *measure(struct count_source *source, const struct measure_options *options,
			    struct count_summary *summary)
{
	CLEANUP(measurer_free)
	struct measurer measurement = { .source = source,
					.options = options,
					.summary = summary,
					.request = options->request };
	const struct scope *scope = options->request.scope;
	struct notes *notes = options->request.notes;
	size_t request_limit = options->first_quiet_request ?: SIZE_MAX;

	measurement.request.events = &measurement.passes.events;
	TRY(passes_init(&measurement.passes, options->request.events));
	summary->measures_command = !scope_is_attached(scope) && !scope_is_system_wide(scope);
	TRY(add_runs(&measurement));

	summary->was_interrupted = measurement.interrupted;
	TRY(count_summary_finish(summary));
	if (summary->measures_command && options->request.inherit && !measurement.was_cut_short)
		count_summary_check_cpu_time(summary);
	count_summary_warn(summary, request_limit, notes);
	if (options->exact && !measurement.interrupted)
		warn_of_inexact_rows(&summary->table, request_limit, notes);
	if (measurement.failures && summary->executions > 1)
		notes_warn(notes, "the command failed %zu of %zu times, and those are counted too",
			   measurement.failures, summary->executions);
	return NULL;
}
