#include "trace/engine.h"

#include "base/temporary.h"
#include "trace/call_timing.h"
#include "trace/pt/decode.h"
#include "trace/recorded_calls.h"
#include "trace/watch.h"

enum {
	/* Out of step with loops that run at a round rate. */
	DEFAULT_HZ = 9973,
	/* At that rate, the recorder's usual copies would fill a ring between two looks at it. */
	STACK_BYTES = 16 << 10,
	/*
	 * Mappings and context switches are few, and what may be locked is better spent on trace.
	 */
	SIDEBAND_RING_BYTES = 256 << 10,
};

static struct sonde_error *check_pt(const struct target *target)
{
	if (target->connection)
		return error_new(SONDE_ERROR_UNSUPPORTED, "Intel PT works only on this machine");
	return pt_check_machine(&target->machine) ?: pt_require_decoder();
}

struct sonde_error *trace_choose_engine(struct trace_options *options)
{
	if (options->engine == ENGINE_STEP || options->engine == ENGINE_SAMPLE)
		return NULL;
	CLEANUP(sonde_error_freep) struct sonde_error *obstacle = check_pt(options->session.target);

	if (obstacle && options->engine == ENGINE_PT)
		return error_advise(TAKE(obstacle),
				    "--engine step and --engine sample work without it");
	options->engine = obstacle ? ENGINE_SAMPLE : ENGINE_PT;
	if (obstacle)
		notes_inform(options->session.notes,
			     "%s\nsampling stacks instead, which misses short calls; "
			     "--engine step sees every call",
			     sonde_error_message(obstacle));
	return NULL;
}

static struct sonde_error *choose_events(const struct trace_options *options)
{
	const struct machine *machine = &options->session.target->machine;
	struct event_wishes wishes = options->wishes;
	struct plan *plan = options->session.plan;

	if (options->engine == ENGINE_PT) {
		plan->ring_bytes = plan->ring_bytes ?: SIDEBAND_RING_BYTES;
		return pt_choose_events(machine, &plan->scope, options->with_kernel,
					options->session.notes, &plan->events);
	}
	if (!wishes.sampling.frequency_hz)
		wishes.sampling.frequency_hz = MIN(
			DEFAULT_HZ,
			machine_kernel_setting(machine, "perf_event_max_sample_rate", DEFAULT_HZ));
	if (!wishes.sampling.call_graph.stack_bytes)
		wishes.sampling.call_graph.stack_bytes = STACK_BYTES;
	wishes.no_accounting = true;
	return policy_for_profile(plan, &wishes, machine, options->session.notes);
}

static struct sonde_error *assess_timing(const struct function_finder *finder,
					 const struct watch *watch)
{
	TRY(call_timing_assess(finder, &watch->timed_calls.summary));
	if (!watch->hits)
		notes_warn(finder->notes, "no call of %s was seen to take that long",
			   watch->options.trigger);
	return NULL;
}

static struct sonde_error *record(struct trace *trace, const struct trace_options *options, int fd)
{
	struct session_options recording = options->session;
	struct watch watch = watch_make(&(struct watch_options){
		.takes_snapshots = options->engine == ENGINE_PT,
		.ring_bytes = options->snapshot_bytes,
		.trigger = options->trigger,
		.hit_count = options->snapshots,
		.slower_than_ns = options->slower_than_ns,
	});
	const struct call_timing_options timing = { { &watch.options.trigger, 1 },
						    options->method };
	CLEANUP(function_finder_free) struct function_finder finder = { 0 };
	CLEANUP(session_close) struct session session = { 0 };

	recording.sink.fd = fd;
	recording.collector = &watch.collector;
	recording.call_observer = &watch.timed_calls;
	TRY(choose_events(options));
	if (options->slower_than_ns)
		TRY(call_timing_prepare(&finder, &timing, &recording));
	TRY(session_open(&session, &recording));
	TRY(session_run(&session));
	trace->exit_status = session.source->exit_status;
	return options->slower_than_ns ? assess_timing(&finder, &watch) : NULL;
}

static struct sonde_error *record_and_read(struct trace *trace, const struct trace_options *options,
					   const struct branch_sink *sink)
{
	const char *kept = options->session.sink.path;
	CLEANUP(closep) int fd = -1;

	if (!kept)
		TRY(temporary_open(&fd));
	TRY(record(trace, options, fd));
	TRY(recording_open(&(struct recording_options){ kept ?: "the recording", fd,
							.notes = options->session.notes },
			   &trace->recording));
	return recorded_calls_send(
		trace->recording,
		&(struct call_options){ .inline_frames = true, .comms = options->comms }, sink);
}

static void announce(const struct step_options *options)
{
	if (options->trigger)
		notes_inform(options->notes, "waiting for a call of %s; press Ctrl-C to stop",
			     options->trigger);
	else
		notes_inform(options->notes, "stepping; press Ctrl-C to stop");
}

static struct sonde_error *step(struct trace *trace, const struct trace_options *options,
				const struct branch_sink *sink)
{
	const struct session_options *session = &options->session;
	const struct plan *plan = session->plan;

	TRY(workload_new(&trace->workload));
	TRY(workload_attach(trace->workload, &plan->scope));
	if (plan->command)
		TRY(workload_spawn(
			trace->workload,
			&(struct child_command){ plan->command, .stdout_fd = session->divert_output
										     ? STDERR_FILENO
										     : 0 }));
	TRY(live_code_new(session->notes, &trace->code));
	workload_limit(trace->workload, plan->duration_ns);

	struct step_options stepping = {
		.workload = trace->workload,
		.scope = &plan->scope,
		.machine = &session->target->machine,
		.code = trace->code,
		.trigger = options->trigger,
		.call_count = options->snapshots,
		.on_ready = plan->command || plan->duration_ns ? NULL : announce,
		.notes = session->notes,
	};

	TRY(step_run(&stepping, sink, &trace->stepped));
	if (trace->stepped.calls && trace->stepped.calls < options->snapshots)
		notes_warn(session->notes, "the trigger was called only %u of %u times",
			   trace->stepped.calls, options->snapshots);
	return NULL;
}

struct sonde_error *trace_run(struct trace *trace, const struct trace_options *options,
			      const struct branch_sink *sink)
{
	return (options->engine == ENGINE_STEP ? step : record_and_read)(trace, options, sink);
}

struct sonde_error *trace_finish(struct trace *trace, const struct trace_options *options,
				 int *status)
{
	struct workload *workload = trace->workload;
	struct child_result result = { .exit_status = trace->exit_status };

	if (workload && !scope_is_attached(&options->session.plan->scope))
		TRY(workload_wait(workload, workload_deadline(workload), &(bool){ false }));
	if (workload)
		TRY(workload_finish(workload, &result));
	*status = result.exit_status;
	return NULL;
}

void trace_free(struct trace *trace)
{
	recording_close(trace->recording);
	live_code_freep(&trace->code);
	workload_freep(&trace->workload);
}
