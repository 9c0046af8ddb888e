/*
 * Notices the processes that an Android app gains while it is measured. The zygote starts them, so
 * they inherit no events from the app.
 */
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/notes.h"
#include "os/machine.h"

#define APP_LOOK_NS (20 * NS_PER_MS)

struct watched_process {
	bool is_measured;
	/* When it was first seen, and when its name is to be read again. */
	uint64_t seen_ns, due_ns;
};

DEFINE_MAP(watched_map, uint64_t, struct watched_process, hash_u64, equal_u64)

/* A zeroed one watches nothing. */
struct app_watch {
	const struct machine *machine;
	const char *package;
	struct watched_map processes;
	bool has_measured_any;
	uint64_t due_ns;
};

/* @machine is this one. With a null @package, there is nothing to watch. */
MUST_CHECK struct sonde_error *app_watch_begin(struct app_watch *watch,
					       const struct machine *machine, const char *package,
					       const int_vec *measured_pids);
void app_watch_free(struct app_watch *watch);

/* Appends each newcomer once. It looks at most every APP_LOOK_NS, however often it is called. */
MUST_CHECK struct sonde_error *app_watch_look(struct app_watch *watch, int_vec *pids);

/* Tells the user what has become of some. @failure, which it consumes, is null if they joined. */
void app_watch_tell(const struct app_watch *watch, struct sonde_error *failure,
		    struct notes *notes);
