#include "remote/run.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/temporary.h"
#include "remote/download.h"

static struct remote_run *run_of_journal(struct journal *journal)
{
	return container_of(journal, struct remote_run, journal);
}

static struct remote_run *run_of_source(struct record_source *source)
{
	return container_of(source, struct remote_run, records.source);
}

static struct sonde_error *begin(struct remote_run *run)
{
	CLEANUP(wire_free) struct wire request = { 0 };

	wire_measurement(&request, (struct measurement *)run->measurement);
	run->has_begun = true;
	return connection_send(run->download.connection, LANE_MEASUREMENT, ASK_RUN, &request);
}

static struct sonde_error *read_live(struct journal *journal, struct buffer *piece)
{
	struct remote_run *run = run_of_journal(journal);

	if (!run->has_begun)
		TRY(begin(run));
	TRY(download_next(&run->download, piece));
	return command_proxy_pass_signals(&run->proxy);
}

static struct sonde_error *end_live(struct journal *journal)
{
	struct remote_run *run = run_of_journal(journal);

	command_proxy_await_output(&run->proxy);
	run->has_ended = true;
	return NULL;
}

static struct sonde_error *read_stored(struct journal *journal, struct buffer *piece)
{
	struct remote_run *run = run_of_journal(journal);

	TRY(download_next(&run->download, piece));
	if (!piece->bytes.count && *run->stored_failure)
		return error_new(SONDE_ERROR_OTHER, "the run failed: %s", run->stored_failure);
	return NULL;
}

/* The agent samples for as long as its command runs, and the records are then dropped here. */
static void stop_recording(struct record_source *source, enum stop_extent extent)
{
	const struct remote_run *run = run_of_source(source);

	if (extent == STOP_ALL || !run->measurement->plan.command)
		connection_signal(run->download.connection, SIGTERM);
}

/* Copies the file that was opened last. */
static struct sonde_error *fetch_file(struct record_source *source,
				      const struct file_request *request, int *fd)
{
	struct remote_run *run = run_of_source(source);
	CLEANUP(wire_free) struct wire wire = { 0 };
	CLEANUP(closep) int copy = -1;

	TRY(temporary_open(&copy));
	wire_file_request(&wire, (struct file_request *)request);
	TRY(connection_call(run->download.connection, LANE_FILE, ASK_OPEN_FILE, &wire));
	struct sonde_error *error = download_file(run->download.connection, copy,
						  run->journal.notes, "Copying from the device");

	notes_progress(run->journal.notes, NULL, 0, 0);
	TRY(error);
	lseek(copy, 0, SEEK_SET);
	*fd = take_fd(&copy);
	return NULL;
}

static void init(struct remote_run *run, struct connection *connection, struct journal journal)
{
	*run = (struct remote_run){ .journal = journal, .download = { connection, LANE_JOURNAL } };
	record_playback_init(&run->records, &run->journal);
	run->records.source.stop = stop_recording;
	run->records.source.fetch = fetch_file;
}

struct sonde_error *remote_run_prepare(struct remote_run *run, struct connection *connection,
				       const struct measurement *measurement,
				       const struct command_proxy_options *options)
{
	struct command_proxy_options proxy = *options;

	init(run, connection, (struct journal){ read_live, end_live, options->notes, true });
	run->measurement = measurement;
	proxy.gives_input &= measurement->plan.command != NULL;
	return command_proxy_open(&run->proxy, connection, &proxy);
}

struct sonde_error *remote_run_fetch(struct remote_run *run, struct connection *connection,
				     const char *label, struct notes *notes)
{
	CLEANUP(wire_free) struct wire wire = { 0 };
	const char *failure;

	init(run, connection, (struct journal){ read_stored, NULL, notes });
	wire_string(&wire, &label);
	TRY(connection_call(connection, LANE_QUERY, ASK_OPEN_DETACHED, &wire));
	wire_string(&wire, &failure);
	run->stored_failure = strdup(failure);
	if (!run->stored_failure)
		return error_no_memory();
	TRY(journal_take(&run->journal, ENTRY_MEASUREMENT, &wire));
	wire_measurement(&wire, &run->stored_measurement);
	run->measurement = &run->stored_measurement;
	return wire_check(&wire);
}

struct sonde_error *remote_run_copy_output(struct remote_run *run, int stream, int fd)
{
	CLEANUP(wire_free) struct wire wire = { 0 };

	wire_put(&wire, stream);
	TRY(connection_call(run->download.connection, LANE_FILE, ASK_OPEN_DETACHED_OUTPUT, &wire));
	TRY_WRAP(download_file(run->download.connection, fd, run->journal.notes, NULL),
		 "cannot pass on the command's output");
	return NULL;
}

void remote_run_close(struct remote_run *run)
{
	if (run->has_ended)
		connection_part(run->download.connection);
	if (run->stored_failure)
		download_abandon(&run->download);
	command_proxy_close(&run->proxy);
	record_playback_free(&run->records);
	journal_free(&run->journal);
	measurement_free(&run->stored_measurement);
	free(TAKE(run->stored_failure));
}
