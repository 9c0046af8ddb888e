/* What a counter says, before and after scaling. */
#ifndef SONDE_READING_H
#define SONDE_READING_H

#include <stdint.h>

/*
 * As the kernel gives it. When there are more events than hardware counters, the events take turns,
 * and @count then covers only @running_ns out of @enabled_ns.
 */
struct sonde_reading {
	uint64_t count, enabled_ns, running_ns;
};

/* A sum of intervals, each scaled by its own times. */
struct sonde_count {
	/* The estimate for all of @enabled_ns. It says nothing while @running_ns is 0. */
	uint64_t value;
	uint64_t raw;
	uint64_t enabled_ns;
	uint64_t running_ns;
	/* The part of @enabled_ns that @value leaves out, for want of anything to estimate from. */
	uint64_t unestimated_ns;
};

enum sonde_count_status {
	SONDE_COUNTED,
	/* It never got a counter, or what it measures never ran. */
	SONDE_NOT_COUNTED,
	SONDE_NOT_SUPPORTED
};

enum sonde_read_path {
	SONDE_READ_SHARED,
	SONDE_READ_REGISTER,
	SONDE_READ_SYSCALL
};

#endif
