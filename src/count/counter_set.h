/* The kernel's counters for a list of events over a scope, on this machine. */
#pragma once

#include <sonde/reading.h>

#include "base/notes.h"
#include "count/layout.h"

struct counter_set;

/* All that this points to must outlive the set. */
struct counter_set_options {
	struct event_list *events;
	const struct scope *scope;
	const struct machine *machine;
	/*
	 * What a zeroed scope stands for: a process held before exec, or 0 for the calling thread.
	 */
	pid_t workload_pid;
	/* Also count the threads and processes that the measured ones start. */
	bool inherit;
	struct notes *notes;
};

/* A held process is counted from its exec on. All else waits for counter_set_enable(). */
MUST_CHECK struct sonde_error *counter_set_open(const struct counter_set_options *options,
						struct counter_set **set);

void counter_set_free(struct counter_set *set);
DEFINE_CLEANUP(struct counter_set, counter_set_free)

const struct count_layout *counter_set_layout(const struct counter_set *set);

/* -1 if the event is not open at that place. */
int counter_set_fd(const struct counter_set *set, size_t event_index, size_t place_index);

MUST_CHECK struct sonde_error *counter_set_enable(struct counter_set *set);
MUST_CHECK struct sonde_error *counter_set_disable(struct counter_set *set);

/*
 * For a set whose scope has an app: also counts the processes of @scope. They share the layout's
 * last place, whose thread is 0, and for which there is no counter_set_fd().
 */
MUST_CHECK struct sonde_error *counter_set_add_latecomers(struct counter_set *set,
							  const struct scope *scope);

/* Yields the totals so far, as the layout orders them. They belong to the set. */
MUST_CHECK struct sonde_error *counter_set_read(struct counter_set *set,
						const struct sonde_reading **readings);

/* While the set is enabled: warns of CPUs that have come or gone since it was opened. */
MUST_CHECK struct sonde_error *counter_set_check_cpus(const struct counter_set *set);

/*
 * Reads one of the set's descriptors. @reading is left alone if the kernel has evicted the event.
 */
MUST_CHECK struct sonde_error *counter_read(int fd, struct sonde_reading *reading, bool *evicted);

/*
 * Opens again each cgroup that has been removed and made anew under its name. The readings go on
 * from where they were.
 */
MUST_CHECK struct sonde_error *counter_set_follow_cgroups(struct counter_set *set);

/* Adds to an inotify descriptor the folders in which such a cgroup, or a parent, would appear. */
MUST_CHECK struct sonde_error *counter_set_watch_cgroups(const struct counter_set *set,
							 int inotify_fd);
