/* What the terms between an event's slashes do. */
#pragma once

#include "event/pmu.h"
#include "event/syntax.h"

/* Applies period=, freq=, name= and config=, which any event takes. Others are an error. */
MUST_CHECK struct sonde_error *terms_apply_common(const struct event_syntax *syntax,
						  struct event *event);

/* Makes @event the one that @pmu calls @alias, and then applies the terms of @syntax, if any. */
MUST_CHECK struct sonde_error *terms_apply_alias(struct pmu_table *table, struct pmu *pmu,
						 const char *alias,
						 const struct event_syntax *syntax,
						 struct event *event);

/*
 * Makes @event what the terms in @definition say, and then applies those of @syntax, but for
 * @skipped, which may be null.
 */
MUST_CHECK struct sonde_error *terms_apply_definition(struct pmu_table *table, struct pmu *pmu,
						      const char *definition,
						      const struct event_syntax *syntax,
						      const struct term *skipped,
						      struct event *event);

/* Makes @event the generic one of that @type and @config, on the core PMU @pmu alone. */
MUST_CHECK struct sonde_error *terms_apply_generic(struct pmu_table *table, struct pmu *pmu,
						   uint32_t type, uint64_t config,
						   struct event *event);

/* Makes @event what pmu/TERMS/ says. */
MUST_CHECK struct sonde_error *terms_apply(struct pmu_table *table, struct pmu *pmu,
					   const struct event_syntax *syntax, struct event *event);

/* "r1a8" or "r0x1a8". */
MUST_CHECK bool terms_parse_raw(const char *text, uint64_t *config);
