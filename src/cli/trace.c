/* sonde trace: records a command or a running process, and writes its calls as a timeline. */
#include <inttypes.h>

#include "base/file.h"
#include "cli/call_flags.h"
#include "cli/console.h"
#include "cli/record_flags.h"
#include "cli/scope_flags.h"
#include "cli/timeline_flags.h"
#include "trace/engine.h"
#include "views/timeline/reconstruct.h"
#include "workload/shield.h"

struct trace_flags {
	struct trace_options trace;
	/* Its output is null unless the recording is to be kept. */
	struct record_flags record;
	struct timeline_options timeline;
};

static const char *const engine_names[] = { "auto", "pt", "step", "sample", NULL };

#define FIELD(member) offsetof(struct trace_flags, member)

static const struct flag tracing_flags[] = {
	{ 0, "engine", "ENGINE", FLAG_CHOICE, FIELD(trace.engine), "how to trace, by default auto",
	  engine_names },
	SCOPE_PROCESS_FLAGS(FIELD(record.plan.scope)),
	{ 0, "trigger", "SYMBOL", FLAG_STRING, FIELD(trace.trigger),
	  "step: trace one call of this function; pt and sample: what leads up to one" },
	{ 0, "slower-than", "TIME", FLAG_DURATION, FIELD(trace.slower_than_ns),
	  "pt and sample: act at the end of a call of the trigger that takes this long" },
	{ 0, "method", "METHOD", FLAG_CHOICE, FIELD(trace.method),
	  "how to time those (default: uprobes where they are allowed)", probe_method_names },
	{ 0, "snapshots", "N", FLAG_UINT, FIELD(trace.snapshots),
	  "act on N calls of the trigger (default: 1)" },
	{ 0, "duration", "TIME", FLAG_DURATION, FIELD(record.plan.duration_ns),
	  "stop after this long, and end the command" },
	{ 0 },
};

static const struct flag engine_flags[] = {
	{ 0, "kernel", NULL, FLAG_ON, FIELD(trace.with_kernel),
	  "pt: trace the kernel too, as root" },
	{ 0, "snapshot-size", "SIZE", FLAG_CUSTOM, FIELD(trace.snapshot_bytes),
	  "pt: each CPU's ring, in pages or with a unit (default: 4M)",
	  .parse = record_parse_ring_size },
	{ 'F', "freq", "HZ", FLAG_CUSTOM, FIELD(record.wishes.sampling.frequency_hz),
	  "sample: samples per second, or max (default: 9973)", .parse = record_parse_frequency },
	{ 0, "call-graph", "METHOD", FLAG_CUSTOM, FIELD(record.wishes.sampling.call_graph),
	  "sample: auto[,BYTES] (default), fp[,DEPTH], dwarf[,BYTES] or lbr",
	  .parse = record_parse_call_graph },
	{ 'm', "mmap-pages", "SIZE", FLAG_CUSTOM, FIELD(record.plan.ring_bytes),
	  "pt and sample: each CPU's ring of records, in pages or with a unit",
	  .parse = record_parse_ring_size },
	{ 0, "keep", "FILE", FLAG_PATH, FIELD(record.output),
	  "pt and sample: keep the recording, for sonde timeline" },
	{ 0 },
};

static void trace_flags_free(struct trace_flags *flags)
{
	record_flags_free(&flags->record);
	timeline_options_free(&flags->timeline);
}

static struct sonde_error *refuse_unless(bool fits, const char *flag, const char *engines)
{
	return fits ? NULL
		    : error_new(SONDE_ERROR_USAGE, "%s goes only with --engine %s", flag, engines);
}

/* The agent on a device only samples. */
static struct sonde_error *check_device_flags(const struct trace_flags *flags)
{
	if (flags->trace.engine == ENGINE_PT || flags->trace.engine == ENGINE_STEP ||
	    flags->trace.trigger || flags->trace.with_kernel || flags->trace.snapshot_bytes)
		return error_new(SONDE_ERROR_USAGE,
				 "--target goes only with --engine sample, without a trigger\n"
				 "for the rest, run sonde on the device itself");
	if (flags->record.output && flags->record.devices.targets.count > 1)
		return error_new(SONDE_ERROR_USAGE, "--keep goes with only one --target");
	return NULL;
}

static struct sonde_error *check_flags(const struct trace_flags *flags)
{
	bool may_be_pt = flags->trace.engine == ENGINE_AUTO || flags->trace.engine == ENGINE_PT;
	bool may_sample =
		flags->trace.engine == ENGINE_AUTO || flags->trace.engine == ENGINE_SAMPLE;
	const struct call_graph_choice *stacks = &flags->record.wishes.sampling.call_graph;
	const char *kept = flags->record.output;

