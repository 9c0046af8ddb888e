/* sonde remote: runs that go on by themselves on a device, for test harnesses. */
#include "base/file.h"
#include "base/outfile.h"
#include "cli/console.h"
#include "cli/format.h"
#include "cli/record_flags.h"
#include "cli/stat.h"
#include "record/session.h"
#include "remote/count_playback.h"
#include "remote/detach.h"
#include "views/machine/output/runs.h"

extern const struct command remote_start_command, remote_stop_command, remote_status_command,
	remote_fetch_command, remote_remove_command;

struct options {
	struct target_flags devices;
	const char *label;
	const char *output;
	const char *format;
	const char *separator;
	/* Of the run to start. One of them is filled in. */
	enum measurement_kind kind;
	struct stat_flags stat;
	struct record_flags record;
};

#define FIELD(member) offsetof(struct options, member)

static void options_free(struct options *options)
{
	target_flags_free(&options->devices);
	stat_flags_free(&options->stat);
	record_flags_free(&options->record);
}

static struct sonde_error *parse(const struct command *command, int argc, char **argv,
				 struct options *options, char ***operands)
{
	TRY(command_parse(command, argc, argv, options, operands));
	if (!options->devices.targets.count)
		return error_new(SONDE_ERROR_USAGE, "--target is missing\nsee 'sonde help %s'",
				 command->name);
	if (command == &remote_status_command)
		return NULL;
	if (!options->label)
		return error_new(SONDE_ERROR_USAGE, "--label is missing\nsee 'sonde help %s'",
				 command->name);
	return detached_check_label(options->label);
}

static struct sonde_error *parse_measurement(struct options *options, int argc, char **argv)
{
	const struct stat_flags *stat = &options->stat;
	const struct record_flags *record = &options->record;
	int kind;

	if (!argc)
		return error_new(SONDE_ERROR_USAGE,
				 "say what to start: stat or record, and then its flags");
	TRY(choice_parse(argv[0], measurement_kind_names, &kind));
	options->kind = kind;
	TRY(kind == MEASUREMENT_STAT ? stat_flags_parse(&stat_command, argc, argv, &options->stat)
				     : record_flags_parse(argc, argv, &options->record));
	if (target_flags_are_given(&stat->devices) || target_flags_are_given(&record->devices))
		return error_new(SONDE_ERROR_USAGE, "--target and --sudo go before '%s'", argv[0]);
	if (stat->shared)
		return error_new(SONDE_ERROR_USAGE, STAT_SHARES_ONLY_HERE);
	if (stat->output_path || stat->format || stat->separator || record->output)
		return error_new(SONDE_ERROR_USAGE,
				 "the result stays on the device for now\n"
				 "give -o, --format and -x to 'sonde remote fetch'");
	return NULL;
}

static struct sonde_error *start(const struct target_turn *turn, void *context, int *status UNUSED)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_AT_ONCE);
	struct options *options = context;
	struct plan *plan = &options->record.plan;
	struct measurement measurement;

	if (options->kind == MEASUREMENT_RECORD) {
		TRY(record_choose_profile(&options->record, &turn->target.machine, &notes));
		measurement = (struct measurement){ MEASUREMENT_RECORD, *plan };
	} else {
		TRY(stat_flags_events(&options->stat, &turn->target.machine, &plan->events));
		options->stat.measure.request.events = &plan->events;
		measurement = measurement_of_counts(&options->stat.measure);
	}
	return detach_start(turn->target.connection, options->label, &measurement);
}

static struct sonde_error *run_start(int argc, char **argv, int *status)
{
	CLEANUP(options_free) struct options options = { 0 };
	char **operands;

	TRY(parse(&remote_start_command, argc, argv, &options, &operands));
	TRY(parse_measurement(&options, argc - (operands - argv), operands));
	return targets_run(&options.devices, NULL, start, &options, status);
}

static struct sonde_error *stop(const struct target_turn *turn, void *context, int *status UNUSED)
{
	const struct options *options = context;

	return detach_stop(turn->target.connection, options->label);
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
	struct stat_flags flags = { .scope = run->measurement->plan.scope,
				    .format = options->format,
				    .output_path = options->output,
				    .separator = options->separator,
				    .measure = run->measurement->measure };
	struct notes *earlier = run->journal.notes;
	int command_status;

