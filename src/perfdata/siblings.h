/*
 * On a CPU with several core types, one event is recorded as a sibling for each. Both perf and
 * sonde name them as in cpu_core/cycles/ and cpu_atom/cycles/. Version 1 gave them the same name.
 */
#pragma once

#include "perfdata/meta.h"

/* Whether @pmu starts as the name of one core type's PMU does. */
bool pmu_names_core_type(const char *pmu);

/* Sets each event's core type and first sibling, and gives siblings their common name. */
MUST_CHECK struct sonde_error *meta_join_siblings(struct meta *meta);
