/* sonde stat: counts events. */
#include "cli/stat.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>

#include "base/outfile.h"
#include "cli/console.h"
#include "cli/scope_flags.h"
#include "remote/count_session.h"
#include "workload/shell.h"

struct printer {
	const struct target_turn *turn;
	const struct perf_options *perf;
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
static struct sonde_error *open_descriptor(struct outfile *file, int fd)
{
	file->path = strdup(fd == STDERR_FILENO ? "standard error" : "the descriptor of --log-fd");
	if (!file->path)
		return error_no_memory();
	file->stream = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
	return file->stream ? NULL : error_os(errno, "cannot write %s", file->path);
}

static struct sonde_error *open_output(struct printer *printer, const struct stat_flags *flags)
{
	const char *path = printer->turn->output_path;
	time_t now = time(NULL);
	char date[32];

	if (!flags->output_path)
		return open_descriptor(&printer->file, (int)flags->perf.log_fd ?: STDERR_FILENO);
	TRY((flags->perf.appends ? outfile_open_to_append : outfile_open)(&printer->file, path));
	if (printer->format == &stat_perf_text_format && printer->file.stream != stdout)
		fprintf(printer->file.stream, "# started on %s\n", ctime_r(&now, date));
	return NULL;
}

static struct sonde_error *printer_open(struct printer *printer, const struct stat_flags *flags)
{
	TRY(stat_flags_format(flags, &printer->format));
	stat_flags_describe(flags, &printer->subject);
	TRY(buffer_check(&printer->subject));
	TRY(open_output(printer, flags));
	printer->output = (struct stat_output){ .stream = printer->file.stream,
						.subject = buffer_string(&printer->subject),
						.target = printer->turn->target.url,
						.split = flags->measure.split,
						.repeated = flags->measure.runs != 1,
						.separator = flags->separator,
						.notes = flags->measure.request.notes,
						.cpu_groups = flags->measure.cpu_groups,
						.scope = &flags->scope,
						.command = flags->measure.request.command,
						.lists_runs = flags->perf.lists_runs,
						.plain_numbers = flags->perf.plain_numbers,
						.sums_up = flags->perf.sums_up };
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
	if (printer->perf->clears_screen && isatty(fileno(printer->file.stream)))
		fputs("\033[H\033[2J", printer->file.stream);
	TRY(printer->format->write_interval(&printer->output, interval, &time_ns));
	printer->output.intervals++;
	/* The file takes its place while it is still being written, so that it can be followed. */
	TRY(outfile_commit(&printer->file));
	if (ferror(printer->file.stream))
		return error_os(EPIPE, "cannot write the counts");
	/* A JSON document cannot be interrupted by another. */
	if (printer->format != &stat_json_format)
		turn_end_results(printer->turn);
	return NULL;
}

static struct sonde_error *prepare_run(void *context)
{
	const struct perf_options *perf = ((const struct printer *)context)->perf;

	if (perf->before_run)
		TRY_WRAP(shell_run(perf->before_run), "--pre");
	if (perf->syncs)
		sync();
	return NULL;
}

static struct sonde_error *follow_run(void *context)
{
	const struct perf_options *perf = ((const struct printer *)context)->perf;

	if (perf->after_run)
		TRY_WRAP(shell_run(perf->after_run), "--post");
	return NULL;
}

struct sonde_error *stat_count_and_print(struct count_source *source, struct stat_flags *flags,
					 const struct metric_set *metrics,
					 const struct target_turn *turn, int *status)
{
	CLEANUP(printer_free) struct printer printer = { turn, &flags->perf };
	CLEANUP(count_summary_free) struct count_summary summary = { 0 };

	TRY(printer_open(&printer, flags));
	printer.output.metrics = metrics && metrics->chosen.count ? metrics : NULL;
	flags->measure.on_interval = print_interval;
	flags->measure.before_run = prepare_run;
	flags->measure.after_run = follow_run;
	flags->measure.context = &printer;
	TRY(measure(source, &flags->measure, &summary));
	TRY(printer_take_turn(&printer));
	printer.output.run_elapsed_ns = &summary.elapsed_ns;
	if (printer.format->write_summary)
		TRY(printer.format->write_summary(&printer.output, &summary));
	else if (!printer.output.intervals)
		TRY(printer.format->write_interval(&printer.output, &summary.table, NULL));
	TRY(outfile_commit(&printer.file));

	/* JSON carries the warnings, and would be spoilt by a copy in the same stream. */
	if (flags->output_path || flags->perf.log_fd || printer.format != &stat_json_format)
		console_print_warnings(flags->measure.request.notes);
	*status = summary.exit_status;
	return NULL;
}

static struct sonde_error *count(const struct target_turn *turn, void *context, int *status)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	CLEANUP(event_list_free) struct event_list events = { 0 };
	CLEANUP(metric_set_free) struct metric_set metrics = { 0 };
	CLEANUP(cpu_groups_free) struct cpu_groups groups = { 0 };
	struct stat_flags *given = context;

	TRY(scope_find_processes(&given->scope, &turn->target.machine, &notes));

	struct stat_flags flags = *given;

	flags.measure.request.notes = &notes;
	if (flags.perf.cpu_grouping) {
		TRY(cpu_groups_read(&turn->target.machine, flags.perf.cpu_grouping,
				    &flags.scope.cpus, &groups));
		flags.measure.cpu_groups = &groups;
	}
	TRY(stat_flags_choose(&flags, &turn->target.machine, &events, &metrics));

	struct count_sharing sharing = { { flags.leader, &turn->target.machine, flags.per_thread },
					 !flags.events.count && !flags.detailed };
	CLEANUP(count_session_close) struct count_session session = { 0 };

	TRY(count_session_open(&session, &turn->target, &flags.measure,
			       flags.shared ? &sharing : NULL));
	return stat_count_and_print(session.source, &flags, &metrics, turn, status);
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
		"  sonde stat --topdown -- ./app\n"
		"  sonde stat -a -A -I 1000",
	.groups = stat_flag_groups,
	.perf_offset = offsetof(struct stat_flags, perf),
	.run = run_stat,
};
