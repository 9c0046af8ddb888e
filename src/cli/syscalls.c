/* sonde syscalls: counts and times system calls, and says where they are made. */
#include "cli/syscalls.h"

#include "base/file.h"
#include "base/outfile.h"
#include "base/temporary.h"
#include "cli/console.h"
#include "cli/format.h"
#include "cli/scope_flags.h"
#include "collect/syscall_policy.h"
#include "views/syscalls/output/writers.h"

/* Where a result goes. It is opened before the work, so that a bad path costs no run. */
struct destination {
	struct outfile file;
	int format;
	bool lists_each;
};

static struct sonde_error *destination_open(struct destination *destination, const char *format,
					    const char *path)
{
	TRY(format_choose(text_or_json, format, path, &destination->format));
	return outfile_open(&destination->file, path);
}

static void destination_close(struct destination *destination)
{
	outfile_close(&destination->file);
}

static struct sonde_error *show(struct destination *destination, const struct input_options *input)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	CLEANUP(recording_closep) struct recording *recording = NULL;
	CLEANUP(syscall_report_free) struct syscall_report report = { 0 };
	FILE *stream = destination->file.stream;
	struct syscall_output output = { stream, destination->lists_each, console_columns(stream) };

	TRY(input_open(input, &notes, &recording));
	TRY((destination->format == JSON_OUTPUT ? syscalls_write_json : syscalls_write_text)(
		&output, recording, &report));
	TRY(outfile_commit(&destination->file));
	console_print_warnings(&notes);
	return NULL;
}

static struct sonde_error *run_and_show(struct session *session, struct destination *destination,
					const struct target_turn *turn)
{
	TRY(session_run(session));
	TRY(turn_await(turn, destination->format == JSON_OUTPUT ? NULL : destination->file.stream));
	return show(destination,
		    &(struct input_options){ "the recording", .fd = session->recorder.sink.fd });
}

static struct sonde_error *count_on_target(const struct target_turn *turn, void *context,
					   int *status)
{
	struct syscalls_flags *flags = context;
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_AT_ONCE);
	CLEANUP(destination_close)
	struct destination destination = { .lists_each = flags->lists_each };
	CLEANUP(closep) int fd = -1;
	CLEANUP(session_close) struct session session = { 0 };
	const char *path = turn->output_path;

	TRY(destination_open(&destination, flags->format, path));
	TRY(temporary_open(&fd));
	TRY(scope_find_processes(&flags->record.plan.scope, &turn->target.machine, &notes));
	TRY(policy_for_syscalls(&flags->record.plan, &flags->record.wishes, flags->lists_each,
				&turn->target.machine, &notes));
	TRY(session_open(&session,
			 &(struct session_options){ &flags->record.plan,
						    &turn->target,
						    { .fd = fd },
						    &notes,
						    destination.format == JSON_OUTPUT &&
							    path_is_standard_output(path ?: "-"),
						    .is_assessed_later = true }));
	TRY(run_and_show(&session, &destination, turn));
	*status = session.source->exit_status;
	return NULL;
}

bool syscalls_are_planned(const struct plan *plan)
{
	return plan_has_collector(plan, PLANNED_SYSCALL_TOTALS) ||
	       plan_has_collector(plan, PLANNED_EACH_SYSCALL);
}

struct sonde_error *syscalls_show_fetched(struct remote_run *run, const char *format,
					  const struct target_turn *turn, struct notes *notes)
{
	CLEANUP(destination_close)
	struct destination destination = { .lists_each = plan_has_collector(&run->measurement->plan,
									    PLANNED_EACH_SYSCALL) };
	CLEANUP(closep) int fd = -1;
	CLEANUP(session_close) struct session session = { 0 };

	TRY(destination_open(&destination, format, turn->output_path));
	TRY(temporary_open(&fd));
	TRY(session_open_fetched(
		&session, run,
		&(struct session_options){
			NULL, &turn->target, { .fd = fd }, notes, .is_assessed_later = true }));
	return run_and_show(&session, &destination, turn);
}

