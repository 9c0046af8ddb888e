/*
 * Counting events in a region of one's own code.
 *
 *	sonde_counters_open("cycles,instructions", NULL, &counters);
 *	sonde_counters_start(counters);
 *	work();
 *	sonde_counters_stop(counters);
 *	if (sonde_counters_get(counters, 0, &cycles) == SONDE_COUNTED)
 *		use(cycles.value);
 *	sonde_counters_close(counters);
 *
 * The counters follow the thread that opened them. One thread at a time may use a handle.
 */
#ifndef SONDE_COUNTERS_H
#define SONDE_COUNTERS_H

#include <sonde/error.h>
#include <sonde/reading.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sonde_counters;

/* Zero is the default for every field but @size. Later versions add fields at the end. */
struct sonde_counters_options {
	/* sizeof(struct sonde_counters_options) */
	size_t size;
	/* Not 0: also count the threads and processes that are started after opening. */
	uint32_t inherit;
	/* Not 0: never read the hardware's registers directly. */
	uint32_t syscall_only;
};

/*
 * @events is in the syntax of `sonde stat -e`. One that the machine lacks is no error; it reads as
 * SONDE_NOT_SUPPORTED. Null @options mean the defaults.
 */
SONDE_API struct sonde_error *sonde_counters_open(const char *events,
						  const struct sonde_counters_options *options,
						  struct sonde_counters **counters);

/* Accepts null. */
SONDE_API void sonde_counters_close(struct sonde_counters *counters);

/* Each region from a start to a stop is scaled for multiplexing and added to the counts. */
SONDE_API struct sonde_error *sonde_counters_start(struct sonde_counters *counters);
SONDE_API struct sonde_error *sonde_counters_stop(struct sonde_counters *counters);

/* Forgets the regions that have been stopped. */
SONDE_API void sonde_counters_reset(struct sonde_counters *counters);

/* The number of events. They are indexed in the order given. */
SONDE_API size_t sonde_counters_size(const struct sonde_counters *counters);

/* Gains ":u" if the kernel allows only user space to be counted. Null past the last event. */
SONDE_API const char *sonde_counters_name(const struct sonde_counters *counters, size_t index);

/* @count->value means something only with SONDE_COUNTED. Past the last event, none is supported. */
SONDE_API enum sonde_count_status sonde_counters_get(const struct sonde_counters *counters,
						     size_t index, struct sonde_count *count);

/* SONDE_READ_REGISTER if the latest start or stop made no system call, else SONDE_READ_SYSCALL. */
SONDE_API enum sonde_read_path sonde_counters_path(const struct sonde_counters *counters);

#ifdef __cplusplus
}
#endif

#endif
