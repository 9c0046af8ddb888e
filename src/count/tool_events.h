/* perf's duration_time, user_time and system_time: events that the tool measures, and not the
 * kernel. */
#pragma once

#include "count/table.h"
#include "workload/child.h"

/* Yields @events, as -e takes them, with a dummy event to hold the place of each of those. */
MUST_CHECK struct sonde_error *tool_events_substitute(const char *events, struct arena *arena,
						      const char **result);

/* Fills in their rows. @command is null unless it is what was measured, and has ended. */
void tool_events_fill(struct count_table *table, const struct child_result *command);