extern const struct command syscalls_command;

struct sonde_error *syscalls_flags_parse(int argc, char **argv, struct syscalls_flags *flags)
{
	const struct plan *plan = &flags->record.plan;

	TRY(record_command_parse(&syscalls_command, argc, argv, flags, &flags->record));

	bool has_subject = plan->command || scope_is_attached(&plan->scope) ||
			   scope_is_system_wide(&plan->scope);

	if (cpu_set_count(&plan->scope.cpus))
		return error_new(SONDE_ERROR_USAGE,
				 "-C cannot be used, as a call may end on any CPU");
	if (flags->input.path && (has_subject || target_flags_are_given(&flags->record.devices)))
		return error_new(SONDE_ERROR_USAGE,
				 "-i reads a recording, so nothing is measured beside it");
	if (!flags->input.path && !has_subject)
		return error_new(SONDE_ERROR_USAGE,
				 "there is nothing to count\n"
				 "give a command after --, or one of -p, -t, -a, -G and -i");
	return NULL;
}

static void syscalls_flags_free(struct syscalls_flags *flags)
{
	record_flags_free(&flags->record);
}

static struct sonde_error *run(int argc, char **argv, int *status)
{
	CLEANUP(syscalls_flags_free) struct syscalls_flags flags = { 0 };
	CLEANUP(destination_close) struct destination destination = { 0 };

	TRY(syscalls_flags_parse(argc, argv, &flags));
	if (!flags.input.path)
		return targets_run(&flags.record.devices, flags.record.output, count_on_target,
				   &flags, status);
	destination.lists_each = flags.lists_each;
	TRY(input_check_output(&flags.input, flags.record.output));
	TRY(destination_open(&destination, flags.format, flags.record.output));
	return show(&destination, &flags.input);
}

#define FIELD(member) offsetof(struct syscalls_flags, member)

static const struct flag own_flags[] = {
	{ 0, "each", NULL, FLAG_ON, FIELD(lists_each),
	  "list each call before the totals, and take no stacks" },
	RECORD_FLAG(FIELD(record), 0, "call-graph", "METHOD", wishes.sampling.call_graph,
		    "auto[,BYTES] (default), fp[,DEPTH] or none", record_parse_call_graph),
	RECORD_RING_FLAG(FIELD(record)),
	{ 0, "duration", "TIME", FLAG_DURATION, FIELD(record.plan.duration_ns),
	  "stop after this long, and end the command" },
	{ 'i', "input", "FILE", FLAG_PATH, FIELD(input.path),
	  "read a recording of the raw_syscalls tracepoints, or one made with --off-cpu" },
	{ 0 },
};

static const struct flag output_flags[] = {
	FORMAT_FLAG(FIELD(format), text_or_json),
	OUTPUT_FLAG(FIELD(record.output)),
	{ 0 },
};

const struct command syscalls_command = {
	.name = "syscalls",
	.summary = "count and time system calls, and show where they are made",
	.operands = "[-- COMMAND...]",
	.runs_workload = true,
	.description =
		"Counts the system calls of COMMAND with its threads and children, or of what -p,\n"
		"-t, -a or -G name, until it ends or Ctrl-C is pressed. No thread is stopped.\n"
		"Without the right to use tracepoints, it gives the time that threads spend\n"
		"blocked in each call.\n"
		"\n"
		"  sonde syscalls -- make -j8\n"
		"  sonde syscalls -p 1234 --duration 10\n"
		"  sonde syscalls --each -o calls.txt -- ./app",
	.groups =
		(const struct flag_group[]){
			{ "What to measure", scope_flags, FIELD(record.plan.scope) },
			{ "Calls", own_flags, 0 },
			{ "Output", output_flags, 0 },
			{ "Devices", target_flags, FIELD(record.devices) },
			{ 0 },
		},
	.run = run,
};