	if (!flags->record.plan.command && !scope_is_attached(&flags->record.plan.scope))
		return error_new(SONDE_ERROR_USAGE,
				 "there is nothing to trace\ngive a command after --, or -p");
	if (!flags->trace.snapshots || (flags->trace.snapshots > 1 && !flags->trace.trigger))
		return error_new(SONDE_ERROR_USAGE,
				 "--snapshots takes a number above 0, and --trigger");
	if (flags->trace.trigger && !*flags->trace.trigger)
		return error_new(SONDE_ERROR_USAGE, "--trigger takes the name of a function");
	if (flags->trace.slower_than_ns && !flags->trace.trigger)
		return error_new(SONDE_ERROR_USAGE, "--slower-than goes only with --trigger");
	if (flags->trace.method && !flags->trace.slower_than_ns)
		return error_new(SONDE_ERROR_USAGE, "--method goes only with --slower-than");
	if (kept && (equal_string(kept, "-") || equal_string(kept, flags->timeline.path ?: "")))
		return error_new(SONDE_ERROR_USAGE,
				 "--keep takes a file other than the timeline's");
	TRY(refuse_unless(may_be_pt || !flags->trace.with_kernel, "--kernel", "pt"));
	TRY(refuse_unless(may_be_pt || !flags->trace.snapshot_bytes, "--snapshot-size", "pt"));
	TRY(refuse_unless(may_sample || !flags->record.wishes.sampling.frequency_hz, "-F",
			  "sample"));
	TRY(refuse_unless(may_sample || !(stacks->method || stacks->stack_bytes), "--call-graph",
			  "sample"));
	TRY(refuse_unless(flags->trace.engine != ENGINE_STEP || !flags->record.plan.ring_bytes,
			  "-m", "pt or sample"));
	TRY(refuse_unless(flags->trace.engine != ENGINE_STEP || !kept, "--keep", "pt or sample"));
	TRY(refuse_unless(flags->trace.engine != ENGINE_STEP || !flags->trace.slower_than_ns,
			  "--slower-than", "pt or sample"));
	if (flags->record.devices.targets.count)
		TRY(check_device_flags(flags));
	return scope_check(&flags->record.plan.scope);
}

static struct sonde_error *note_command(char *const *command, struct timeline *timeline)
{
	size_t count = 0;

	while (command && command[count])
		count++;
	timeline->command =
		arena_join(&timeline->strings.arena, (const char *const *)command, count);
	return timeline->command ? NULL : error_no_memory();
}

static struct sonde_error *write_timeline(struct trace_flags *flags, const struct target_turn *turn,
					  const struct trace *trace,
					  struct reconstruction *reconstruction,
					  struct timeline *timeline)
{
	struct notes *notes = flags->trace.session.notes;
	bool was_stepped = flags->trace.engine == ENGINE_STEP;

	if (was_stepped) {
		timeline->axis = AXIS_INSTRUCTIONS;
		timeline->source = "single-stepping";
	}
	TRY(reconstruction_finish(reconstruction, 0));
	TRY(turn_await(turn, stdout));
	TRY(timeline_output_write(&flags->timeline, timeline, notes));
	if (was_stepped)
		notes_inform(notes,
			     "stepped %" PRIu64
			     " instructions; the timeline counts those, not time",
			     trace->stepped.instructions);
	return NULL;
}

static struct sonde_error *trace_on_target(const struct target_turn *turn, void *context,
					   int *status)
{
	struct trace_flags *flags = context;
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_AT_ONCE);
	CLEANUP(timeline_free) struct timeline timeline = { 0 };
	CLEANUP(reconstruction_freep) struct reconstruction *reconstruction = NULL;
	CLEANUP(trace_free) struct trace trace = { 0 };

	TRY(scope_find_processes(&flags->record.plan.scope, &turn->target.machine, &notes));
	flags->timeline.path = turn->output_path;
	TRY(timeline_output_open(&flags->timeline));
	flags->trace.comms = flags->timeline.filter.filter.comms;
	flags->trace.wishes = flags->record.wishes;
	flags->trace.session =
		(struct session_options){ &flags->record.plan,
					  &turn->target,
					  { flags->record.output },
					  &notes,
					  path_is_standard_output(flags->timeline.path ?: "-") };
	TRY(trace_choose_engine(&flags->trace));
	if (flags->timeline.shows_arguments)
		TRY(note_command(flags->record.plan.command, &timeline));
	TRY(reconstruction_new(&timeline, &notes, &reconstruction));
	TRY(trace_run(&trace, &flags->trace, reconstruction_sink(reconstruction)));

	/*
	 * A server's timeline is there at once, and a failure to write it does not end the server.
	 */
	struct sonde_error *failure =
		write_timeline(flags, turn, &trace, reconstruction, &timeline);

	return error_first(failure, trace_finish(&trace, &flags->trace, status));
}

extern const struct command trace_command;

static struct sonde_error *run_trace(int argc, char **argv, int *status)
{
	CLEANUP(trace_flags_free) struct trace_flags flags = { .trace.snapshots = 1 };

	TRY(record_command_parse(&trace_command, argc, argv, &flags, &flags.record));
	TRY(check_flags(&flags));
	if ((flags.trace.trigger && !flags.trace.slower_than_ns) ||
	    flags.trace.engine == ENGINE_STEP)
		TRY(shield_raise());
	return targets_run(&flags.record.devices, flags.timeline.path, trace_on_target, &flags,
			   status);
}

const struct command trace_command = {
	.name = "trace",
	.summary = "record every call of a program on a timeline",
	.operands = "[-- COMMAND...]",
	.runs_workload = true,
	.description =
		"Traces COMMAND or the processes of -p, and writes each thread's nested calls.\n"
		"\n"
		"  pt      the last milliseconds before the end, Ctrl-C or the trigger, from\n"
		"          Intel PT, at nearly full speed\n"
		"  step    exact on any x86-64 or arm64 CPU, but very slow, so best with\n"
		"          --trigger; counts instructions, not time\n"
		"  sample  stacks at a high rate, which miss short calls\n"
		"  auto    pt, or else sample\n"
		"\n"
		"  sonde trace -o trace.pftrace -- ./server\n"
		"  sonde trace --engine step --trigger handle_request -p 1234",
	.groups =
		(const struct flag_group[]){
			{ "Tracing", tracing_flags, 0 },
			{ "Engines", engine_flags, 0 },
			{ "Output", timeline_output_flags, FIELD(timeline) },
			{ "Filters", TIMELINE_FILTER_FLAGS_BUT_PID, FIELD(timeline) },
			{ "Devices", target_flags, FIELD(record.devices) },
			{ 0 },
		},
	.run = run_trace,
};
