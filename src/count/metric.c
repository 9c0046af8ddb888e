#include "count/metric.h"

#include <linux/perf_event.h>

struct event_code {
	uint32_t type;
	uint64_t config;
};

#define HARDWARE(name)                                   \
	{                                                \
		PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name \
	}
#define CACHE_READ(cache, result)                                                     \
	{                                                                             \
		PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache |                     \
					    PERF_COUNT_HW_CACHE_OP_READ << 8 |        \
					    PERF_COUNT_HW_CACHE_RESULT_##result << 16 \
	}
#define PERCENTAGE(name, unit)         \
	{                              \
		name, 0, unit, 2, true \
	}
#define MISS_RATE(cache, name, label)                                 \
	{                                                             \
		CACHE_READ(cache, MISS), CACHE_READ(cache, ACCESS),   \
			PERCENTAGE(name, "of all " label " accesses") \
	}

static const struct ratio {
	struct event_code numerator;
	struct event_code denominator;
	struct metric metric;
} ratios[] = {
	{ HARDWARE(INSTRUCTIONS), HARDWARE(CPU_CYCLES), { "ipc", 0, "insn per cycle", 2 } },
	{ HARDWARE(BRANCH_MISSES), HARDWARE(BRANCH_INSTRUCTIONS),
	  PERCENTAGE("branch_miss_percent", "of all branches") },
	{ HARDWARE(CACHE_MISSES), HARDWARE(CACHE_REFERENCES),
	  PERCENTAGE("cache_miss_percent", "of all cache refs") },
	{ HARDWARE(STALLED_CYCLES_FRONTEND), HARDWARE(CPU_CYCLES),
	  PERCENTAGE("frontend_idle_percent", "frontend cycles idle") },
	{ HARDWARE(STALLED_CYCLES_BACKEND), HARDWARE(CPU_CYCLES),
	  PERCENTAGE("backend_idle_percent", "backend cycles idle") },
	MISS_RATE(L1D, "l1d_miss_percent", "L1-dcache"),
	MISS_RATE(L1I, "l1i_miss_percent", "L1-icache"),
	MISS_RATE(LL, "llc_miss_percent", "LL-cache"),
	MISS_RATE(DTLB, "dtlb_miss_percent", "dTLB cache"),
	MISS_RATE(ITLB, "itlb_miss_percent", "iTLB cache"),
};

static bool row_is(const struct count_row *row, struct event_code event)
{
	return row->label.generic_type == event.type && row->label.generic_config == event.config;
}

bool count_row_is_clock(const struct count_row *row)
{
	return row->label.generic_type == PERF_TYPE_SOFTWARE &&
	       (row->label.generic_config == PERF_COUNT_SW_CPU_CLOCK ||
		row->label.generic_config == PERF_COUNT_SW_TASK_CLOCK);
}

/* A count that leaves much of its time out would give a believable but wrong ratio. */
static bool is_whole(const struct count_row *row)
{
	return count_row_status(row) == SONDE_COUNTED &&
	       row->count.unestimated_ns <= row->count.enabled_ns / 100;
}

/* A null @event stands for a clock, which takes no notice of privilege levels. */
static bool can_divide(const struct count_row *row, const struct count_row *by,
		       const struct event_code *event)
{
	if (!is_whole(by) || !by->count.value || strcmp(row->key.pmu ?: "", by->key.pmu ?: "") != 0)
		return false;
	if (!event)
		return count_row_is_clock(by);
	return row_is(by, *event) && by->label.excluded_levels == row->label.excluded_levels;
}

/* Takes the nearest row that will do, so that members of a group find each other. */
static bool divide(const struct count_table *table, const struct count_row *row,
		   const struct event_code *event, double *quotient)
{
	const struct count_row *rows = table->rows.items;
	const struct count_row *nearest = NULL;
	size_t first = PARTITION_POINT(i, table->rows.count,
				       count_key_compare_places(&rows[i].key, &row->key) < 0);

	for (const struct count_row *by = rows + first;
	     by < rows + table->rows.count && count_key_compare_places(&by->key, &row->key) == 0;
	     by++)
		if (can_divide(row, by, event) &&
		    (!nearest || labs(by - row) < labs(nearest - row)))
			nearest = by;
	if (nearest)
		*quotient = (double)row->count.value / (double)nearest->count.value;
	return nearest;
}

static struct metric rate_of(const struct count_row *row, double per_ns)
{
	if (row_is(row, (struct event_code)HARDWARE(CPU_CYCLES)))
		return (struct metric){ "ghz", per_ns, "GHz", 3 };
	return (struct metric){ "per_second", per_ns * NS_PER_SECOND, "/sec", 3 };
}

struct metric metric_of_row(const struct count_table *table, const struct count_row *row)
{
	double quotient;

	if (!is_whole(row) || !table->elapsed_ns)
		return (struct metric){ 0 };
	if (count_row_is_clock(row))
		return (struct metric){ "cpus_utilized",
					(double)row->count.value / (double)table->elapsed_ns,
					"CPUs utilized", 3 };

	for (const struct ratio *ratio = ratios; ratio < ratios + ARRAY_SIZE(ratios); ratio++) {
		struct metric metric = ratio->metric;

		if (row_is(row, ratio->numerator) &&
		    divide(table, row, &ratio->denominator, &quotient)) {
			metric.value = metric.is_percentage ? 100 * quotient : quotient;
			return metric;
		}
	}
	if (!*row->label.unit && divide(table, row, NULL, &quotient))
		return rate_of(row, quotient);
	return (struct metric){ 0 };
}
