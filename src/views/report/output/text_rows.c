#include "views/report/output/text_rows.h"

#include <inttypes.h>

#include "format/amount.h"
#include "format/pad.h"
#include "views/report/output/text_graph.h"

enum {
	/* No key is compressed below this, even if the line then wraps. */
	NARROWEST_KEY = 6,
	/* With no terminal to fit, a name longer than this pushes only its own line out. */
	WIDEST_PADDING = 48,
	MAX_FIGURES = 6,
};

enum figure {
	FIGURE_CHILDREN,
	FIGURE_SELF,
	FIGURE_SAMPLES,
	FIGURE_SHARE,
	FIGURE_BRANCHES,
	FIGURE_MISPREDICTED,
	FIGURE_PERIOD,
	FIGURE_SYSTEM,
	FIGURE_USER
};

static const char *const figure_headings[] = { "Children", "Self",     "Samples",
					       "Share",    "Branches", "Mispredicted",
					       "Period",   "sys",      "usr" };

struct table {
	struct report_text *text;
	size_t shown_rows;
	/* The columns: figures and then keys. */
	enum figure figures[MAX_FIGURES];
	size_t figure_count;
	size_t figure_widths[MAX_FIGURES];
	size_t key_widths[MAX_SORT_KEYS];
	/* Says which function an inlined one is in. */
	struct buffer host;
};

static void table_free(struct table *table)
{
	buffer_free(&table->host);
}

static void write_figure(const struct table *table, const struct report_row *row, size_t column)
{
	enum figure figure = table->figures[column];
	int width = table->figure_widths[column];

	if (figure == FIGURE_CHILDREN)
		report_text_write_percent(table->text, row->children, width);
	else if (figure == FIGURE_SELF || figure == FIGURE_SHARE)
		report_text_write_percent(table->text, row->self, width);
	else if (figure == FIGURE_SYSTEM || figure == FIGURE_USER)
		report_text_write_percent(table->text,
					  figure == FIGURE_SYSTEM ? row->system : row->user, width);
	else if (figure == FIGURE_PERIOD)
		fprintf(table->text->stream, "%*" PRIu64, width, row->self.period);
	else
		fprintf(table->text->stream, "%*" PRIu64, width,
			figure == FIGURE_MISPREDICTED ? row->mispredicted : row->self.samples);
}

static bool is_marked_inlined(const struct report_row *row, const struct sort_key *key)
{
	return row->inlined && key->field == FIELD_SYM;
}

/* What follows the mark, in table->host. */
static size_t describe_host(struct table *table, const struct report_row *row,
			    const struct sort_key *key)
{
	buffer_clear(&table->host);
	if (is_marked_inlined(row, key))
		row_describe_host(&table->text->rows, row, &table->host);
	return text_width(buffer_string(&table->host));
}

/* An inlined function and the one that it is in share the columns. Returns those that it filled. */
static size_t write_cell(struct table *table, const struct report_row *row,
			 const struct sort_key *key, size_t columns)
{
	const char *text = row_text(&table->text->rows, row, key);
	size_t host_columns = describe_host(table, row, key);

	if (!host_columns)
		return report_text_write_name(table->text, text, false, columns);
	if (!table->text->report->columns ||
	    text_width(text) + MARK_COLUMNS + host_columns <= columns) {
		size_t filled = report_text_write_name(table->text, text, true, columns);

		text_write(table->text->stream, buffer_string(&table->host));
		return filled + host_columns;
	}

	const char *host = table->text->rows.profile->functions.items[row->host].name;
	const char *others = row->host_count > 1 ? " etc." : "";
	size_t joints = strlen(" in ") + strlen(others);

	if (columns < 2 * (size_t)NARROWEST_KEY + joints)
		return report_text_write_name(table->text, text, true, columns);

	size_t room = columns - joints;
	size_t filled = report_text_write_name(table->text, text, false,
					       room - MIN(text_width(host), room / 2));

	fputs(" in ", table->text->stream);
	filled += report_text_write_name(table->text, host, false, room - filled);
	fputs(others, table->text->stream);
	return filled + joints;
}

/* With a null @row, the headings. */
static void write_keys(struct table *table, const struct report_row *row)
{
	const struct sort_keys *keys = &table->text->rows.options.keys;

	for (size_t i = 0; i < keys->count; i++) {
		const struct sort_key *key = &keys->items[i];
		size_t width = table->key_widths[i], filled = width;

		if (sort_key_is_number(key) && row)
			fprintf(table->text->stream, "%*" PRId64, (int)width,
				row_number(&table->text->rows, row, key));
		else if (sort_key_is_number(key))
			fprintf(table->text->stream, "%*s", (int)width, key->heading);
		else if (row)
			filled = write_cell(table, row, key, width);
		else
			filled = report_text_write_name(table->text, key->heading, false, width);
		if (i + 1 < keys->count)
			pad_rest(table->text->stream, MIN(filled, width), width + GAP_COLUMNS);
	}
}

static size_t digit_count(int64_t number)
{
	return snprintf(NULL, 0, "%" PRId64, number);
}

static void add_figure(struct table *table, enum figure figure)
{
	size_t width = MAX(strlen(figure_headings[figure]), (size_t)PERCENT_COLUMNS);

	if (figure == FIGURE_SAMPLES || figure == FIGURE_BRANCHES)
		width = MAX(width, digit_count(table->text->rows.total.samples));
	if (figure == FIGURE_PERIOD)
		width = MAX(width, digit_count(table->text->rows.total.period));
	table->figures[table->figure_count] = figure;
	table->figure_widths[table->figure_count++] = width;
}

