/* Numbers for people to read. Machine formats write theirs plainly. */
#pragma once

#include "base/macros.h"

/* Returned by value, so that `amount_count(n).text` can be an argument. */
struct amount {
	char text[32];
};

/* "1,234,567" */
struct amount amount_count(uint64_t count);

/* "12.34 s", "5.60 ms" */
struct amount amount_duration(uint64_t duration_ns);

/* A sum of periods, which for a clock is a duration. */
static inline struct amount amount_period(uint64_t period, bool is_clock)
{
	return is_clock ? amount_duration(period) : amount_count(period);
}
