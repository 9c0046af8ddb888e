/*
 * The one place where multiplexed counts become estimates. Each interval of each counter is scaled
 * by its own times and then added, so a total never falls. Sums stop at UINT64_MAX.
 */
#pragma once

#include <sonde/reading.h>

#include "base/macros.h"

/* @value * @numerator / @denominator, rounded down, with no overflow on the way. */
uint64_t scale_ratio(uint64_t value, uint64_t numerator, uint64_t denominator);

/* What happened between @last and @now, which then becomes @last. No field of @last goes back. */
struct sonde_reading reading_advance(struct sonde_reading *last, struct sonde_reading now);

void reading_add(struct sonde_reading *sum, struct sonde_reading more);

/* An interval with no running time gives no value, and is not made up for later by a spike. */
struct sonde_count scale_interval(struct sonde_reading interval);

/* For a counter whose idle time may have been spent where it does not apply. */
struct sonde_count scale_none(struct sonde_reading interval);

/*
 * @intervals are those of one event on one thread, one for each of the machine's core types. The
 * kernel keeps them all enabled wherever the thread runs. This shares the enabled time out among
 * them, so that only time in which none of them ran is left to be scaled for.
 */
void scale_share_core_types(struct sonde_reading *intervals, size_t count);

void count_add(struct sonde_count *sum, struct sonde_count more);

/* Between 0 and 1, and 1 if the counter was never enabled. */
double count_running_share(const struct sonde_count *count);
