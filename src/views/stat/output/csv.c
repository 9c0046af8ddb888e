/*
 * `sonde stat` as CSV with a header. After intervals there are no totals, so columns can be summed.
 */
#include <inttypes.h>

#include "format/csv.h"
#include "views/stat/output/row.h"
#include "views/stat/output/writers.h"

/* A metric is for one core type, whether or not the events are split. */
static bool has_pmu_column(const struct stat_output *output)
{
	return (output->split & SPLIT_CORE_TYPE) ||
	       (output->metrics && metric_set_is_hybrid(output->metrics));
}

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
		{ output->cpu_groups ? output->cpu_groups->kind : NULL, output->cpu_groups },
		{ "pmu", has_pmu_column(output) },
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

static void write_key(struct csv *csv, const struct stat_output *output, const uint64_t *time_ns,
		      const struct count_row *row, const char *pmu)
{
	unsigned int split = output->split;
	char text[STAT_FIELD_BYTES];

	if (time_ns)
		csv_printf(csv, "%" PRIu64, *time_ns);
	if (split & SPLIT_CGROUP)
		csv_text(csv, row->key.cgroup);
	if (split & SPLIT_THREAD) {
		csv_printf(csv, "%d", row->key.tid);
		csv_text(csv, row->label.thread_name ?: "");
	}
	if (split & SPLIT_CPU)
		csv_printf(csv, "%d", row->key.cpu);
	if (output->cpu_groups)
		csv_text(csv, stat_row_place(row, output->cpu_groups, text));
	if (has_pmu_column(output))
		csv_text(csv, pmu ?: "");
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

/* In the columns of a count, of which it leaves empty those that only an event has. */
static void write_result(struct csv *csv, const struct count_table *table,
			 const struct metric_result *result)
{
	const struct vendor_metric *definition = &result->chosen.metric->definition;

	csv_text(csv, "");
	csv_text(csv, metric_status_names[result->value.status]);
	for (int i = 0; i < 4; i++)
		csv_text(csv, "");
	csv_printf(csv, "%" PRIu64, table->elapsed_ns);
	csv_text(csv, "");
	csv_text(csv, definition->unit);
	csv_text(csv, definition->name);
	write_figure(csv, result->value.status == METRIC_COUNTED, result->value.value);
}

static void end_row(struct csv *csv, const struct stat_output *output, struct spread spread)
{
	if (output->repeated) {
		csv_printf(csv, "%zu", spread.count);
		write_figure(csv, spread.count > 1, spread_deviation(spread));
	}
	csv_end_row(csv);
}

static struct sonde_error *write_table(struct stat_output *output, const struct count_table *table,
				       const uint64_t *time_ns)
{
	struct csv csv = { .stream = output->stream, .separator = output->separator };
	CLEANUP(vec_free) metric_result_vec results = { 0 };

	TRY(stat_output_metrics(output, table, &results));
	if (!output->intervals)
		write_header(output, time_ns);
	vec_for_each (row, &table->rows) {
		write_key(&csv, output, time_ns, row, row->key.pmu);
		write_count(&csv, table, row);
		end_row(&csv, output, spread_of_row(row));
	}
	vec_for_each (result, &results) {
		write_key(&csv, output, time_ns, result->place,
			  core_type_label(result->chosen.metric->core));
		write_result(&csv, table, result);
		end_row(&csv, output, result->spread);
	}
	return NULL;
}

const struct stat_format stat_csv_format = { write_table };
