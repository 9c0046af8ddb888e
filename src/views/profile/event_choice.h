/* Which of a profile's events a command shows. */
#pragma once

#include "views/profile/profile.h"

/*
 * Yields the events called @name, with or without their modifiers; for a null @name, all that are
 * worth showing.
 */
MUST_CHECK struct sonde_error *event_choose(const struct profile *profile, const char *name,
					    u32_vec *events);

/* Keeps the first of @events that has samples, and says so if others do too. */
void event_keep_one(const struct profile *profile, u32_vec *events, struct notes *notes);
