/* sonde calls: times every call of a function, and explains the slow ones. */
#include "base/file.h"
#include "base/outfile.h"
#include "base/temporary.h"
#include "cli/browser.h"
#include "cli/console.h"
#include "cli/format.h"
#include "cli/record_flags.h"
#include "cli/scope_flags.h"
#include "views/calls/output/writers.h"

enum {
	DEFAULT_SLOWEST = 10,
	DEFAULT_SLOWEST_ON_PAGE = 100,
	/* With --slower-than, a program wants all of them. */
	DEFAULT_SLOWEST_PAST_LIMIT = 1000,
	NOT_GIVEN = UINT32_MAX,
};

struct calls_flags {
	struct record_flags record;
	unsigned int slowest;
	const char *format;
	struct browser browser;
};

static const char *const format_names[] = { "text", "json", "perfetto", "html", NULL };
static calls_writer *const writers[] = { calls_write_text, calls_write_json, calls_write_perfetto,
					 calls_write_html };

#define FIELD(member) offsetof(struct calls_flags, member)

static const struct flag own_flags[] = {
	SCOPE_PROCESS_FLAGS(FIELD(record.plan.scope)),
	{ 0, "duration", "TIME", FLAG_DURATION, FIELD(record.plan.duration_ns),
	  "stop after this long, and end the command" },
	RECORD_FREQUENCY_FLAG(FIELD(record)),
	{ 0 },
};

static const struct flag output_flags[] = {
	{ 0, "slowest", "N", FLAG_UINT, FIELD(slowest),
	  "list this many calls (default: 10, on a page 100; except in text, 1000 with --slower-than)" },
	FORMAT_FLAG(FIELD(format), format_names),
	OUTPUT_FLAG(FIELD(record.output)),
	BROWSER_FLAG(FIELD(browser)),
	{ 0 },
};

static void calls_flags_free(struct calls_flags *flags)
{
	record_flags_free(&flags->record);
	browser_free(&flags->browser);
}

static struct sonde_error *record_calls(struct calls_flags *flags, struct session_options *options,
					struct call_report *report, int *status)
{
	CLEANUP(function_finder_free) struct function_finder finder = { 0 };
	CLEANUP(session_close) struct session session = { 0 };

	flags->record.wishes.sampling.off_cpu = flags->record.wishes.no_accounting = true;
	flags->record.wishes.no_wait_causes = true;
	TRY(policy_for_profile(options->plan, &flags->record.wishes, &options->target->machine,
			       options->notes));
	TRY(call_timing_prepare(&finder, &flags->record.calls.timing, options));
	TRY(session_open(&session, options));
	TRY(session_run(&session));
	*status = session.source->exit_status;
	for (size_t i = 0; i < report->functions.count; i++)
		TRY(intern_string(&report->names, finder.full_names.items[i],
				  &report->functions.items[i].name));
	return call_timing_assess(&finder, &options->calls->summary);
}

static size_t choose_slowest(const struct calls_flags *flags, calls_writer *writer)
{
	if (flags->slowest != NOT_GIVEN)
		return flags->slowest;
	if (writer != calls_write_text && flags->record.calls.slower_than_ns)
		return DEFAULT_SLOWEST_PAST_LIMIT;
	return writer == calls_write_html ? DEFAULT_SLOWEST_ON_PAGE : DEFAULT_SLOWEST;
}

static struct sonde_error *time_on_target(const struct target_turn *turn, void *context,
					  int *status)
{
	struct calls_flags *flags = context;
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_AT_ONCE);
	CLEANUP(notes_free) struct notes reading_notes = NOTES_INIT;
	CLEANUP(recording_closep) struct recording *recording = NULL;
	CLEANUP(call_report_free) struct call_report report = { 0 };
	CLEANUP(outfile_close) struct outfile file = { 0 };
	CLEANUP(closep) int fd = -1;
	const char *path = turn->output_path;
	int format;

	TRY(browser_prepare(&flags->browser, &flags->format, &path));
	TRY(format_choose(format_names, flags->format, path, &format));
	TRY(scope_find_processes(&flags->record.plan.scope, &turn->target.machine, &notes));
	TRY(outfile_open(&file, path));
	TRY(temporary_open(&fd));
	TRY(call_report_init(&report,
			     &(struct call_wishes){ &flags->record.calls.timing.names,
						    flags->record.calls.slower_than_ns,
						    choose_slowest(flags, writers[format]),
						    writers[format] == calls_write_html }));
	TRY(record_calls(flags,
			 &(struct session_options){ &flags->record.plan,
						    &turn->target,
						    { .fd = fd },
						    &notes,
						    format && path_is_standard_output(path ?: "-"),
						    .calls = &report.sink },
			 &report, status));
	TRY(recording_open(
		&(struct recording_options){ "the recording", fd, .notes = &reading_notes },
		&recording));
	TRY(call_report_explain(&report, recording));
	TRY(notes_list(&notes, &report.warnings));
	TRY(turn_await(turn, stdout));
	TRY(writers[format](&report, file.stream));
	TRY(outfile_commit(&file));
	return browser_open(&flags->browser);
}

extern const struct command calls_command;

static struct sonde_error *run_calls(int argc, char **argv, int *status)
{
	CLEANUP(calls_flags_free) struct calls_flags flags = { .slowest = NOT_GIVEN };

	TRY(record_command_parse(&calls_command, argc, argv, &flags, &flags.record));
	if (!flags.record.calls.timing.names.count)
		return error_new(SONDE_ERROR_USAGE,
				 "there is nothing to time\nname a function with -f");
	if (!flags.record.plan.command && !scope_is_attached(&flags.record.plan.scope))
		return error_new(SONDE_ERROR_USAGE,
				 "there is nothing to time\ngive a command after --, or -p");
	return targets_run(&flags.record.devices, flags.record.output, time_on_target, &flags,
			   status);
}

const struct command calls_command = {
	.name = "calls",
	.summary = "time every call of a function, and explain the slow ones",
	.operands = "[-- COMMAND...]",
	.runs_workload = true,
	.description =
		"Times the calls of a function in COMMAND or the processes of -p, with their\n"
		"threads and children, until they end or Ctrl-C is pressed. It then says what\n"
		"the slow calls did that the others did not. It needs no root and no rebuild.\n"
		"\n"
		"  sonde calls -f handle_request -p 1234\n"
		"  sonde calls -f handle_request --slower-than 5ms -- ./server",
	.groups =
		(const struct flag_group[]){
			{ "Calls", call_flags, FIELD(record.calls) },
			{ "What to measure", own_flags, 0 },
			{ "Output", output_flags, 0 },
			{ "Devices", target_flags, FIELD(record.devices) },
			{ 0 },
		},
	.run = run_calls,
};
