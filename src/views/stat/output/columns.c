/*
 * The columns of `perf stat -x`, for scripts that were written against it:
 *
 *	[time] [place] [CPUs] value unit event [cgroup] [spread] running_ns percent metric unit
 */
#include <inttypes.h>

#include "base/buffer.h"
#include "count/scale.h"
#include "format/csv.h"
#include "views/stat/output/row.h"
#include "views/stat/output/writers.h"

static void write_metric(struct csv *csv, struct metric metric)
{
	if (metric.name)
		csv_printf(csv, "%.*f", metric.decimals, metric.value);
	else
		csv_text(csv, "");
	csv_text(csv, metric.unit ?: "");
}

static void write_place(struct csv *csv, const struct stat_output *output, const uint64_t *time_ns,
			const struct count_row *row)
{
	const struct cpu_group *group = cpu_groups_find(output->cpu_groups, row->key.cpu);
	char text[STAT_FIELD_BYTES];

	if (time_ns)
		csv_printf(csv, "%6" PRIu64 ".%09" PRIu64, *time_ns / NS_PER_SECOND,
			   *time_ns % NS_PER_SECOND);
	else if (output->intervals)
		csv_text(csv, "summary");
	if (output->split & (SPLIT_CPU | SPLIT_THREAD))
		csv_text(csv, stat_row_place(row, output->cpu_groups, text));
	if (group)
		csv_printf(csv, "%u", group->cpu_count);
}

static void write_cgroup_and_spread(struct csv *csv, const struct stat_output *output,
				    const struct count_row *row, struct spread spread)
{
	if (output->split & SPLIT_CGROUP)
		csv_text(csv, row->key.cgroup);
	if (output->repeated)
		csv_printf(csv, "%.2f%%", spread_error_percent(spread));
}

static void write_count(struct csv *csv, const struct stat_output *output,
			const struct count_table *table, const struct count_row *row)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	char text[STAT_FIELD_BYTES];
	const char *unit = stat_row_quantity(row, text);

	csv_printf(csv, "%s", text);
	csv_text(csv, unit);
	csv_text(csv, stat_row_event(row, &name));
	write_cgroup_and_spread(csv, output, row, spread_of_row(row));
	csv_printf(csv, "%" PRIu64, row->count.running_ns);
	csv_printf(csv, "%.2f", 100 * count_running_share(&row->count));
	write_metric(csv, stat_metric_shorten(metric_of_row(table, row)));
}

/* As in perf, a metric's row has no event, and its name follows its unit. */
static void write_result(struct csv *csv, const struct stat_output *output,
			 const struct metric_result *result)
{
	CLEANUP(buffer_free) struct buffer label = { 0 };
	char text[STAT_FIELD_BYTES];

	for (int i = 0; i < 3; i++)
		csv_text(csv, "");
	write_cgroup_and_spread(csv, output, result->place, result->spread);
	csv_text(csv, "");
	csv_printf(csv, "%.2f", 100 * result->value.running_share);
	csv_printf(csv, "%s", stat_result_quantity(result, text));
	csv_text(csv, stat_result_label(result, &label));
}

static struct sonde_error *write_table(struct stat_output *output, const struct count_table *table,
				       const uint64_t *time_ns)
{
	struct csv csv = { .stream = output->stream, .separator = output->separator };
	CLEANUP(vec_free) metric_result_vec results = { 0 };

	TRY(stat_output_metrics(output, table, &results));
	vec_for_each (row, &table->rows) {
		write_place(&csv, output, time_ns, row);
		write_count(&csv, output, table, row);
		csv_end_row(&csv);
	}
	vec_for_each (result, &results) {
		write_place(&csv, output, time_ns, result->place);
		write_result(&csv, output, result);
		csv_end_row(&csv);
	}
	return NULL;
}

static struct sonde_error *write_summary(struct stat_output *output,
					 const struct count_summary *summary)
{
	return output->intervals && !output->sums_up ? NULL
						     : write_table(output, &summary->table, NULL);
}

const struct stat_format stat_columns_format = { write_table, write_summary };
