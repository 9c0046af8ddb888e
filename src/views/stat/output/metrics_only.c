/* As `perf stat --metric-only`: a line for each place and time, and a column for each derived
 * figure. */
#include <inttypes.h>

#include "format/csv.h"
#include "format/pad.h"
#include "views/stat/output/perf_json.h"
#include "views/stat/output/row.h"

enum {
	COLUMN_WIDTH = 20
};

struct cell {
	const struct count_row *place;
	/* Equal headings have equal addresses. */
	const char *heading;
	char text[STAT_FIELD_BYTES];
};

struct sheet {
	VEC(struct cell) cells;
	/* In the order of the columns. */
	struct intern_table headings;
};

static void sheet_free(struct sheet *sheet)
{
	vec_free(&sheet->cells);
	intern_table_free(&sheet->headings);
}

static struct sonde_error *add_cell(struct sheet *sheet, struct cell cell, struct buffer *heading)
{
	TRY(buffer_check(heading));
	TRY(intern_string(&sheet->headings, buffer_string(heading), &cell.heading));
	buffer_clear(heading);
	return vec_push(&sheet->cells, cell);
}

/* An event has its column even while it has no figure, so that intervals keep theirs in line. */
static struct sonde_error *add_event(struct sheet *sheet, const struct count_table *table,
				     const struct count_row *row)
{
	CLEANUP(buffer_free) struct buffer heading = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct metric metric = metric_of_row(table, row);
	struct cell cell = { row };

	if (metric.name)
		snprintf(cell.text, sizeof(cell.text), "%.*f", metric.decimals, metric.value);
	buffer_printf(&heading, "%s", stat_row_event(row, &name));
	if (metric.name)
		buffer_printf(&heading, " %s%s", metric.is_percentage ? "% " : "", metric.unit);
	return add_cell(sheet, cell, &heading);
}

static struct sonde_error *fill(struct sheet *sheet, const struct stat_output *output,
				const struct count_table *table)
{
	CLEANUP(vec_free) metric_result_vec results = { 0 };
	CLEANUP(buffer_free) struct buffer heading = { 0 };

	TRY(stat_output_metrics(output, table, &results));
	vec_for_each (result, &results) {
		struct cell cell = { result->place };

		stat_result_quantity(result, cell.text);
		stat_result_label(result, &heading);
		TRY(add_cell(sheet, cell, &heading));
	}
	if (!output->metrics)
		vec_for_each (row, &table->rows)
			if (row->label.supported)
				TRY(add_event(sheet, table, row));
	return NULL;
}

/* The cells of a place are together. Returns the end of those that start at @first. */
static const struct cell *end_of_place(const struct sheet *sheet, const struct cell *first)
{
	const struct cell *end = first;

	while (end <= vec_last(&sheet->cells) &&
	       !count_key_compare_places(&end->place->key, &first->place->key))
		end++;
	return end;
}

static void write_field(struct csv *csv, const char *heading, const char *text)
{
	size_t width = MAX(text_width(heading), (size_t)COLUMN_WIDTH);

	if (csv->separator) {
		csv_text(csv, text);
		return;
	}
	fputs("  ", csv->stream);
	pad_write_right(csv->stream, text, width);
}

/* With a null @first, the headings. */
static void write_line(const struct stat_output *output, const struct sheet *sheet,
		       const uint64_t *time_ns, const struct cell *first)
{
	struct csv csv = { output->stream, output->separator };
	const struct cell *end = first ? end_of_place(sheet, first) : NULL;
	char text[STAT_FIELD_BYTES];

	if (time_ns) {
		snprintf(text, sizeof(text), "%" PRIu64 ".%09" PRIu64, *time_ns / NS_PER_SECOND,
			 *time_ns % NS_PER_SECOND);
		write_field(&csv, "time", first ? text : "time");
	}
	if (output->split & (SPLIT_CPU | SPLIT_THREAD))
		write_field(&csv, "place",
			    first ? stat_row_place(first->place, output->cpu_groups, text)
				  : "place");
	if (output->split & SPLIT_CGROUP)
		write_field(&csv, "cgroup", first ? first->place->key.cgroup : "cgroup");
	vec_for_each (heading, &sheet->headings.strings) {
		const char *value = first ? "" : *heading;

		for (const struct cell *cell = first; cell != end; cell++)
			if (cell->heading == *heading)
				value = cell->text;
		write_field(&csv, *heading, value);
	}
	csv_end_row(&csv);
}

static struct sonde_error *write_text(struct stat_output *output, const struct count_table *table,
				      const uint64_t *time_ns)
{
	CLEANUP(sheet_free) struct sheet sheet = { 0 };

	TRY(fill(&sheet, output, table));
	if (!output->intervals)
		write_line(output, &sheet, time_ns, NULL);
	for (size_t i = 0; i < sheet.cells.count;
	     i = end_of_place(&sheet, &sheet.cells.items[i]) - sheet.cells.items)
		write_line(output, &sheet, time_ns, &sheet.cells.items[i]);
	return NULL;
}

static struct sonde_error *write_json(struct stat_output *output, const struct count_table *table,
				      const uint64_t *time_ns)
{
	CLEANUP(sheet_free) struct sheet sheet = { 0 };

	TRY(fill(&sheet, output, table));
	for (size_t i = 0; i < sheet.cells.count;) {
		const struct cell *cell = &sheet.cells.items[i], *end = end_of_place(&sheet, cell);
		struct perf_json line = perf_json_begin(output, time_ns, cell->place);

		if (cell->place->key.cgroup)
			perf_json_string(&line, "cgroup", cell->place->key.cgroup);
		for (; cell != end; cell++, i++)
			perf_json_string(&line, cell->heading, cell->text);
		perf_json_end(&line);
	}
	return NULL;
}

const struct stat_format stat_metrics_format = { write_text };
const struct stat_format stat_metrics_json_format = { write_json };
