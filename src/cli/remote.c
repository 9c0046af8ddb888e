/* sonde remote: runs that go on by themselves on a device, for test harnesses. */
#include "cli/remote.h"

#include "base/file.h"
#include "base/outfile.h"
#include "cli/console.h"
#include "cli/format.h"
#include "cli/record_flags.h"
#include "cli/scope_flags.h"
#include "cli/stat.h"
#include "cli/syscalls.h"
#include "collect/syscall_policy.h"
#include "remote/control_master.h"
#include "remote/count_playback.h"
#include "remote/detach.h"
#include "views/machine/output/runs.h"

enum run_kind {
	RUN_STAT,
	RUN_RECORD,
	RUN_SCHED,
	RUN_SYSCALLS
};

struct options {
	struct target_flags devices;
	const char *label;
	const char *output;
	const char *format;
	const char *separator;
	const char *phase;
	bool is_paused;
	bool disconnects;
	/* Of the run to start. One of them is filled in. */
	enum run_kind kind;
	struct stat_flags stat;
	/* Any run that records has its flags among these. */
	struct syscalls_flags recording;
};

#define FIELD(member) offsetof(struct options, member)

static void options_free(struct options *options)
{
	target_flags_free(&options->devices);
	stat_flags_free(&options->stat);
	record_flags_free(&options->recording.record);
}

static struct sonde_error *parse(const struct command *command, int argc, char **argv,
				 const struct target_turn *session, struct options *options,
				 char ***operands)
{
	TRY(command_parse(command, argc, argv, options, operands));
	TRY(remote_check_targets(command, &options->devices, session));
	if (command == &remote_status_command)
		return NULL;
	if (!options->label)
		return error_new(SONDE_ERROR_USAGE, "--label is missing\nsee 'sonde help %s'",
				 command->name);
	return detached_check_label(options->label);
}

static struct sonde_error *parse_run_flags(struct options *options, int argc, char **argv)
{
	switch (options->kind) {
	case RUN_STAT:
		return stat_flags_parse(&stat_command, argc, argv, &options->stat);
	case RUN_RECORD:
		return record_flags_parse(argc, argv, &options->recording.record);
	case RUN_SCHED:
		if (argc < 2 || !equal_string(argv[1], "record"))
			return error_new(SONDE_ERROR_USAGE,
					 "of 'sched', only 'sched record' can be started");
		return sched_record_flags_parse(argc - 1, argv + 1, &options->recording.record);
	default:
		TRY(syscalls_flags_parse(argc, argv, &options->recording));
		return options->recording.input.path
			       ? error_new(SONDE_ERROR_USAGE,
					   "a detached run cannot read a recording")
			       : NULL;
	}
}

static struct sonde_error *parse_measurement(struct options *options, int argc, char **argv)
{
	static const char *const kinds[] = { "stat", "record", "sched", "syscalls", NULL };
	const struct stat_flags *stat = &options->stat;
	const struct record_flags *record = &options->recording.record;
	int kind;

	if (!argc)
		return error_new(
			SONDE_ERROR_USAGE,
			"say what to start: stat, record, sched record or syscalls, and then its flags");
	TRY(choice_parse(argv[0], kinds, &kind));
	options->kind = kind;
	options->stat.scope.app = options->recording.record.plan.scope.app = options->devices.app;
	options->stat.scope.outlasts_tasks = options->recording.record.plan.scope.outlasts_tasks =
		options->devices.app;
	TRY(parse_run_flags(options, argc, argv));
	if (target_flags_are_given(&stat->devices) || target_flags_are_given(&record->devices))
		return error_new(SONDE_ERROR_USAGE, "--target, --sudo and --app go before '%s'",
				 argv[0]);
	if (flight_is_planned(&record->flight))
		return error_new(SONDE_ERROR_USAGE,
				 "a detached run makes one file, of all that it recorded\n"
				 "use 'sonde record --target' for --last and --switch-output");
	if (stat_flags_need_this_machine(stat))
		return error_new(SONDE_ERROR_USAGE, STAT_ONLY_HERE);
	if (record->perf.is_dry_run || record->perf.spares_store || record->perf.max_size_bytes)
		return error_new(SONDE_ERROR_USAGE,
				 "a detached run takes none of --dry-run, -N and --max-size");
	if (stat->shared)
		return error_new(SONDE_ERROR_USAGE, STAT_SHARES_ONLY_HERE);
	if (stat_flags_have_metrics(stat))
		return error_new(SONDE_ERROR_USAGE,
				 "a detached run keeps no metrics\n"
				 "use 'sonde stat --target', or name the events with -e");
	if (stat->output_path || stat->format || stat->separator || record->output ||
	    stat_flags_shape_output(stat) || options->recording.format)
		return error_new(SONDE_ERROR_USAGE,
				 "the result stays on the device for now\n"
				 "give -o, --format and -x to 'sonde remote fetch'");
	return NULL;
}

static struct sonde_error *plan_recording(struct options *options, const struct machine *machine,
					  struct notes *notes)
{
	struct record_flags *record = &options->recording.record;

