/* sonde trace: records a command or a running process, and writes its calls as a timeline. */
#include "base/file.h"
#include "branch/pt/decode.h"
#include "capture/pt_rings.h"
#include "cli/console.h"
#include "cli/scope_flags.h"
#include "cli/trace_flags.h"
#include "workload/shield.h"

static const char *const engine_names[] = { "auto", "pt", "step", "sample", NULL };

#define FIELD(member) offsetof(struct trace_flags, member)

static const struct flag tracing_flags[] = {
	{ 0, "engine", "ENGINE", FLAG_CHOICE, FIELD(engine), "how to trace, by default auto",
	  engine_names },
	{ 'p', "pid", "PIDS", FLAG_CUSTOM, FIELD(record.scope.pids),
	  "running processes, with all their threads", .parse = scope_parse_ids },
	{ 0, "trigger", "SYMBOL", FLAG_STRING, FIELD(trigger),
	  "step: trace one call of this function; pt and sample: what leads up to one" },
	{ 0, "snapshots", "N", FLAG_UINT, FIELD(snapshots),
	  "act on N calls of the trigger (default: 1)" },
	{ 0, "duration", "TIME", FLAG_DURATION, FIELD(record.duration_ns),
	  "stop after this long, and end the command" },
	{ 'q', "quiet", NULL, FLAG_ON, FIELD(record.quiet), "print only warnings and errors" },
	{ 0 },
};

