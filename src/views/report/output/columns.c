/* The tables of `perf report` that sonde's text is not: with -t, --hierarchy or --group. */
#include <inttypes.h>

#include "format/pad.h"
#include "views/report/output/writers.h"

enum {
	FIGURE_COLUMNS = 12,
	KEY_COLUMNS = 48,
	INDENT_COLUMNS = 3
};

/* A row of one or more events. */
struct line {
	const struct rows *rows;
	const struct report_row *row;
	/* In the next level, plus one. */
	uint32_t first_child;
	/* In its own, plus one. */
	uint32_t next_sibling;
};

/* The lines that the first few keys tell apart. Without a hierarchy there is one, with all keys. */
struct level {
	size_t key_count;
	/* For each event. */
	VEC(struct rows) tables;
	VEC(struct line) lines;
	/* The lines' keys, in their order. */
	struct intern_table names;
	/* For each line, one for each event. */
	VEC(struct report_row) weights;
};

struct sheet {
	FILE *stream;
	const struct report *report;
	const uint32_t *events;
	size_t event_count;
	VEC(struct level) levels;
	size_t key_widths[MAX_SORT_KEYS];
	struct buffer text;
};

static void sheet_free(struct sheet *sheet)
{
	vec_for_each (level, &sheet->levels) {
		vec_for_each (rows, &level->tables)
			rows_free(rows);
		vec_free(&level->tables);
		vec_free(&level->lines);
		intern_table_free(&level->names);
		vec_free(&level->weights);
	}
	vec_free(&sheet->levels);
	buffer_free(&sheet->text);
}

static void append_key(struct buffer *text, const struct line *line, size_t index)
{
	const struct sort_key *key = &line->rows->options.keys.items[index];

	if (sort_key_is_number(key))
		buffer_printf(text, "%" PRId64, row_number(line->rows, line->row, key));
	else
		buffer_append_string(text, row_text(line->rows, line->row, key));
}

/* Yields the line of @level that has the keys of @line, or else the next free index. */
static struct sonde_error *find_line(struct sheet *sheet, struct level *level,
				     const struct line *line, uint32_t *index)
{
	buffer_clear(&sheet->text);
	for (size_t i = 0; i < level->key_count; i++) {
		size_t start = sheet->text.bytes.count;

		append_key(&sheet->text, line, i);
		sheet->key_widths[i] =
			MAX(sheet->key_widths[i], text_width(buffer_string(&sheet->text) + start));
		buffer_append(&sheet->text, "", 1);
	}
	TRY(buffer_check(&sheet->text));
	return intern_bytes(&level->names, sheet->text.bytes.items, sheet->text.bytes.count, index);
}

static struct sonde_error *fill_level(struct sheet *sheet, struct level *level)
{
	struct row_options options = sheet->report->rows;

	options.keys.count = level->key_count;
	TRY(vec_resize(&level->tables, sheet->event_count));
	for (size_t event = 0; event < sheet->event_count; event++) {
		struct rows *rows = &level->tables.items[event];

		TRY(rows_build(sheet->report->profile, sheet->events[event], &options, rows));
		vec_for_each (row, &rows->list) {
			struct line line = { rows, row };
			uint32_t index;

			TRY(find_line(sheet, level, &line, &index));
			if (index == level->lines.count)
				TRY(vec_push(&level->lines, line));
			TRY(vec_resize(&level->weights, level->lines.count * sheet->event_count));

			struct report_row *sum =
				&level->weights.items[index * sheet->event_count + event];

			weight_add(&sum->self, row->self);
			weight_add(&sum->system, row->system);
			weight_add(&sum->user, row->user);
			weight_add(&sum->children, row->children);
		}
	}
	return NULL;
}

/* From the last line to the first, so that children stay in their order. */
static struct sonde_error *link_level(struct sheet *sheet, struct level *level)
{
	struct level *above = level - 1;

	for (uint32_t number = level->lines.count; number; number--) {
		struct line *line = &level->lines.items[number - 1];
		uint32_t parent;

		TRY(find_line(sheet, above, line, &parent));
		line->next_sibling = above->lines.items[parent].first_child;
		above->lines.items[parent].first_child = number;
	}
	return NULL;
}

/* As in perf, a separator in a name becomes a dot. A negative @width pads on the right. */
static struct sonde_error *write_cell(struct sheet *sheet, int width, bool is_last)
{
	const char *separator = sheet->report->layout.separator;

	TRY(buffer_check(&sheet->text));
	for (char *found = sheet->text.bytes.items;
	     separator && sheet->text.bytes.count && (found = strstr(found, separator));
	     found += strlen(separator))
		memset(found, '.', strlen(separator));

	const char *text = buffer_string(&sheet->text);

	if (separator)
		text_write(sheet->stream, text);
	else if (width > 0)
		pad_write_right(sheet->stream, text, width);
	else
		pad_write_left(sheet->stream, text, is_last ? 0 : -width);
	fputs(is_last ? "\n" : separator ?: "  ", sheet->stream);
	buffer_clear(&sheet->text);
	return NULL;
}