	if (options->kind == RUN_SYSCALLS)
		return policy_for_syscalls(&record->plan, &record->wishes,
					   options->recording.lists_each, machine, notes);
	return (options->kind == RUN_SCHED ? record_choose_scheduler
					   : record_choose_profile)(record, machine, notes);
}

static struct sonde_error *start(const struct target_turn *turn, void *context, int *status UNUSED)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_AT_ONCE);
	struct options *options = context;
	struct plan *plan = &options->recording.record.plan;
	struct measurement measurement;

	TRY(scope_find_processes(options->kind != RUN_STAT ? &plan->scope : &options->stat.scope,
				 &turn->target.machine, &notes));
	if (options->kind != RUN_STAT) {
		TRY(plan_recording(options, &turn->target.machine, &notes));
		measurement = (struct measurement){ MEASUREMENT_RECORD, *plan };
	} else {
		TRY(stat_flags_events(&options->stat, &turn->target.machine, &plan->events));
		options->stat.measure.request.events = &plan->events;
		measurement = measurement_of_counts(&options->stat.measure);
		measurement.cpu_grouping = options->stat.perf.cpu_grouping;
	}
	return detach_start(turn->target.connection, options->label, options->is_paused,
			    &measurement);
}

static struct sonde_error *forget(const struct target_turn *turn, void *context, int *status UNUSED)
{
	const struct options *options = context;

	return detach_remove(turn->target.connection, options->label);
}

static struct sonde_error *list(const struct target_turn *turn, void *context, int *status UNUSED)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	CLEANUP(vec_free) detached_state_vec runs = { 0 };
	CLEANUP(outfile_close) struct outfile file = { 0 };
	const struct options *options = context;
	int is_json;

	TRY(format_choose(text_or_json, options->format, options->output, &is_json));
	TRY(outfile_open(&file, turn->output_path));
	TRY(detach_list(turn->target.connection, &arena, &runs));
	TRY(turn_begin_results(turn, is_json ? NULL : file.stream));
	if (is_json)
		runs_write_json(file.stream, turn->target.url, &runs);
	else
		TRY(runs_write_text(file.stream, &runs));
	return outfile_commit(&file);
}

static struct sonde_error *fetch_counts(struct remote_run *run, const struct options *options,
					const struct target_turn *turn)
{
	CLEANUP(count_source_freep) struct count_source *source = NULL;
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	CLEANUP(cpu_groups_free) struct cpu_groups groups = { 0 };
	struct stat_flags flags = { .scope = run->measurement->plan.scope,
				    .format = options->format,
				    .output_path = options->output,
				    .separator = options->separator,
				    .measure = run->measurement->measure };
	struct notes *earlier = run->journal.notes;
	int command_status;

	if (run->measurement->cpu_grouping) {
		TRY(cpu_groups_read(&turn->target.machine, run->measurement->cpu_grouping,
				    &flags.scope.cpus, &groups));
		flags.measure.cpu_groups = &groups;
	}
	run->journal.phase = options->phase;
	TRY(count_playback_new(&run->journal, flags.measure.split, &source));
	flags.measure.request.notes = run->journal.notes = &notes;
	struct sonde_error *error =
		stat_count_and_print(source, &flags, NULL, turn, &command_status);

	run->journal.notes = earlier;
	return error;
}

static struct sonde_error *fetch_recording(struct remote_run *run, const struct target_turn *turn,
					   struct notes *notes)
{
	CLEANUP(session_close) struct session session = { 0 };

	TRY(session_open_fetched(
		&session, run,
		&(struct session_options){ NULL, &turn->target, { turn->output_path }, notes }));
	return session_run(&session);
}

static struct sonde_error *fetch(const struct target_turn *turn, void *context, int *status UNUSED)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_AT_ONCE);
	CLEANUP(remote_run_close) struct remote_run run = { 0 };
	const struct options *options = context;

	TRY(remote_run_fetch(&run, turn->target.connection, options->label, &notes));
	bool is_recording = run.measurement->kind == MEASUREMENT_RECORD;
	bool has_syscalls = syscalls_are_planned(&run.measurement->plan);

	if (is_recording && ((options->format && !has_syscalls) || options->separator))
		return error_new(SONDE_ERROR_USAGE, "the run '%s' %s", options->label,
				 has_syscalls ? "is of system calls, which take no -x"
					      : "is a recording, which takes no --format or -x");
	if (is_recording && options->phase)
		return error_new(SONDE_ERROR_USAGE,
				 "the run '%s' is a recording, which is fetched whole\n"
				 "give --phase to 'sonde report'",
				 options->label);
	TRY(remote_run_copy_output(&run, STDOUT_FILENO,
				   path_is_standard_output(options->output) ? STDERR_FILENO
									    : STDOUT_FILENO));
	TRY(remote_run_copy_output(&run, STDERR_FILENO, STDERR_FILENO));
	if (has_syscalls)
		return syscalls_show_fetched(&run, options->format, turn, &notes);
	return is_recording ? fetch_recording(&run, turn, &notes)
			    : fetch_counts(&run, options, turn);
}

