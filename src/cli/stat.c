/* sonde stat: counts events. */
#include "cli/stat.h"

#include <errno.h>
#include <fcntl.h>

#include "base/outfile.h"
#include "cli/console.h"
#include "count/local_source.h"
#include "remote/count_playback.h"
#include "share/source.h"

struct printer {
	const struct station *station;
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
	TRY(flags->output_path ? outfile_open(&printer->file, printer->station->output_path)
			       : open_standard_error(&printer->file));
	printer->output = (struct stat_output){ .stream = printer->file.stream,
						.subject = buffer_string(&printer->subject),
						.target = printer->station->url,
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

	return station_begin_results(printer->station,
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
		station_end_results(printer->station);
	return NULL;
}

struct sonde_error *stat_count_and_print(struct count_source *source, struct stat_flags *flags,
					 const struct station *station, int *status)
{
	CLEANUP(printer_free) struct printer printer = { station };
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

/* Leaves @source null, with a warning, if no leader can serve the request. */
static struct sonde_error *try_sharing(const struct stat_flags *flags,
				       const struct machine *machine, struct count_source **source)
{
	struct tracker_options options = { flags->leader, machine, flags->per_thread };
	bool takes_all_events = !flags->events.count && !flags->detailed;
	struct sonde_error *error =
		shared_source_new(&options, &flags->measure.request, takes_all_events, source);

	if (!error || sonde_error_code(error) == SONDE_ERROR_USAGE)
		return error;
	notes_demote(flags->measure.request.notes, error);
	return NULL;
}

static struct sonde_error *count_here(const struct station *station, struct stat_flags *flags,
				      int *status)
{
	CLEANUP(count_source_freep) struct count_source *source = NULL;

	if (flags->shared)
		TRY(try_sharing(flags, &station->machine, &source));
	if (!source)
		TRY(local_source_new(&station->machine, &source));
	return stat_count_and_print(source, flags, station, status);
}

static struct sonde_error *count_on_device(const struct station *station, struct stat_flags *flags,
					   int *status)
{
	struct job job = stat_flags_job(flags, flags->measure.request.events);
	struct relay_options relay = station_relay_options(station, flags->measure.request.notes);
	CLEANUP(remote_run_close) struct remote_run run = { 0 };
	CLEANUP(count_source_freep) struct count_source *source = NULL;

	TRY(remote_run_prepare(&run, station->connection, &job, &relay));
	TRY(count_playback_new(&run.journal, flags->measure.split, &source));
	return stat_count_and_print(source, flags, station, status);
}

static struct sonde_error *count(const struct station *station, void *context, int *status)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	CLEANUP(event_list_free) struct event_list events = { 0 };
	struct stat_flags flags = *(const struct stat_flags *)context;

	TRY(stat_flags_events(&flags, &station->machine, &events));
	flags.measure.request.events = &events;
	flags.measure.request.notes = &notes;
	return (station->connection ? count_on_device : count_here)(station, &flags, status);
}

static struct sonde_error *run_stat(int argc, char **argv, int *status)
{
	CLEANUP(stat_flags_free) struct stat_flags flags = { 0 };

	TRY(stat_flags_parse(&stat_command, argc, argv, &flags));
	return stations_run(&flags.station, flags.output_path, count, &flags, status);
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
