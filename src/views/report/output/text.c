/* The report for people: a table for each event, with a call graph under each row if asked. */
#include <inttypes.h>

#include "format/amount.h"
#include "format/fit.h"
#include "format/style.h"
#include "views/report/output/chains.h"
#include "views/report/output/waits.h"

#define INLINED_MARK " (inlined)"

enum {
	GAP_COLUMNS = 2,
	PERCENT_COLUMNS = sizeof("100.00%") - 1,
	MARK_COLUMNS = sizeof(INLINED_MARK) - 1,
	FORK_COLUMNS = sizeof("|- ") - 1,
	/* No key is compressed below this, even if the line then wraps. */
	NARROWEST_KEY = 6,
	/* With no terminal to fit, a name longer than this pushes only its own line out. */
	WIDEST_PADDING = 48,
	MAX_FIGURES = 6,
	/* Unless it is given a limit, --tree raises that until it has no more lines than this. */
	TREE_LINES = 150,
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
	FILE *stream;
	const struct report *report;
	struct rows rows;
	size_t shown_rows;
	/* The columns: figures and then keys. */
	enum figure figures[MAX_FIGURES];
	size_t figure_count;
	size_t figure_widths[MAX_FIGURES];
	size_t key_widths[MAX_SORT_KEYS];

	struct call_graph graph;
	/* The lines that lead down to a step, and how many columns of them each depth has. */
	struct buffer guides;
	u32_vec guide_columns;
	struct buffer scratch, host;
};

static void table_free(struct table *table)
{
	rows_free(&table->rows);
	call_graph_free(&table->graph);
	buffer_free(&table->guides);
	vec_free(&table->guide_columns);
	buffer_free(&table->scratch);
	buffer_free(&table->host);
}

static void begin_style(FILE *stream, const struct report *report, const char *style)
{
	if (report->colour)
		fputs(style, stream);
}

static void end_style(FILE *stream, const struct report *report)
{
	begin_style(stream, report, STYLE_PLAIN);
}

/* Writes and empties @paragraph. Lines after the first are indented. */
static struct sonde_error *write_paragraph(FILE *stream, const struct report *report,
					   const char *style, struct buffer *paragraph)
{
	size_t columns = report->columns ? MAX(report->columns, 20) - GAP_COLUMNS : SIZE_MAX;

	TRY(buffer_check(paragraph));
	begin_style(stream, report, style);
	for (const char *rest = buffer_string(paragraph); *rest;) {
		const char *start = rest;
		CLEANUP(freep) char *line = strndup(start, fit_line(&rest, columns));

		if (!line)
			return error_no_memory();
		text_write(stream, line);
		if (*rest)
			fprintf(stream, "\n%*s", GAP_COLUMNS, "");
	}
	end_style(stream, report);
	putc('\n', stream);
	buffer_clear(paragraph);
	return NULL;
}

static double percent_of(const struct table *table, struct profile_weight weight)
{
	return weight_percent(weight, table->rows.total, table->rows.options.weight);
}

static void write_share(const struct table *table, double percent, size_t width)
{
	begin_style(table->stream, table->report, style_of_percent(percent));
	fprintf(table->stream, "%*.2f%%", (int)width - 1, percent);
	end_style(table->stream, table->report);
}

static void write_percent(const struct table *table, struct profile_weight weight, size_t width)
{
	write_share(table, percent_of(table, weight), width);
}

static void write_figure(const struct table *table, const struct row *row, size_t column)
{
	enum figure figure = table->figures[column];
	int width = table->figure_widths[column];

	if (figure == FIGURE_CHILDREN)
		write_percent(table, row->children, width);
	else if (figure == FIGURE_SELF || figure == FIGURE_SHARE)
		write_percent(table, row->self, width);
	else if (figure == FIGURE_SYSTEM || figure == FIGURE_USER)
		write_percent(table, figure == FIGURE_SYSTEM ? row->system : row->user, width);
	else if (figure == FIGURE_PERIOD)
		fprintf(table->stream, "%*" PRIu64, width, row->self.period);
	else
		fprintf(table->stream, "%*" PRIu64, width,
			figure == FIGURE_MISPREDICTED ? row->mispredicted : row->self.samples);
}

