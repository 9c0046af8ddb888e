/* Counters on the calling thread, each read from its register where that is possible. */
#pragma once

#include <sonde/reading.h>

#include "count/layout.h"

struct self_counters;

struct self_options {
	/* Also count the threads and processes that are started later. Needs system calls. */
	bool inherit;
	bool syscall_only;
};

/* Counting starts at once. Events that the machine lacks are marked in the layout, and read 0. */
MUST_CHECK struct sonde_error *self_counters_open(const char *events, struct self_options options,
						  struct self_counters **counters);

void self_counters_free(struct self_counters *counters);
DEFINE_CLEANUP(struct self_counters, self_counters_free)

/* It has one place. */
const struct count_layout *self_counters_layout(const struct self_counters *counters);

/*
 * Fills a reading for each event of the layout. Another thread, or a child after fork, gets the
 * opening thread's counts too, by system calls.
 */
MUST_CHECK struct sonde_error *self_counters_read(struct self_counters *counters,
						  struct sonde_reading *readings);

/* SONDE_READ_REGISTER if the latest read made no system call. */
enum sonde_read_path self_counters_path(const struct self_counters *counters);

/* Whether user space could read @event from a hardware counter, if the kernel allows that. */
bool event_has_register(const struct event *event);
