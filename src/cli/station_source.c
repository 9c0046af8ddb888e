#include "cli/station_source.h"

#include "cli/console.h"

struct job station_source_job(const struct local_options *options)
{
	const struct capture_options *capture = &options->capture;

	return (struct job){
		.kind = JOB_RECORD,
		.events = *capture->events,
		.scope = *capture->scope,
		.command = options->command,
		.ring_bytes = capture->ring_bytes,
		.duration_ns = capture->duration_ns,
		.flatten_stacks = capture->trim_stacks,
		.runtime_support = options->runtime_support,
	};
}

static void print_notice(const char *notice)
{
	console_notice("%s", notice);
}

struct sonde_error *station_source_open(struct station_source *source,
					const struct station *station,
					const struct local_options *options, bool quiet)
{
	if (!station->connection) {
		TRY(local_source_open(&source->local, options));
		source->records = &source->local.source;
		if (source->local.launch.notice && !quiet)
			print_notice(source->local.launch.notice);
		return NULL;
	}
	struct relay_options relay = station_relay_options(station, options->capture.notes);

	if (options->divert_output)
		relay.stdout_fd = STDERR_FILENO;
	source->job = station_source_job(options);
	source->records = &source->remote.records.source;
	TRY(remote_run_prepare(&source->remote, station->connection, &source->job, &relay));
	source->remote.journal.on_notice = quiet ? NULL : print_notice;
	return NULL;
}

void station_source_close(struct station_source *source)
{
	local_source_close(&source->local);
	remote_run_close(&source->remote);
}
