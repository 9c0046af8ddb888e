/* What one name means on one machine. */
#pragma once

#include "event/syntax.h"
#include "event/vendor/tables.h"

/*
 * Fills the empty @events: with a sibling for each core type or instance of a PMU, and with a
 * request, counted from 0, for each tracepoint or probe that a wildcard matches. Modifiers are not
 * applied, the name is null unless it differs from the text, and strings are borrowed from @table
 * and
 * @syntax. NOT_FOUND means that the name is unknown.
 */
MUST_CHECK struct sonde_error *event_resolve(struct pmu_table *table, struct vendor_tables *vendor,
					     const struct event_syntax *syntax, event_vec *events);
