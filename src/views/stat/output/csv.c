/*
 * `sonde stat` as CSV with a header. After intervals there are no totals, so columns can be summed.
 */
#include <inttypes.h>

#include "format/csv.h"
#include "views/stat/output/row.h"
#include "views/stat/output/writers.h"

static void write_header(const struct stat_output *output, bool timed)
{
	const struct {
		const char *name;
		bool present;
	} columns[] = {
		{ "time_ns", timed },
		{ "cgroup", output->split & SPLIT_CGROUP },
		{ "tid", output->split & SPLIT_THREAD },
		{ "comm", output->split & SPLIT_THREAD },
		{ "cpu", output->split & SPLIT_CPU },
		{ "pmu", output->split & SPLIT_CORE_TYPE },
		{ "event", true },
		{ "status", true },
		{ "value", true },
		{ "raw", true },
		{ "enabled_ns", true },
		{ "running_ns", true },
		{ "elapsed_ns", true },
		{ "scale", true },
		{ "unit", true },
		{ "metric", true },
		{ "metric_value", true },
		{ "runs", output->repeated },
		{ "stddev", output->repeated },
	};
	struct csv csv = { .stream = output->stream, .separator = output->separator };

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		if (columns[i].present)
			csv_text(&csv, columns[i].name);
	csv_end_row(&csv);
}

static void write_key(struct csv *csv, const struct count_row *row, unsigned int split)
{
	if (split & SPLIT_CGROUP)
		csv_text(csv, row->key.cgroup);
	if (split & SPLIT_THREAD) {
		csv_printf(csv, "%d", row->key.tid);
		csv_text(csv, row->label.thread_name ?: "");
	}
	if (split & SPLIT_CPU)
		csv_printf(csv, "%d", row->key.cpu);
	if (split & SPLIT_CORE_TYPE)
		csv_text(csv, row->key.pmu ?: "");
}

static void write_figure(struct csv *csv, bool known, double value)
{
	if (known)
		csv_printf(csv, "%.15g", value);
	else
		csv_text(csv, "");
}

static void write_count(struct csv *csv, const struct count_table *table,
			const struct count_row *row)
{
	struct metric metric = metric_of_row(table, row);
	double scale;
	const char *unit = stat_row_unit(row, &scale);

	csv_text(csv, row->label.event);
	csv_text(csv, stat_row_status(row));
	if (count_row_status(row) == SONDE_COUNTED)
		csv_printf(csv, "%" PRIu64, row->count.value);
	else
		csv_text(csv, "");
	csv_printf(csv, "%" PRIu64, row->count.raw);
	csv_printf(csv, "%" PRIu64, row->count.enabled_ns);
	csv_printf(csv, "%" PRIu64, row->count.running_ns);
	csv_printf(csv, "%" PRIu64, table->elapsed_ns);
	write_figure(csv, true, scale);
	csv_text(csv, unit);
	csv_text(csv, metric.name ?: "");
	write_figure(csv, metric.name, metric.value);
}

static void write_table(struct stat_output *output, const struct count_table *table,
			const uint64_t *time_ns)
{
	struct csv csv = { .stream = output->stream, .separator = output->separator };

	if (!output->intervals)
		write_header(output, time_ns);
	vec_for_each (row, &table->rows) {
		struct spread spread = spread_of_row(row);

		if (time_ns)
			csv_printf(&csv, "%" PRIu64, *time_ns);
		write_key(&csv, row, output->split);
		write_count(&csv, table, row);
		if (output->repeated) {
			csv_printf(&csv, "%zu", spread.count);
			write_figure(&csv, spread.count > 1, spread_deviation(spread));
		}
		csv_end_row(&csv);
	}
}

const struct stat_format stat_csv_format = { write_table };
