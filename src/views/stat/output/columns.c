/*
 * The columns of `perf stat -x`, for scripts that were written against it:
 *
 *	[time] [CPU or thread] value unit event [cgroup] [spread] running_ns percent metric unit
 */
#include <inttypes.h>

#include "base/buffer.h"
#include "count/scale.h"
#include "format/csv.h"
#include "views/stat/output/row.h"
#include "views/stat/output/writers.h"

static void write_event(struct csv *csv, const struct count_row *row)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };

	if (row->key.pmu && !strchr(row->label.event, '/'))
		buffer_printf(&name, "%s/%s/", row->key.pmu, row->label.event);
	csv_text(csv, name.bytes.count ? buffer_string(&name) : row->label.event);
}

static void write_metric(struct csv *csv, struct metric metric)
{
	if (metric.name)
		csv_printf(csv, "%.*f", metric.decimals, metric.value);
	else
		csv_text(csv, "");
	csv_text(csv, metric.unit ?: "");
}

static void write_table(struct stat_output *output, const struct count_table *table,
			const uint64_t *time_ns)
{
	struct csv csv = { .stream = output->stream, .separator = output->separator };
	char text[STAT_FIELD_BYTES];

	vec_for_each (row, &table->rows) {
		if (time_ns)
			csv_printf(&csv, "%6" PRIu64 ".%09" PRIu64, *time_ns / NS_PER_SECOND,
				   *time_ns % NS_PER_SECOND);
		if (output->split & SPLIT_CPU)
			csv_printf(&csv, "CPU%d", row->key.cpu);
		if (output->split & SPLIT_THREAD)
			csv_text(&csv, stat_row_thread(row, text));

		const char *unit = stat_row_quantity(row, text);
		csv_printf(&csv, "%s", text);
		csv_text(&csv, unit);
		write_event(&csv, row);
		if (output->split & SPLIT_CGROUP)
			csv_text(&csv, row->key.cgroup);
		if (output->repeated)
			csv_printf(&csv, "%.2f%%", spread_error_percent(spread_of_row(row)));
		csv_printf(&csv, "%" PRIu64, row->count.running_ns);
		csv_printf(&csv, "%.2f", 100 * count_running_share(&row->count));
		write_metric(&csv, stat_metric_shorten(metric_of_row(table, row)));
		csv_end_row(&csv);
	}
}

const struct stat_format stat_columns_format = { write_table };