static const struct flag engine_flags[] = {
	{ 0, "kernel", NULL, FLAG_ON, FIELD(with_kernel), "pt: trace the kernel too, as root" },
	{ 0, "snapshot-size", "SIZE", FLAG_CUSTOM, FIELD(snapshot_bytes),
	  "pt: each CPU's ring, in pages or with a unit (default: 4M)",
	  .parse = record_parse_ring_size },
	{ 'F', "freq", "HZ", FLAG_CUSTOM, FIELD(record.sampling.frequency_hz),
	  "sample: samples per second, or max (default: 10000)", .parse = record_parse_frequency },
	{ 0, "call-graph", "METHOD", FLAG_CUSTOM, FIELD(record.sampling.call_graph),
	  "sample: auto[,BYTES] (default), fp[,DEPTH], dwarf[,BYTES] or lbr",
	  .parse = record_parse_call_graph },
	{ 'm', "mmap-pages", "SIZE", FLAG_CUSTOM, FIELD(record.ring_bytes),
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
	if (flags->engine == ENGINE_PT || flags->engine == ENGINE_STEP || flags->trigger ||
	    flags->with_kernel || flags->snapshot_bytes)
		return error_new(SONDE_ERROR_USAGE,
				 "--target goes only with --engine sample, without a trigger\n"
				 "for the rest, run sonde on the device itself");
	if (flags->record.output && flags->record.station.targets.count > 1)
		return error_new(SONDE_ERROR_USAGE, "--keep goes with only one --target");
	return NULL;
}

static struct sonde_error *check_flags(const struct trace_flags *flags)
{
	bool may_be_pt = flags->engine == ENGINE_AUTO || flags->engine == ENGINE_PT;
	bool may_sample = flags->engine == ENGINE_AUTO || flags->engine == ENGINE_SAMPLE;
	const struct call_graph_choice *stacks = &flags->record.sampling.call_graph;
	const char *kept = flags->record.output;

	if (!flags->record.command[0] && !scope_is_attached(&flags->record.scope))
		return error_new(SONDE_ERROR_USAGE,
				 "there is nothing to trace\ngive a command after --, or -p");
	if (!flags->snapshots || (flags->snapshots > 1 && !flags->trigger))
		return error_new(SONDE_ERROR_USAGE,
				 "--snapshots takes a number above 0, and --trigger");
	if (flags->trigger && !*flags->trigger)
		return error_new(SONDE_ERROR_USAGE, "--trigger takes the name of a function");
	if (kept && (equal_string(kept, "-") || equal_string(kept, flags->timeline.path ?: "")))
		return error_new(SONDE_ERROR_USAGE,
				 "--keep takes a file other than the timeline's");
	TRY(refuse_unless(may_be_pt || !flags->with_kernel, "--kernel", "pt"));
	TRY(refuse_unless(may_be_pt || !flags->snapshot_bytes, "--snapshot-size", "pt"));
	TRY(refuse_unless(may_sample || !flags->record.sampling.frequency_hz, "-F", "sample"));
	TRY(refuse_unless(may_sample || !(stacks->method || stacks->stack_bytes), "--call-graph",
			  "sample"));
	TRY(refuse_unless(flags->engine != ENGINE_STEP || !flags->record.ring_bytes, "-m",
			  "pt or sample"));
	TRY(refuse_unless(flags->engine != ENGINE_STEP || !kept, "--keep", "pt or sample"));
	if (flags->record.station.targets.count)
		TRY(check_device_flags(flags));
	return scope_check(&flags->record.scope);
}

static struct sonde_error *check_pt(const struct station *station)
{
	if (station->connection)
		return error_new(SONDE_ERROR_UNSUPPORTED, "Intel PT works only on this machine");
	return pt_check_machine(&station->machine) ?: pt_require_decoder();
}

static struct sonde_error *settle_engine(struct trace_flags *flags, const struct station *station)
{
	if (flags->engine == ENGINE_STEP || flags->engine == ENGINE_SAMPLE)
		return NULL;
	CLEANUP(sonde_error_freep) struct sonde_error *obstacle = check_pt(station);

	if (obstacle && flags->engine == ENGINE_PT)
		return error_advise(TAKE(obstacle),
				    "--engine step and --engine sample work without it");
	flags->engine = obstacle ? ENGINE_SAMPLE : ENGINE_PT;
	if (obstacle && !flags->record.quiet)
		console_notice("%s\nsampling stacks instead, which misses short calls; "
			       "--engine step sees every call",
			       sonde_error_message(obstacle));
	return NULL;
}

static struct sonde_error *note_command(char *const *command, struct timeline *timeline)
{
	size_t count = 0;

	while (command[count])
		count++;
	timeline->command =
		arena_join(&timeline->strings.arena, (const char *const *)command, count);
	return timeline->command ? NULL : error_no_memory();
}

static struct sonde_error *trace_on_station(const struct station *station, void *context,
					    int *status)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_AT_ONCE);
	CLEANUP(timeline_free) struct timeline timeline = { 0 };
	CLEANUP(reconstruction_freep) struct reconstruction *reconstruction = NULL;
	struct trace_flags *flags = context;

	flags->timeline.path = station->output_path;
	TRY(timeline_output_open(&flags->timeline));
	TRY(settle_engine(flags, station));
	if (flags->timeline.shows_arguments)
		TRY(note_command(flags->record.command, &timeline));
	TRY(reconstruction_new(&timeline, &notes, &reconstruction));

	struct trace_run run = {
		.flags = flags,
		.station = station,
		.diverts_output = path_is_standard_output(flags->timeline.path ?: "-"),
		.timeline = &timeline,
		.reconstruction = reconstruction,
		.notes = &notes,
	};
	return flags->engine == ENGINE_STEP ? trace_by_stepping(&run, status)
					    : trace_by_recording(&run, status);
}

extern const struct command trace_command;

static struct sonde_error *run_trace(int argc, char **argv, int *status)
{
	CLEANUP(trace_flags_free) struct trace_flags flags = { .snapshots = 1 };

	TRY(command_parse(&trace_command, argc, argv, &flags, &flags.record.command));
	TRY(check_flags(&flags));
	if (flags.trigger || flags.engine == ENGINE_STEP)
		TRY(shield_raise());
	return stations_run(&flags.record.station, flags.timeline.path, trace_on_station, &flags,
			    status);
}

const struct command trace_command = {
	.name = "trace",
	.summary = "Record every call of a program on a timeline",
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
			{ "Devices", station_flags, FIELD(record.station) },
			{ 0 },
		},
	.run = run_trace,
};
