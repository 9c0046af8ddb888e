/*
 * A thread's own counters, read in a few dozen instructions.
 *
 *	sonde_thread_open("cycles,instructions", NULL, &reader);
 *	sonde_thread_read(reader, before, NULL);
 *	work();
 *	sonde_thread_read(reader, after, NULL);
 *	sonde_thread_close(reader);
 *
 * If a `sonde share` leader has the events, all readers use its hardware counters. Otherwise the
 * reader opens its own. Only the thread that opened a reader may read it; for any other, and in a
 * child after fork(), reading is an error. Any thread may close it.
 */
#ifndef SONDE_THREAD_H
#define SONDE_THREAD_H

#include <sonde/error.h>
#include <sonde/reading.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sonde_thread;

/* Zero is the default for every field but @size. Later versions add fields at the end. */
struct sonde_thread_options {
	/* sizeof(struct sonde_thread_options) */
	size_t size;
	/* The leader's --name. */
	const char *leader;
	/* Not 0: use counters of its own even if a leader is running. */
	uint32_t no_leader;
	/* Not 0: never read the hardware's registers directly. */
	uint32_t syscall_only;
};

/*
 * @events are at most 32, in the syntax of `sonde stat -e`. One that the machine lacks is an error,
 * and so is a leader that has no room for another thread. Null @options mean the defaults.
 */
SONDE_API struct sonde_error *sonde_thread_open(const char *events,
						const struct sonde_thread_options *options,
						struct sonde_thread **reader);

/*
 * Fills one of @readings for each event, in the order given, and @cpu_time_ns unless that is null.
 * Values are unscaled, start at zero on opening and never fall. Time in which an event was not
 * counted, for want of a counter or of a leader, adds to its enabled time and not its running time.
 */
SONDE_API struct sonde_error *sonde_thread_read(struct sonde_thread *reader,
						struct sonde_reading *readings,
						uint64_t *cpu_time_ns);

/*
 * How reads are made at present. A read can change it, as when it finds that the leader has gone.
 */
SONDE_API enum sonde_read_path sonde_thread_path(const struct sonde_thread *reader);

/* Why the path is not SONDE_READ_SHARED, or "" if it is. Valid until the next read. */
SONDE_API const char *sonde_thread_path_reason(const struct sonde_thread *reader);

/* Accepts null. */
SONDE_API void sonde_thread_close(struct sonde_thread *reader);

#ifdef __cplusplus
}
#endif

#endif
