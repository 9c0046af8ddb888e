#include <inttypes.h>

#include "format/csv.h"
#include "views/report/output/writers.h"

static void write_headings(struct csv *csv, const struct row_options *options)
{
	csv_text(csv, "event");
	for (size_t i = 0; i < options->keys.count; i++)
		csv_text(csv, options->keys.items[i].name);
	csv_printf(csv, "samples,period,percent");
	if (options->children)
		csv_printf(csv, "children_samples,children_period,children_percent");
	if (options->branches)
		csv_text(csv, "mispredicted");
	csv_end_row(csv);
}

static void write_weight(struct csv *csv, const struct rows *rows, struct profile_weight weight)
{
	csv_printf(csv, "%" PRIu64, weight.samples);
	csv_printf(csv, "%" PRIu64, weight.period);
	csv_printf(csv, "%.4f", weight_percent(weight, rows->total, rows->options.weight));
}

static void write_row(struct csv *csv, const char *event, const struct rows *rows,
		      const struct report_row *row)
{
	csv_text(csv, event);
	for (size_t i = 0; i < rows->options.keys.count; i++) {
		const struct sort_key *key = &rows->options.keys.items[i];

		if (sort_key_is_number(key))
			csv_printf(csv, "%" PRId64, row_number(rows, row, key));
		else
			csv_text(csv, row_text(rows, row, key));
	}
	write_weight(csv, rows, row->self);
	if (rows->options.children)
		write_weight(csv, rows, row->children);
	if (rows->options.branches)
		csv_printf(csv, "%" PRIu64, row->mispredicted);
	csv_end_row(csv);
}

struct sonde_error *report_write_csv(FILE *stream, const struct report *report)
{
	struct csv csv = { stream };

	write_headings(&csv, &report->rows);
	vec_for_each (event, &report->events) {
		const char *name = report->profile->events.items[*event].name;
		CLEANUP(rows_free) struct rows rows = { 0 };

		TRY(rows_build(report->profile, *event, &report->rows, &rows));

		size_t count = rows_count_reaching(&rows, report->min_percent);
		for (size_t i = 0; i < count; i++)
			write_row(&csv, name, &rows, &rows.list.items[i]);
	}
	return NULL;
}