	TRY(count_playback_new(&run->journal, flags.measure.split, &source));
	flags.measure.request.notes = run->journal.notes = &notes;
	struct sonde_error *error = stat_count_and_print(source, &flags, turn, &command_status);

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

	if (is_recording && (options->format || options->separator))
		return error_new(SONDE_ERROR_USAGE,
				 "the run '%s' is a recording, which takes no --format or -x",
				 options->label);
	TRY(remote_run_copy_output(&run, STDOUT_FILENO,
				   path_is_standard_output(options->output) ? STDERR_FILENO
									    : STDOUT_FILENO));
	TRY(remote_run_copy_output(&run, STDERR_FILENO, STDERR_FILENO));
	return is_recording ? fetch_recording(&run, turn, &notes)
			    : fetch_counts(&run, options, turn);
}

static struct sonde_error *run_task(const struct command *command, target_task *task, int argc,
				    char **argv, int *status)
{
	CLEANUP(options_free) struct options options = { 0 };

	TRY(parse(command, argc, argv, &options, NULL));
	if (task == fetch && !options.output)
		return error_new(SONDE_ERROR_USAGE, "-o FILE is missing; - is standard output");
	return targets_run(&options.devices, options.output, task, &options, status);
}

static struct sonde_error *run_stop(int argc, char **argv, int *status)
{
	return run_task(&remote_stop_command, stop, argc, argv, status);
}

static struct sonde_error *run_status(int argc, char **argv, int *status)
{
	return run_task(&remote_status_command, list, argc, argv, status);
}

static struct sonde_error *run_fetch(int argc, char **argv, int *status)
{
	return run_task(&remote_fetch_command, fetch, argc, argv, status);
}

static struct sonde_error *run_remove(int argc, char **argv, int *status)
{
	return run_task(&remote_remove_command, forget, argc, argv, status);
}

static const struct flag label_flags[] = {
	{ 0, "label", "LABEL", FLAG_STRING, FIELD(label), "the run's name on the device" },
	{ 0 },
};

static const struct flag status_flags[] = {
	FORMAT_FLAG(FIELD(format), text_or_json),
	OUTPUT_FLAG(FIELD(output)),
	{ 0 },
};

static const struct flag fetch_flags[] = {
	OUTPUT_FLAG(FIELD(output)),
	{ 0, "format", "FORMAT", FLAG_STRING, FIELD(format), "for counts, what to write",
	  stat_format_names },
	{ 'x', "field-separator", "SEP", FLAG_CUSTOM, FIELD(separator),
	  "for counts: write the columns of 'perf stat -x'", .parse = stat_parse_separator },
	{ 0 },
};

static const struct flag_group labelled_groups[] = {
	{ "Devices", target_flags, FIELD(devices) },
	{ "Run", label_flags },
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
		"\n"
		"  sonde remote start --target ssh://board --label boot stat -a -e cycles\n"
		"  sonde remote stop --target ssh://board --label boot\n"
		"  sonde remote fetch --target ssh://board --label boot -o boot.json\n",
	.groups = labelled_groups,
	.run = run_start,
};

const struct command remote_stop_command = {
	.name = "remote stop",
	.summary = "end a run on a device",
	.description =
		"Acts as Ctrl-C does, on that run alone, and returns once its data are complete.\n",
	.groups = labelled_groups,
	.run = run_stop,
};

const struct command remote_status_command = {
	.name = "remote status",
	.summary = "list the runs on a device",
	.description = "Shows each of this user's runs as running, finished or failed.\n",
	.groups = (const struct flag_group[]){ { "Devices", target_flags, FIELD(devices) },
					       { "Output", status_flags },
					       { 0 } },
	.run = run_status,
};

const struct command remote_fetch_command = {
	.name = "remote fetch",
	.summary = "bring back the result of a run that has ended",
	.description =
		"Writes a recording as perf.data, and counts in the format that -o implies. What\n"
		"the run's command printed is printed here. The run stays on the device.\n",
	.groups = (const struct flag_group[]){ { "Devices", target_flags, FIELD(devices) },
					       { "Run", label_flags },
					       { "Output", fetch_flags },
					       { 0 } },
	.run = run_fetch,
};

const struct command remote_remove_command = {
	.name = "remote remove",
	.summary = "delete a run that has ended from its device",
	.description = "Frees the room that the run's data take.\n",
	.groups = labelled_groups,
	.run = run_remove,
};
