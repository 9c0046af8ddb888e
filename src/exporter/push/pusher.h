/* Sends a folder's profiles to Pyroscope, the oldest first, and waits out the server's failures. */
#pragma once

#include "base/notes.h"
#include "exporter/push/progress.h"
#include "exporter/push/queue.h"
#include "exporter/push/settings.h"

struct pusher_options {
	const struct push_settings *settings;
	struct queue_options queue;
	/* It goes on with new files until it is stopped, and never gives up. */
	bool follows;
	/* Or else it gives up rather than wait for longer than this with no profile settled. */
	uint64_t patience_ns;
	/* Once this can be read, it stops within PUSHER_STOP_NS. */
	int stop_fd;
	/* It uses some of that time for the files that have just been finished. */
	bool drains;
	struct push_progress *progress;
	/* Only its listeners are used: to keep every message would be a leak. */
	const struct notes *notes;
};

#define PUSHER_STOP_NS (5 * NS_PER_SECOND)

/* Fails as pusher_run() would for these settings, but connects to nothing. */
MUST_CHECK struct sonde_error *pusher_check(const struct push_settings *settings);

/* Files that still wait in the end, and profiles that were refused, are no error. */
MUST_CHECK struct sonde_error *pusher_run(const struct pusher_options *options);