/* Returns the columns that it filled. */
static size_t write_name(struct table *table, const char *name, bool inlined, size_t columns)
{
	if (table->report->columns) {
		/* The name matters more than the mark. */
		inlined &=
			columns >= 3 * MARK_COLUMNS || text_width(name) + MARK_COLUMNS <= columns;
		name = fit_name(name, columns - inlined * MARK_COLUMNS, &table->scratch);
	}
	text_write(table->stream, name);
	if (inlined)
		fputs(INLINED_MARK, table->stream);
	return text_width(name) + inlined * MARK_COLUMNS;
}

static bool is_marked_inlined(const struct row *row, const struct sort_key *key)
{
	return row->inlined && key->field == FIELD_SYM;
}

/* What follows the mark, in table->host. */
static size_t describe_host(struct table *table, const struct row *row, const struct sort_key *key)
{
	buffer_clear(&table->host);
	if (is_marked_inlined(row, key))
		row_describe_host(&table->rows, row, &table->host);
	return text_width(buffer_string(&table->host));
}

/* An inlined function and the one that it is in share the columns. Returns those that it filled. */
static size_t write_cell(struct table *table, const struct row *row, const struct sort_key *key,
			 size_t columns)
{
	const char *text = row_text(&table->rows, row, key);
	size_t host_columns = describe_host(table, row, key);

	if (!host_columns)
		return write_name(table, text, false, columns);
	if (!table->report->columns || text_width(text) + MARK_COLUMNS + host_columns <= columns) {
		size_t filled = write_name(table, text, true, columns);

		text_write(table->stream, buffer_string(&table->host));
		return filled + host_columns;
	}

	const char *host = table->rows.profile->functions.items[row->host].name;
	const char *others = row->host_count > 1 ? " etc." : "";
	size_t joints = strlen(" in ") + strlen(others);

	if (columns < 2 * (size_t)NARROWEST_KEY + joints)
		return write_name(table, text, true, columns);

	size_t room = columns - joints;
	size_t filled = write_name(table, text, false, room - MIN(text_width(host), room / 2));

	fputs(" in ", table->stream);
	filled += write_name(table, host, false, room - filled);
	fputs(others, table->stream);
	return filled + joints;
}