struct sonde_error *remote_manage(const struct command *command, int argc, char **argv,
				  const struct target_turn *session, int *status)
{
	CLEANUP(options_free) struct options options = { 0 };
	target_task *task = command == &remote_start_command    ? start
			    : command == &remote_status_command ? list
			    : command == &remote_fetch_command  ? fetch
								: forget;
	char **operands;

	TRY(parse(command, argc, argv, session, &options, task == start ? &operands : NULL));
	if (task == start)
		TRY(parse_measurement(&options, argc - (operands - argv), operands));
	if (task == fetch && !options.output)
		return error_new(SONDE_ERROR_USAGE, "-o FILE is missing; - is standard output");
	if (session) {
		struct target_turn turn = *session;

		turn.output_path = options.output;
		return task(&turn, &options, status);
	}
	if (task == fetch || task == forget)
		vec_for_each (target, &options.devices.targets)
			control_master_dismiss(target, options.devices.app);
	options.devices.stays_connected = task == start && !options.disconnects;
	return targets_run(&options.devices, options.output, task, &options, status);
}

static struct sonde_error *run_start(int argc, char **argv, int *status)
{
	return remote_manage(&remote_start_command, argc, argv, NULL, status);
}

static struct sonde_error *run_status(int argc, char **argv, int *status)
{
	return remote_manage(&remote_status_command, argc, argv, NULL, status);
}

static struct sonde_error *run_fetch(int argc, char **argv, int *status)
{
	return remote_manage(&remote_fetch_command, argc, argv, NULL, status);
}

static struct sonde_error *run_remove(int argc, char **argv, int *status)
{
	return remote_manage(&remote_remove_command, argc, argv, NULL, status);
}

static const struct flag label_flags[] = {
	{ 0, "label", "LABEL", FLAG_STRING, FIELD(label), "the run's name on the device" },
	{ 0 },
};

static const struct flag start_flags[] = {
	{ 0, "paused", NULL, FLAG_ON, FIELD(is_paused), "keep nothing until 'remote resume'" },
	{ 0, "disconnect", NULL, FLAG_ON, FIELD(disconnects),
	  "log out at once, so that the next call's login is inside the window" },
	{ 0 },
};

static const struct flag status_flags[] = {
	FORMAT_FLAG(FIELD(format), text_or_json),
	OUTPUT_FLAG(FIELD(output)),
	{ 0 },
};

static const struct flag fetch_flags[] = {
	OUTPUT_FLAG(FIELD(output)),
	{ 0, "format", "FORMAT", FLAG_STRING, FIELD(format),
	  "for counts and system calls, what to write", stat_format_names },
	{ 'x', "field-separator", "SEP", FLAG_CUSTOM, FIELD(separator),
	  "for counts: write the columns of 'perf stat -x'", .parse = stat_parse_separator },
	{ 0, "phase", "NAME", FLAG_STRING, FIELD(phase),
	  "for counts: only this phase of 'remote mark'" },
	{ 0 },
};

const struct command remote_start_command = {
	.name = "remote start",
	.summary = "start counting or recording on a device, and leave it running",
	.operands = "stat|record FLAGS... [-- COMMAND...]",
	.runs_workload = true,
	.description =
		"Returns once measuring has begun. The run has no time limit, needs no connection\n"
		"and keeps its data on the device. It replaces an ended run of the same label.\n"
		"The connection stays open while runs are going, for the calls that steer them.\n"
		"'sched record' and 'syscalls' can be started too.\n"
		"\n"
		"  sonde remote start --target ssh://board --label boot stat -a -e cycles\n"
		"  sonde remote stop --target ssh://board --label boot\n"
		"  sonde remote fetch --target ssh://board --label boot -o boot.json",
	.groups = (const struct flag_group[]){ { "Devices", target_flags, FIELD(devices) },
					       { "Run", label_flags },
					       { "Window", start_flags },
					       { 0 } },
	.run = run_start,
};

const struct command remote_status_command = {
	.name = "remote status",
	.summary = "list the runs on a device",
	.description = "Shows each of this user's runs as running, finished or failed.",
	.groups = (const struct flag_group[]){ { "Devices", target_flags, FIELD(devices) },
					       { "Output", status_flags },
					       { 0 } },
	.run = run_status,
};

const struct command remote_fetch_command = {
	.name = "remote fetch",
	.summary = "bring back the result of a run that has ended",
	.description =
		"Writes a recording as perf.data, and counts or system calls in the format that\n"
		"-o implies. What the run's command printed is printed here. The run stays on the\n"
		"device.",
	.groups = (const struct flag_group[]){ { "Devices", target_flags, FIELD(devices) },
					       { "Run", label_flags },
					       { "Output", fetch_flags },
					       { 0 } },
	.run = run_fetch,
};

const struct command remote_remove_command = {
	.name = "remote remove",
	.summary = "delete a run that has ended from its device",
	.description = "Frees the room that the run's data take.",
	.groups = (const struct flag_group[]){ { "Devices", target_flags, FIELD(devices) },
					       { "Run", label_flags },
					       { 0 } },
	.run = run_remove,
};
