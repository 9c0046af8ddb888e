/* sonde stat: counts events. */
#include "cli/stat.h"

#include <errno.h>
#include <fcntl.h>

#include "base/outfile.h"
#include "cli/console.h"
#include "remote/count_session.h"

struct printer {
	const struct target_turn *turn;
	const struct stat_format *format;
	struct stat_output output;
	struct outfile file;
	struct buffer subject;
};

static void printer_free(struct printer *printer)
{
	outfile_close(&printer->file);
	buffer_free(&printer->subject);
}

/* A stream of its own has a buffer, so that a table is one write and stays in one piece. */
static struct sonde_error *open_standard_error(struct outfile *file)
{
	file->path = strdup("standard error");
	if (!file->path)
		return error_no_memory();
	file->stream = fdopen(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0), "w");
	return file->stream ? NULL : error_os(errno, "cannot write standard error");
}

static struct sonde_error *printer_open(struct printer *printer, const struct stat_flags *flags)
{
	TRY(stat_flags_format(flags, &printer->format));
	stat_flags_describe(flags, &printer->subject);
	TRY(buffer_check(&printer->subject));
	TRY(flags->output_path ? outfile_open(&printer->file, printer->turn->output_path)
			       : open_standard_error(&printer->file));
	printer->output = (struct stat_output){ .stream = printer->file.stream,
						.subject = buffer_string(&printer->subject),
						.target = printer->turn->target.url,
						.split = flags->measure.split,
						.repeated = flags->measure.runs != 1,
						.separator = flags->separator,
						.notes = flags->measure.request.notes };
	return NULL;
}

/* JSON names the device itself. The separated formats hold nothing but data. */
static struct sonde_error *printer_take_turn(const struct printer *printer)
{
	FILE *heading = printer->format == &stat_text_format ? printer->output.stream : stderr;

	return turn_begin_results(printer->turn,
				  printer->format == &stat_json_format ? NULL : heading);
}

static struct sonde_error *print_interval(void *context, const struct count_table *interval,
					  uint64_t time_ns)
{
	struct printer *printer = context;

	TRY(printer_take_turn(printer));
	printer->format->write_interval(&printer->output, interval, &time_ns);
	printer->output.intervals++;
	/* The file takes its place while it is still being written, so that it can be followed. */
	TRY(outfile_commit(&printer->file));
	/* A JSON document cannot be interrupted by another. */
	if (printer->format != &stat_json_format)
		turn_end_results(printer->turn);
	return NULL;
}

struct sonde_error *stat_count_and_print(struct count_source *source, struct stat_flags *flags,
					 const struct target_turn *turn, int *status)
{
	CLEANUP(printer_free) struct printer printer = { turn };
	CLEANUP(count_summary_free) struct count_summary summary = { 0 };

	TRY(printer_open(&printer, flags));
	flags->measure.on_interval = print_interval;
	flags->measure.context = &printer;
	TRY(measure(source, &flags->measure, &summary));
	TRY(printer_take_turn(&printer));
	if (printer.format->write_summary)
		TRY(printer.format->write_summary(&printer.output, &summary));
	else if (!printer.output.intervals)
		printer.format->write_interval(&printer.output, &summary.table, NULL);
	TRY(outfile_commit(&printer.file));

	/* JSON carries the warnings, and would be spoilt by a copy in the same stream. */
	if (flags->output_path || printer.format != &stat_json_format)
		console_print_warnings(flags->measure.request.notes);
	*status = summary.exit_status;
	return NULL;
}

static struct sonde_error *count(const struct target_turn *turn, void *context, int *status)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	CLEANUP(event_list_free) struct event_list events = { 0 };
	struct stat_flags flags = *(const struct stat_flags *)context;

	TRY(stat_flags_events(&flags, &turn->target.machine, &events));
	flags.measure.request.events = &events;
	flags.measure.request.notes = &notes;

	struct count_sharing sharing = { { flags.leader, &turn->target.machine, flags.per_thread },
					 !flags.events.count && !flags.detailed };
	CLEANUP(count_session_close) struct count_session session = { 0 };

	TRY(count_session_open(&session, &turn->target, &flags.measure,
			       flags.shared ? &sharing : NULL));
	return stat_count_and_print(session.source, &flags, turn, status);
}

static struct sonde_error *run_stat(int argc, char **argv, int *status)
{
	CLEANUP(stat_flags_free) struct stat_flags flags = { 0 };

	TRY(stat_flags_parse(&stat_command, argc, argv, &flags));
	return targets_run(&flags.devices, flags.output_path, count, &flags, status);
}

const struct command stat_command = {
	.name = "stat",
	.summary = "count events in a command, a process, a cgroup or the whole system",
	.operands = "[-- COMMAND...]",
	.runs_workload = true,
	.description =
		"Counts COMMAND and its children. With -p, -t, -a, -C or -G it counts those\n"
		"instead, until COMMAND ends, the tasks exit or Ctrl-C is pressed. Events that\n"
		"share a hardware counter are scaled, and show how much of the time they ran.\n"
		"\n"
		"  sonde stat -- make\n"
		"  sonde stat -r 10 -e cycles,instructions -o before.json -- ./app\n"
		"  sonde stat -a -A -I 1000\n",
	.groups = stat_flag_groups,
	.run = run_stat,
};