/* With a null @row, the headings. */
static void write_keys(struct table *table, const struct row *row)
{
	const struct sort_keys *keys = &table->rows.options.keys;

	for (size_t i = 0; i < keys->count; i++) {
		const struct sort_key *key = &keys->items[i];
		size_t width = table->key_widths[i], filled = width;

		if (sort_key_is_number(key) && row)
			fprintf(table->stream, "%*" PRId64, (int)width,
				row_number(&table->rows, row, key));
		else if (sort_key_is_number(key))
			fprintf(table->stream, "%*s", (int)width, key->heading);
		else if (row)
			filled = write_cell(table, row, key, width);
		else
			filled = write_name(table, key->heading, false, width);
		if (i + 1 < keys->count)
			fprintf(table->stream, "%*s",
				(int)(width - MIN(width, filled)) + GAP_COLUMNS, "");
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
		width = MAX(width, digit_count(table->rows.total.samples));
	if (figure == FIGURE_PERIOD)
		width = MAX(width, digit_count(table->rows.total.period));
	table->figures[table->figure_count] = figure;
	table->figure_widths[table->figure_count++] = width;
}

static size_t natural_width(struct table *table, const struct sort_key *key)
{
	size_t widest = strlen(key->heading);

	for (size_t i = 0; i < table->shown_rows; i++) {
		const struct row *row = &table->rows.list.items[i];
		size_t width = sort_key_is_number(key)
				       ? digit_count(row_number(&table->rows, row, key))
				       : text_width(row_text(&table->rows, row, key)) +
						 is_marked_inlined(row, key) * MARK_COLUMNS +
						 describe_host(table, row, key);

		widest = MAX(widest, width);
	}

	size_t limit = MAX(table->report->columns, (size_t)WIDEST_PADDING);
	return MIN(widest, limit);
}

/* Takes a column from the widest key, where functions get three times the room of the rest. */
static bool narrow_a_key(struct table *table)
{
	const struct sort_keys *keys = &table->rows.options.keys;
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
	const struct row_options *options = &table->rows.options;
	unsigned int figures = report_figures(table->report);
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
	while (table->report->columns && total > table->report->columns && narrow_a_key(table))
		total--;
}

static void write_total_and_self(const struct table *table, const struct graph_step *step)
{
	write_percent(table, step->weight, PERCENT_COLUMNS);
	if (step->self.samples)
		write_percent(table, step->self, GAP_COLUMNS + PERCENT_COLUMNS);
	else
		fprintf(table->stream, "%*s", GAP_COLUMNS + PERCENT_COLUMNS, "");
}

/* An only child stays in its parent's column, so that depth costs room only at forks. */
static struct sonde_error *write_step(struct table *table, const struct graph_step *step)
{
	size_t margin = table->figure_widths[0] + GAP_COLUMNS + PERCENT_COLUMNS;
	size_t columns = MAX(table->report->columns ?: SIZE_MAX, 2 * margin) - margin - GAP_COLUMNS;
	struct buffer *guides = &table->guides;
	struct profile_weight whole = step->whole.samples ? step->whole : table->rows.total;
	bool forks = !step->is_first || !step->is_last;

	TRY(vec_resize(&table->guide_columns, step->depth + 2));
	guides->bytes.count = table->guide_columns.items[step->depth];

	/* In a deep graph, the outermost guides give way to the names. */
	size_t indent = MIN(guides->bytes.count, columns / 2 / FORK_COLUMNS * FORK_COLUMNS);
	if (table->report->is_tree)
		write_total_and_self(table, step);
	else
		write_share(table, weight_percent(step->weight, whole, table->rows.options.weight),
			    margin);
	fprintf(table->stream, "%*s%.*s", GAP_COLUMNS, "", (int)indent,
		buffer_string(guides) + guides->bytes.count - indent);
	if (forks) {
		fputs(step->is_last ? "`- " : "|- ", table->stream);
		buffer_append_string(guides, step->is_last ? "   " : "|  ");
	}
	table->guide_columns.items[step->depth + 1] = guides->bytes.count;
	write_name(
		table,
		graph_step_name(step, table->rows.profile, table->report->graph.key, &table->host),
		step->inlined, columns - indent - forks * FORK_COLUMNS);
	putc('\n', table->stream);
	return buffer_check(guides);
}

static struct sonde_error *make_fractal(struct table *table, const struct row *row)
{
	CLEANUP(vec_free) VEC(struct profile_weight) path = { 0 };

	TRY(vec_push(&path, row_weight(&table->rows, row)));
	vec_for_each (step, &table->graph.steps) {
		struct profile_weight above = path.items[step->depth];

		path.count = step->depth + 1;
		TRY(vec_push(&path, step->weight));
		step->whole = above;
	}
	return NULL;
}

static struct sonde_error *write_graph(struct table *table, const struct row *row)
{
	const struct graph_options *options = &table->report->graph;
	const struct rows *rows = &table->rows;

	if (options->style >= GRAPH_STYLE_FLAT)
		return chains_write(table->stream, &table->graph, rows, row, options);
	TRY(call_graph_fill(&table->graph, rows, row, options));
	if (options->style == GRAPH_STYLE_FRACTAL)
		TRY(make_fractal(table, row));

	/* A lone step would only repeat the row. */
	if (table->graph.steps.count <= sort_keys_have(&rows->options.keys, FIELD_SYM))
		return NULL;
	for (size_t i = 0, chains = 0; i < table->graph.steps.count; i++) {
		const struct graph_step *step = &table->graph.steps.items[i];

		chains += !i || !step->is_first;
		if (options->limit && chains > options->limit)
			break;
		TRY(write_step(table, step));
	}
	putc('\n', table->stream);
	return NULL;
}

static struct sonde_error *write_rows(struct table *table)
{
	begin_style(table->stream, table->report, STYLE_BOLD);
	for (size_t i = 0; i < table->figure_count; i++)
		fprintf(table->stream, "%*s%*s", (int)table->figure_widths[i],
			figure_headings[table->figures[i]], GAP_COLUMNS, "");
	write_keys(table, NULL);
	end_style(table->stream, table->report);
	putc('\n', table->stream);

	for (size_t i = 0; i < table->shown_rows; i++) {
		const struct row *row = &table->rows.list.items[i];

		for (size_t column = 0; column < table->figure_count; column++) {
			write_figure(table, row, column);
			fprintf(table->stream, "%*s", GAP_COLUMNS, "");
		}
		write_keys(table, row);
		putc('\n', table->stream);
		TRY(write_graph(table, row));
	}
	return error_first(buffer_check(&table->scratch), buffer_check(&table->host));
}

static struct sonde_error *write_title(struct table *table, const struct profile_event *event)
{
	const struct row_options *options = &table->rows.options;
	const char *period = event->is_latency ? "latency" : event->weight_field ?: "period";
	struct buffer *title = &table->scratch;

	buffer_printf(title, "%s: %s samples, total %s %s", event->name,
		      amount_count(event->total.samples).text, period,
		      amount_period(event->total.period, event->is_clock).text);
	if (options->branches)
		buffer_printf(title, ", %s taken branches",
			      amount_count(table->rows.total.samples).text);
	else if (table->rows.total.samples > event->total.samples)
		buffer_printf(
			title, "; shares are of the %s before the filters, %s",
			options->weight == WEIGHT_SAMPLES ? "samples" : period,
			options->weight == WEIGHT_SAMPLES
				? amount_count(table->rows.total.samples).text
				: amount_period(table->rows.total.period, event->is_clock).text);
	else if (event->total.samples)
		buffer_printf(title, "; shares are of the %s",
			      options->weight == WEIGHT_SAMPLES ? "samples" : period);
	return write_paragraph(table->stream, table->report, STYLE_BOLD, title);
}

static struct sonde_error *write_omissions(struct table *table)
{
	struct profile_weight self = { 0 };
	size_t count = table->rows.list.count - table->shown_rows;

	if (!count || table->report->layout.max_rows)
		return NULL;
	for (size_t i = table->shown_rows; i < table->rows.list.count; i++)
		weight_add(&self, table->rows.list.items[i].self);
	buffer_clear(&table->scratch);
	buffer_printf(&table->scratch, "Below --percent-limit %g: %s row%s, %.2f%% in all",
		      table->report->min_percent, amount_count(count).text, count == 1 ? "" : "s",
		      percent_of(table, self));
	return write_paragraph(table->stream, table->report, "", &table->scratch);
}

static struct sonde_error *fill_tree(struct table *table, double *min_percent)
{
	static const double limits[] = { 0.5, 1, 2, 3, 5, 10 };

	*min_percent = table->report->min_percent;
	if (!table->report->fits_tree)
		return call_graph_fill_whole(&table->graph, &table->rows, *min_percent);
	for (size_t i = 0; i < ARRAY_SIZE(limits) && (!i || table->graph.steps.count > TREE_LINES);
	     i++) {
		*min_percent = limits[i];
		TRY(call_graph_fill_whole(&table->graph, &table->rows, *min_percent));
	}
	return NULL;
}

static struct sonde_error *write_tree(struct table *table)
{
	struct profile_weight left_out = table->rows.tree.nodes.items[0].total;
	double min_percent;

	TRY(fill_tree(table, &min_percent));
	table->figure_widths[0] = PERCENT_COLUMNS;
	putc('\n', table->stream);
	begin_style(table->stream, table->report, STYLE_BOLD);
	fprintf(table->stream, "%*s%*s%*sFunction", PERCENT_COLUMNS, "Total",
		GAP_COLUMNS + PERCENT_COLUMNS, "Self", GAP_COLUMNS, "");
	end_style(table->stream, table->report);
	putc('\n', table->stream);
	vec_for_each (step, &table->graph.steps) {
		TRY(write_step(table, step));
		left_out.samples -= step->self.samples;
		left_out.period -= step->self.period;
	}
	if (!left_out.samples)
		return buffer_check(&table->scratch);
	buffer_clear(&table->scratch);
	buffer_printf(&table->scratch, "Below --percent-limit %g: branches with %.2f%% in all",
		      min_percent, percent_of(table, left_out));
	return write_paragraph(table->stream, table->report, "", &table->scratch);
}

static struct sonde_error *write_table(FILE *stream, const struct report *report, uint32_t event)
{
	CLEANUP(table_free) struct table table = { stream, report };

	TRY(rows_build(report->profile, event, &report->rows, &table.rows));
	table.shown_rows = rows_count_reaching(&table.rows, report->min_percent);
	table.shown_rows = MIN(table.shown_rows, report->layout.max_rows ?: SIZE_MAX);
	TRY(write_title(&table, &report->profile->events.items[event]));
	if (report->is_tree)
		return report->profile->events.items[event].total.samples ? write_tree(&table)
									  : NULL;
	if (table.shown_rows) {
		putc('\n', stream);
		lay_out(&table);
		TRY(write_rows(&table));
	}
	return write_omissions(&table);
}

static struct sonde_error *write_quality(FILE *stream, const struct report *report)
{
	const struct quality *quality = &report->profile->quality;
	bool stop_short = quality_lacks_frame_pointers(quality);
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (report->is_bare)
		return NULL;
	if (quality->cpu_time_ns) {
		buffer_printf(
			&text,
			"CPU time: %s counted by the kernel, of which the samples explain %.1f%%",
			amount_duration(quality->cpu_time_ns).text, quality->explained_percent);
		TRY(write_paragraph(stream, report, "", &text));
	}
	buffer_printf(&text,
		      "Samples: %s read, %s lost, %s unresolved, %s%s with a stack cut short",
		      amount_count(quality->samples).text, amount_count(quality->lost_samples).text,
		      amount_count(quality->unresolved_samples).text, stop_short ? "at least " : "",
		      amount_count(quality->truncated_stacks +
				   (stop_short ? quality->callerless_stacks : 0))
			      .text);
	TRY(write_paragraph(stream, report, "", &text));
	if (quality->throttled_cgroup && !quality->throttled_ns) {
		buffer_append_string(&text, "No CPU quota throttled the workload.");
		TRY(write_paragraph(stream, report, "", &text));
	}
	vec_for_each (warning, &quality->warnings) {
		buffer_printf(&text, "Warning: %s",
			      report->is_verbose ? *warning : notes_brief(*warning).text);
		TRY(write_paragraph(stream, report, STYLE_YELLOW, &text));
	}
	return NULL;
}

struct sonde_error *report_write_text(FILE *stream, const struct report *report)
{
	if (!report->warnings_last)
		TRY(write_quality(stream, report));
	vec_for_each (event, &report->events) {
		if (!report->warnings_last)
			putc('\n', stream);
		TRY(report->waits ? report_write_waits_text(stream, report)
				  : write_table(stream, report, *event));
		if (report->warnings_last)
			putc('\n', stream);
		/* Those are of all events together. */
		if (report->waits)
			break;
	}
	return report->warnings_last ? write_quality(stream, report) : NULL;
}