static size_t natural_width(struct table *table, const struct sort_key *key)
{
	size_t widest = strlen(key->heading);

	for (size_t i = 0; i < table->shown_rows; i++) {
		const struct report_row *row = &table->text->rows.list.items[i];
		size_t width = sort_key_is_number(key)
				       ? digit_count(row_number(&table->text->rows, row, key))
				       : text_width(row_text(&table->text->rows, row, key)) +
						 is_marked_inlined(row, key) * MARK_COLUMNS +
						 describe_host(table, row, key);

		widest = MAX(widest, width);
	}

	size_t limit = MAX(table->text->report->columns, (size_t)WIDEST_PADDING);
	return MIN(widest, limit);
}

/* Takes a column from the widest key, where functions get three times the room of the rest. */
static bool narrow_a_key(struct table *table)
{
	const struct sort_keys *keys = &table->text->rows.options.keys;
	size_t *chosen = NULL, most = 0;

	for (size_t i = 0; i < keys->count; i++) {
		size_t *width = &table->key_widths[i];
		size_t excess = *width * (keys->items[i].field == FIELD_SYM ? 1 : 3);

		if (!sort_key_is_number(&keys->items[i]) && *width > NARROWEST_KEY &&
		    excess > most) {
			chosen = width;
			most = excess;
		}
	}
	if (chosen)
		--*chosen;
	return chosen;
}

static void lay_out(struct table *table)
{
	const struct row_options *options = &table->text->rows.options;
	unsigned int figures = report_figures(table->text->report);
	size_t total = 0;

	if (figures & REPORT_CHILDREN)
		add_figure(table, FIGURE_CHILDREN);
	if (figures & REPORT_SELF)
		add_figure(table, options->branches ? FIGURE_SHARE : FIGURE_SELF);
	if (figures & REPORT_SAMPLES)
		add_figure(table, options->branches ? FIGURE_BRANCHES : FIGURE_SAMPLES);
	if (options->branches)
		add_figure(table, FIGURE_MISPREDICTED);
	if (figures & REPORT_PERIOD)
		add_figure(table, FIGURE_PERIOD);
	if (figures & REPORT_SYSTEM)
		add_figure(table, FIGURE_SYSTEM);
	if (figures & REPORT_USER)
		add_figure(table, FIGURE_USER);

	for (size_t i = 0; i < table->figure_count; i++)
		total += table->figure_widths[i] + GAP_COLUMNS;
	for (size_t i = 0; i < options->keys.count; i++) {
		table->key_widths[i] = natural_width(table, &options->keys.items[i]);
		total += table->key_widths[i] + (i ? GAP_COLUMNS : 0);
	}
	while (table->text->report->columns && total > table->text->report->columns &&
	       narrow_a_key(table))
		total--;
}

static struct sonde_error *write_rows(struct table *table)
{
	CLEANUP(graph_text_free) struct graph_text graph = { table->text, table->figure_widths[0] };

	report_text_begin_style(table->text->stream, table->text->report, STYLE_BOLD);
	for (size_t i = 0; i < table->figure_count; i++)
		fprintf(table->text->stream, "%*s%*s", (int)table->figure_widths[i],
			figure_headings[table->figures[i]], GAP_COLUMNS, "");
	write_keys(table, NULL);
	report_text_end_style(table->text->stream, table->text->report);
	putc('\n', table->text->stream);

	for (size_t i = 0; i < table->shown_rows; i++) {
		const struct report_row *row = &table->text->rows.list.items[i];

		for (size_t column = 0; column < table->figure_count; column++) {
			write_figure(table, row, column);
			fprintf(table->text->stream, "%*s", GAP_COLUMNS, "");
		}
		write_keys(table, row);
		putc('\n', table->text->stream);
		TRY(graph_text_write_row(&graph, row));
	}
	return error_first(buffer_check(&table->text->scratch), buffer_check(&table->host));
}

static struct sonde_error *write_omissions(struct table *table)
{
	struct profile_weight self = { 0 };
	size_t count = table->text->rows.list.count - table->shown_rows;

	if (!count || table->text->report->layout.max_rows)
		return NULL;
	for (size_t i = table->shown_rows; i < table->text->rows.list.count; i++)
		weight_add(&self, table->text->rows.list.items[i].self);
	buffer_clear(&table->text->scratch);
	buffer_printf(&table->text->scratch, "Below --percent-limit %g: %s row%s, %.2f%% in all",
		      table->text->report->min_percent, amount_count(count).text,
		      count == 1 ? "" : "s", report_text_percent(table->text, self));
	return report_text_write_paragraph(table->text->stream, table->text->report, "",
					   &table->text->scratch);
}

struct sonde_error *report_text_write_rows(struct report_text *text)
{
	CLEANUP(table_free) struct table table = { text };

	table.shown_rows = rows_count_reaching(&text->rows, text->report->min_percent);
	table.shown_rows = MIN(table.shown_rows, text->report->layout.max_rows ?: SIZE_MAX);
	if (table.shown_rows) {
		putc('\n', text->stream);
		lay_out(&table);
		TRY(write_rows(&table));
	}
	return write_omissions(&table);
}
