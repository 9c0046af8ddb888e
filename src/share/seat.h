/* A thread's view of its own totals in a leader's memory, and all that the fast path leaves out. */
#pragma once

#include "share/live.h"

struct seat;

struct thread_sample {
	struct sonde_reading readings[SHARE_EVENT_LIMIT];
	uint64_t cpu_time_ns;
};

/*
 * Seats the calling thread with leader @name, which must have all of @events. @live, whose count is
 * set, is the seat's to fill until it is released. Readings go on from @live's last ones.
 */
MUST_CHECK struct sonde_error *seat_take(const char *name, const struct event_list *events,
					 bool syscall_only, struct live *live, struct seat **seat);

void seat_release(struct seat *seat);
DEFINE_CLEANUP(struct seat, seat_release)

/* Why each read takes a system call, or null if it does not. */
const char *seat_obstacle(const struct seat *seat);

/* Reads, and renews the fast path. After an error the seat is of no more use. */
MUST_CHECK struct sonde_error *seat_read(struct seat *seat, struct thread_sample *sample);

/*
 * After such an error: the totals that were last credited, and the thread's own CPU clock at that
 * moment. False if they cannot be had.
 */
bool seat_read_final(const struct seat *seat, struct thread_sample *sample,
		     uint64_t *thread_clock_ns);
