/* sonde trace --engine step. */
#include <inttypes.h>

#include "branch/step.h"
#include "cli/console.h"
#include "cli/trace_flags.h"

static void announce(const struct step_options *options)
{
	if (options->trigger)
		console_notice("waiting for a call of %s; press Ctrl-C to stop", options->trigger);
	else
		console_notice("stepping; press Ctrl-C to stop");
}

static struct sonde_error *write_timeline(const struct trace_run *run,
					  const struct step_summary *summary)
{
	run->timeline->axis = AXIS_INSTRUCTIONS;
	run->timeline->source = "single-stepping";
	if (summary->calls && summary->calls < run->flags->snapshots)
		notes_warn(run->notes, "the trigger was called only %u of %u times", summary->calls,
			   run->flags->snapshots);
	TRY(reconstruction_finish(run->reconstruction, 0));
	TRY(timeline_output_write(&run->flags->timeline, run->timeline, run->notes));
	if (!run->flags->record.quiet)
		console_notice("stepped %" PRIu64
			       " instructions; the timeline counts those, not time",
			       summary->instructions);
	return NULL;
}

struct sonde_error *trace_by_stepping(const struct trace_run *run, int *status)
{
	const struct trace_flags *flags = run->flags;
	CLEANUP(workload_freep) struct workload *workload = NULL;
	CLEANUP(live_code_freep) struct live_code *code = NULL;
	struct step_summary summary;
	struct child_result result;

	TRY(workload_new(&workload));
	TRY(workload_attach(workload, &flags->record.scope));
	if (flags->record.command[0])
		TRY(workload_spawn(workload,
				   &(struct child_command){
					   flags->record.command,
					   .stdout_fd = run->diverts_output ? STDERR_FILENO : 0 }));
	TRY(live_code_new(run->notes, &code));
	workload_limit(workload, flags->record.duration_ns);

	bool has_no_end = !flags->record.command[0] && !flags->record.duration_ns;
	struct step_options options = {
		.workload = workload,
		.scope = &flags->record.scope,
		.machine = &run->station->machine,
		.code = code,
		.trigger = flags->trigger,
		.call_count = flags->snapshots,
		.on_ready = has_no_end && !flags->record.quiet ? announce : NULL,
		.notes = run->notes,
	};
	TRY(step_run(&options, reconstruction_sink(run->reconstruction), &summary));

	/*
	 * A server's timeline is there at once, and a failure to write it does not end the server.
	 */
	CLEANUP(sonde_error_freep) struct sonde_error *failure = write_timeline(run, &summary);
	if (!scope_is_attached(&flags->record.scope))
		TRY(workload_wait(workload, workload_deadline(workload), &(bool){ false }));
	TRY(workload_finish(workload, &result));
	*status = result.exit_status;
	return TAKE(failure);
}
