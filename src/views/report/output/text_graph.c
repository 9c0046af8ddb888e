#include "views/report/output/text_graph.h"

#include "views/report/output/chains.h"

enum {
	FORK_COLUMNS = sizeof("|- ") - 1,
	/* Unless it is given a limit, --tree raises that until it has no more lines than this. */
	TREE_LINES = 150,
};

void graph_text_free(struct graph_text *writer)
{
	call_graph_free(&writer->graph);
	buffer_free(&writer->guides);
	vec_free(&writer->guide_columns);
	buffer_free(&writer->name);
}

static void write_total_and_self(const struct graph_text *writer, const struct graph_step *step)
{
	report_text_write_percent(writer->text, step->weight, PERCENT_COLUMNS);
	if (step->self.samples)
		report_text_write_percent(writer->text, step->self, GAP_COLUMNS + PERCENT_COLUMNS);
	else
		fprintf(writer->text->stream, "%*s", GAP_COLUMNS + PERCENT_COLUMNS, "");
}

/* An only child stays in its parent's column, so that depth costs room only at forks. */
static struct sonde_error *write_step(struct graph_text *writer, const struct graph_step *step)
{
	size_t margin = writer->first_columns + GAP_COLUMNS + PERCENT_COLUMNS;
	size_t columns =
		MAX(writer->text->report->columns ?: SIZE_MAX, 2 * margin) - margin - GAP_COLUMNS;
	struct buffer *guides = &writer->guides;
	struct profile_weight whole = step->whole.samples ? step->whole : writer->text->rows.total;
	bool forks = !step->is_first || !step->is_last;

	TRY(vec_resize(&writer->guide_columns, step->depth + 2));
	guides->bytes.count = writer->guide_columns.items[step->depth];

	/* In a deep graph, the outermost guides give way to the names. */
	size_t indent = MIN(guides->bytes.count, columns / 2 / FORK_COLUMNS * FORK_COLUMNS);
	if (writer->text->report->is_tree)
		write_total_and_self(writer, step);
	else
		report_text_write_share(
			writer->text,
			weight_percent(step->weight, whole, writer->text->rows.options.weight),
			margin);
	fprintf(writer->text->stream, "%*s%.*s", GAP_COLUMNS, "", (int)indent,
		buffer_string(guides) + guides->bytes.count - indent);
	if (forks) {
		fputs(step->is_last ? "`- " : "|- ", writer->text->stream);
		buffer_append_string(guides, step->is_last ? "   " : "|  ");
	}
	writer->guide_columns.items[step->depth + 1] = guides->bytes.count;
	report_text_write_name(writer->text,
			       graph_step_name(step, writer->text->rows.profile,
					       writer->text->report->graph.key, &writer->name),
			       step->inlined, columns - indent - forks * FORK_COLUMNS);
	putc('\n', writer->text->stream);
	return error_first(buffer_check(guides), buffer_check(&writer->name));
}

static struct sonde_error *make_fractal(struct graph_text *writer, const struct report_row *row)
{
	CLEANUP(vec_free) VEC(struct profile_weight) path = { 0 };

	TRY(vec_push(&path, row_weight(&writer->text->rows, row)));
	vec_for_each (step, &writer->graph.steps) {
		struct profile_weight above = path.items[step->depth];

		path.count = step->depth + 1;
		TRY(vec_push(&path, step->weight));
		step->whole = above;
	}
	return NULL;
}

struct sonde_error *graph_text_write_row(struct graph_text *writer, const struct report_row *row)
{
	const struct graph_options *options = &writer->text->report->graph;
	const struct rows *rows = &writer->text->rows;

	if (options->style >= GRAPH_STYLE_FLAT)
		return chains_write(writer->text->stream, &writer->graph, rows, row, options);
	TRY(call_graph_fill(&writer->graph, rows, row, options));
	if (options->style == GRAPH_STYLE_FRACTAL)
		TRY(make_fractal(writer, row));

	/* A lone step would only repeat the row. */
	if (writer->graph.steps.count <= sort_keys_have(&rows->options.keys, FIELD_SYM))
		return NULL;
	for (size_t i = 0, chains = 0; i < writer->graph.steps.count; i++) {
		const struct graph_step *step = &writer->graph.steps.items[i];

		chains += !i || !step->is_first;
		if (options->limit && chains > options->limit)
			break;
		TRY(write_step(writer, step));
	}
	putc('\n', writer->text->stream);
	return NULL;
}

static struct sonde_error *fill_tree(struct graph_text *writer, double *min_percent)
{
	static const double limits[] = { 0.5, 1, 2, 3, 5, 10 };

	*min_percent = writer->text->report->min_percent;
	if (!writer->text->report->fits_tree)
		return call_graph_fill_whole(&writer->graph, &writer->text->rows, *min_percent);
	for (size_t i = 0; i < ARRAY_SIZE(limits) && (!i || writer->graph.steps.count > TREE_LINES);
	     i++) {
		*min_percent = limits[i];
		TRY(call_graph_fill_whole(&writer->graph, &writer->text->rows, *min_percent));
	}
	return NULL;
}

struct sonde_error *graph_text_write_tree(struct report_text *text)
{
	CLEANUP(graph_text_free) struct graph_text writer = { text, PERCENT_COLUMNS };
	struct profile_weight left_out = text->rows.tree.nodes.items[0].total;
	double min_percent;

	TRY(fill_tree(&writer, &min_percent));
	putc('\n', text->stream);
	report_text_begin_style(text->stream, text->report, STYLE_BOLD);
	fprintf(text->stream, "%*s%*s%*sFunction", PERCENT_COLUMNS, "Total",
		GAP_COLUMNS + PERCENT_COLUMNS, "Self", GAP_COLUMNS, "");
	report_text_end_style(text->stream, text->report);
	putc('\n', text->stream);
	vec_for_each (step, &writer.graph.steps) {
		TRY(write_step(&writer, step));
		left_out.samples -= step->self.samples;
		left_out.period -= step->self.period;
	}
	if (!left_out.samples)
		return buffer_check(&text->scratch);
	buffer_clear(&text->scratch);
	buffer_printf(&text->scratch, "Below --percent-limit %g: branches with %.2f%% in all",
		      min_percent, report_text_percent(text, left_out));
	return report_text_write_paragraph(text->stream, text->report, "", &text->scratch);
}
