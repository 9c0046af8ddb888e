/* Which of a profile's events a command shows. */
#pragma once

#include "analysis/profile.h"

/*
 * Yields the events called @name, with or without their modifiers; for a null @name, all that are
 * worth showing. With @only_one it keeps the first that has samples, and says so if others do too.
 */
MUST_CHECK struct sonde_error *event_choose(const struct profile *profile, const char *name,
					    bool only_one, u32_vec *events);