static void append_figure(struct buffer *text, enum report_figure figure,
			  const struct report_row *weights, const struct rows *rows)
{
	if (figure == REPORT_SAMPLES || figure == REPORT_PERIOD)
		buffer_printf(text, "%" PRIu64,
			      figure == REPORT_SAMPLES ? weights->self.samples
						       : weights->self.period);
	else
		buffer_printf(text, "%.2f%%",
			      weight_percent(figure == REPORT_SELF     ? weights->self
					     : figure == REPORT_SYSTEM ? weights->system
					     : figure == REPORT_USER   ? weights->user
								       : weights->children,
					     rows->total, rows->options.weight));
}

/* With null @weights, their headings. */
static struct sonde_error *write_figures(struct sheet *sheet, const struct level *level,
					 const struct report_row *weights)
{
	const char *const headings[] = {
		"Children", sheet->report->rows.children ? "Self" : "Overhead",
		"Samples",  "Period",
		"sys",      "usr"
	};
	int indent = weights ? 0 : (int)strlen("# ");

	for (size_t bit = 0; bit < ARRAY_SIZE(headings); bit++) {
		for (size_t event = 0;
		     event < sheet->event_count && report_figures(sheet->report) >> bit & 1;
		     event++) {
			if (weights)
				append_figure(&sheet->text, 1 << bit, &weights[event],
					      &level->tables.items[event]);
			else
				buffer_append_string(&sheet->text, headings[bit]);
			TRY(write_cell(sheet, FIGURE_COLUMNS - TAKE(indent), false));
		}
	}
	return NULL;
}

static int key_width(const struct sheet *sheet, size_t index)
{
	return -(int)MIN(sheet->key_widths[index], (size_t)KEY_COLUMNS);
}

static struct sonde_error *write_headings(struct sheet *sheet)
{
	const struct sort_keys *keys = &sheet->report->rows.keys;
	bool is_hierarchy = sheet->report->layout.is_hierarchy;

	for (size_t i = 0; i < sheet->event_count; i++) {
		const struct profile_event *event =
			&sheet->report->profile->events.items[sheet->events[i]];

		fprintf(sheet->stream, "# Samples: %" PRIu64 " of event '", event->total.samples);
		text_write(sheet->stream, event->name);
		fprintf(sheet->stream, "'\n# Event count (approx.): %" PRIu64 "\n",
			event->total.period);
	}
	fputs("#\n# ", sheet->stream);
	TRY(write_figures(sheet, NULL, NULL));
	for (size_t i = 0; i < keys->count; i++) {
		bool is_last = i + 1 == keys->count;

		buffer_printf(&sheet->text, "%s%s", keys->items[i].heading,
			      is_hierarchy && !is_last ? " / " : "");
		if (!is_hierarchy || is_last)
			TRY(write_cell(sheet, key_width(sheet, i), is_last));
	}
	return NULL;
}

static bool is_shown(const struct sheet *sheet, const struct level *level,
		     const struct report_row *weights)
{
	for (size_t event = 0; event < sheet->event_count; event++) {
		const struct rows *rows = &level->tables.items[event];

		if (weight_percent(row_weight(rows, &weights[event]), rows->total,
				   rows->options.weight) >= sheet->report->min_percent)
			return true;
	}
	return false;
}

static struct sonde_error *write_line(struct sheet *sheet, size_t depth, uint32_t index)
{
	const struct level *level = &sheet->levels.items[depth];
	const struct line *line = &level->lines.items[index];
	const struct report_row *weights = &level->weights.items[index * sheet->event_count];

	if (!is_shown(sheet, level, weights))
		return NULL;
	fprintf(sheet->stream, "%*s", (int)depth * INDENT_COLUMNS, "");
	TRY(write_figures(sheet, level, weights));
	for (size_t i = depth; i < level->key_count; i++) {
		append_key(&sheet->text, line, i);
		TRY(write_cell(sheet, key_width(sheet, i), i + 1 == level->key_count));
	}
	for (uint32_t child = line->first_child; child;
	     child = level[1].lines.items[child - 1].next_sibling)
		TRY(write_line(sheet, depth + 1, child - 1));
	return NULL;
}

static struct sonde_error *write_sheet(FILE *stream, const struct report *report,
				       const uint32_t *events, size_t event_count)
{
	CLEANUP(sheet_free) struct sheet sheet = { stream, report, events, event_count };
	const struct sort_keys *keys = &report->rows.keys;

	for (size_t i = 0; i < keys->count; i++)
		sheet.key_widths[i] = strlen(keys->items[i].heading);
	TRY(vec_resize(&sheet.levels, report->layout.is_hierarchy ? keys->count : 1));
	for (size_t depth = 0; depth < sheet.levels.count; depth++) {
		struct level *level = &sheet.levels.items[depth];

		level->key_count = report->layout.is_hierarchy ? depth + 1 : keys->count;
		TRY(fill_level(&sheet, level));
		if (depth)
			TRY(link_level(&sheet, level));
	}
	buffer_clear(&sheet.text);
	if (!report->is_bare)
		TRY(write_headings(&sheet));
	for (size_t i = 0;
	     i < MIN(sheet.levels.items[0].lines.count, report->layout.max_rows ?: SIZE_MAX); i++)
		TRY(write_line(&sheet, 0, i));
	return NULL;
}

struct sonde_error *report_write_columns(FILE *stream, const struct report *report)
{
	size_t step = report->layout.is_grouped ? report->events.count : 1;

	for (size_t i = 0; i < report->events.count; i += step) {
		fputs(i ? "\n" : "", stream);
		TRY(write_sheet(stream, report, &report->events.items[i], step));
	}
	return NULL;
}
