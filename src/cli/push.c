/* sonde push: a folder of continuous profiles, sent to Pyroscope. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "cli/console.h"
#include "cli/push_flags.h"
#include "exporter/push/pusher.h"
#include "workload/workload.h"

#define DEFAULT_PATIENCE_NS (300 * NS_PER_SECOND)

struct options {
	struct push_settings settings;
	struct pusher_options pusher;
	uint64_t last_ns;
};

static void options_free(struct options *options)
{
	vec_free(&options->settings.labels);
}

#define FIELD(name) offsetof(struct options, name)

static const struct flag choosing_flags[] = {
	{ 0, "last", "TIME", FLAG_DURATION, FIELD(last_ns),
	  "only the files of this recent a time" },
	{ 0, "again", NULL, FLAG_ON, FIELD(pusher.queue.ignores_past),
	  "also what has been pushed before, for another server; the folder is not changed" },
	{ 0, "follow", NULL, FLAG_ON, FIELD(pusher.follows),
	  "go on with new files until stopped, and never give up" },
	{ 0, "retry-for", "TIME", FLAG_DURATION, FIELD(pusher.patience_ns),
	  "how long to keep trying a server that takes nothing (default: 5m)" },
	{ 0 },
};

static struct sonde_error *settle_options(struct options *options, char **operands)
{
	struct pusher_options *pusher = &options->pusher;
	uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);

	if (!operands[0] || !operands[1] || operands[2])
		return error_new(SONDE_ERROR_USAGE, "expected a folder and a server's URL");
	if (pusher->follows && pusher->queue.ignores_past)
		return error_new(SONDE_ERROR_USAGE, "--again and --follow exclude each other");
	pusher->queue.folder = operands[0];
	options->settings.url = operands[1];
	pusher->settings = &options->settings;
	pusher->queue.retries_old = !pusher->follows;
	if (options->last_ns)
		pusher->queue.start_s = (now_ns - MIN(now_ns, options->last_ns)) / NS_PER_SECOND;
	/* First, so that no message shows a URL that has been put in the folder's place. */
	TRY(pusher_check(&options->settings));
	return layout_check(pusher->queue.folder);
}

static struct sonde_error *take_over_signals(int *stop_fd)
{
	sigset_t signals = workload_stop_signals();

	signal(SIGPIPE, SIG_IGN);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	*stop_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	return *stop_fd < 0 ? error_os(errno, "cannot wait for signals") : NULL;
}

/* Says whether all has got through. */
static bool sum_up(const struct push_progress *progress)
{
	uint64_t refused = 0, damaged = progress->damaged_files, waiting = progress->waiting_files;

	for (int refusal = 0; refusal < REFUSALS; refusal++)
		refused += progress->refused[refusal];
	console_notice("profiles: %" PRIu64 " sent, %" PRIu64 " refused; files: %" PRIu64
		       " waiting, %" PRIu64 " damaged",
		       (uint64_t)progress->sent, refused, waiting, damaged);
	return !refused && !waiting && !damaged;
}

extern const struct command push_command;

static struct sonde_error *run(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(notes_free) struct notes notes = NOTES_INIT;
	CLEANUP(options_free)
	struct options options = { .pusher.patience_ns = DEFAULT_PATIENCE_NS };
	CLEANUP(closep) int stop_fd = -1;
	struct push_progress progress = { 0 };
	char **operands;

	TRY(command_parse(&push_command, argc, argv, &options, &operands));
	TRY(settle_options(&options, operands));
	TRY(take_over_signals(&stop_fd));
	notes = console_notes(WARNINGS_AT_ONCE);
	options.pusher.notes = &notes;
	options.pusher.progress = &progress;
	options.pusher.stop_fd = stop_fd;
	TRY(pusher_run(&options.pusher));
	if (!sum_up(&progress) && !options.pusher.follows)
		return error_new(SONDE_ERROR_OTHER, "not all profiles have been pushed");
	return NULL;
}

const struct command push_command = {
	.name = "push",
	.summary = "send a folder of continuous profiles to Pyroscope",
	.operands = "FOLDER URL",
	.description =
		"Sends each job's profiles from a folder of 'sonde exporter --profile-dir', as\n"
		"'sonde exporter --push' does. What has been sent is noted in the folder, and is\n"
		"not sent again. What the server found too old is tried once more.\n"
		"\n"
		"  sonde push profiles http://localhost:4040\n"
		"  sonde push --follow --push-token token profiles https://profiles.example.com",
	.groups =
		(const struct flag_group[]){
			{ "What to send", choosing_flags, 0 },
			{ "The server", push_flags, FIELD(settings) },
			{ 0 },
		},
	.run = run,
};
