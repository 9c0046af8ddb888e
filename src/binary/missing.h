/*
 * Warnings about binaries whose files cannot be had. A recording from another machine lacks
 * hundreds, so an analysis holds their warnings back until it knows which few of them matter.
 */
#pragma once

#include "binary/binary.h"

/* From here on, what is missing costs no warning of its own. No other thread may use the set. */
void missing_hold(struct binary_set *set);

/* Adds to the entry of @binary, which may be null, in a table of samples by binary_index(). */
MUST_CHECK struct sonde_error *missing_count(u64_vec *samples, const struct binary *binary,
					     uint64_t count);

/* Ends any hold: warns in full of the few that have most @samples, and sums up the rest. */
MUST_CHECK struct sonde_error *missing_report(struct binary_set *set, const u64_vec *samples);
