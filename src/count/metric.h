/* Figures derived from counts: CPUs used, instructions per cycle, miss rates, rates per second. */
#pragma once

#include "count/table.h"

struct metric {
	/* For programs, such as "ipc". Null if the row has no figure. */
	const char *name;
	double value;
	/* As perf words it, and the decimals that it prints. */
	const char *unit;
	int decimals;
	bool is_percentage;
};

/* Uses only rows of the same CPU, thread, cgroup and core type. @row is one of @table's. */
struct metric metric_of_row(const struct count_table *table, const struct count_row *row);

/* PERF_COUNT_SW_CPU_CLOCK or _TASK_CLOCK, which count nanoseconds. */
bool count_row_is_clock(const struct count_row *row);
