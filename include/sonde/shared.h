/*
 * Counting a process, a cgroup or the whole system on the counters of a `sonde share` leader.
 *
 *	struct sonde_shared_options options = { .size = sizeof(options), .cgroup = "/jobs/a" };
 *
 *	sonde_shared_open("cycles,instructions", &options, &counters);
 *	sonde_shared_read(counters, readings);
 *	sonde_shared_close(counters);
 *
 * Where no leader can serve, the kernel's own counters do. One thread at a time may use a handle,
 * and a child after fork() may not.
 */
#ifndef SONDE_SHARED_H
#define SONDE_SHARED_H

#include <sonde/error.h>
#include <sonde/reading.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sonde_shared;

/* Zero is the default for every field but @size. Later versions add fields at the end. */
struct sonde_shared_options {
	/* sizeof(struct sonde_shared_options) */
	size_t size;
	/* The leader's --name. */
	const char *leader;
	/* Count this cgroup and all below it. The path is as for `sonde stat -G`. */
	const char *cgroup;
	/* Or count this process, with the threads and processes that it starts from now on. */
	int64_t pid;
};

/* @events is in the syntax of `sonde stat -e`. Null @options mean the whole system. */
SONDE_API struct sonde_error *sonde_shared_open(const char *events,
						const struct sonde_shared_options *options,
						struct sonde_shared **counters);

/*
 * Fills one of @readings for each event, in the order given. Values are unscaled, start at zero on
 * opening and never fall. It interrupts each CPU once.
 */
SONDE_API struct sonde_error *sonde_shared_read(struct sonde_shared *counters,
						struct sonde_reading *readings);

/*
 * A line for each reason why the counters are not shared or the counts are too low, as when the
 * leader has ended; "" if there is none. Valid until the next read.
 */
SONDE_API const char *sonde_shared_warnings(const struct sonde_shared *counters);

/* Accepts null. */
SONDE_API void sonde_shared_close(struct sonde_shared *counters);

#ifdef __cplusplus
}
#endif

#endif
