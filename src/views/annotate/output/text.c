/* An annotated function for people: a summary, and then its source and instructions interleaved. */
#include <inttypes.h>

#include "arch/arch.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/binary.h"
#include "format/amount.h"
#include "format/style.h"
#include "views/annotate/output/listing.h"

#define CHILDREN_HEADING "Children"

enum {
	PERCENT_COLUMNS = sizeof("100.00%") - 1,
	MNEMONIC_COLUMNS = 7,
	SUMMARY_ROWS = 10,
	WIDEST_PADDING = 40,
};

struct page {
	FILE *stream;
	const struct annotate_view *view;
	/* What the percentages are of. */
	const struct profile_weight *totals;
	const struct annotation *annotation;
	struct listing listing;
	int address_columns;
	int encoding_columns;
	int label_columns;
	VEC(struct profile_weight) event_totals;
	struct buffer text;
};

static void page_free(struct page *page)
{
	listing_free(&page->listing);
	vec_free(&page->event_totals);
	buffer_free(&page->text);
}

static struct sonde_error *use_event_totals(struct page *page)
{
	vec_for_each (event, &page->view->profile->events)
		TRY(vec_push(&page->event_totals, event->total));
	page->totals = page->event_totals.items;
	return NULL;
}

static void set_style(const struct page *page, const char *style)
{
	if (page->view->colour)
		fputs(style, page->stream);
}

static const char *space_for_tab(char character)
{
	return character == '\t' ? " " : NULL;
}

/* Writes and empties page->text. */
static void flush_text(struct page *page, const char *style)
{
	set_style(page, style);
	text_write_replacing(page->stream, buffer_string(&page->text), space_for_tab);
	set_style(page, STYLE_PLAIN);
	buffer_clear(&page->text);
}

static void end_line(struct page *page, const char *style)
{
	flush_text(page, style);
	putc('\n', page->stream);
}

static int count_columns(const struct page *page, uint32_t event)
{
	const struct profile_event *described = &page->view->profile->events.items[event];
	int digits = snprintf(NULL, 0, "%" PRIu64, page->totals[event].samples);
	int for_name = page->view->events.count > 1
			       ? (int)text_width(described->name) - PERCENT_COLUMNS - 1
			       : 0;

	return MAX(MAX(digits, for_name), (int)strlen("Samples"));
}

/* The line stays open for the headings of other columns. */
static void write_figure_headings(const struct page *page)
{
	if (page->view->events.count > 1) {
		vec_for_each (event, &page->view->events) {
			const char *name = page->view->profile->events.items[*event].name;
			int columns = PERCENT_COLUMNS + 1 + count_columns(page, *event);

			fprintf(page->stream, "%*s", columns - (int)text_width(name), "");
			text_write(page->stream, name);
			fputs(event == vec_last(&page->view->events) ? "\n" : "  ", page->stream);
		}
	}
	vec_for_each (event, &page->view->events)
		fprintf(page->stream, "Percent %*s  ", count_columns(page, *event), "Samples");
}

/* Null @weights leave the columns empty. */
static void write_figures(const struct page *page, const struct profile_weight *weights)
{
	vec_for_each (event, &page->view->events) {
		int columns = count_columns(page, *event);

		if (!weights || !weights[*event].samples) {
			fprintf(page->stream, "%*s", PERCENT_COLUMNS + 1 + columns + 2, "");
			continue;
		}

		double percent =
			weight_percent(weights[*event], page->totals[*event], page->view->weight);
		set_style(page, style_of_percent(percent));
		fprintf(page->stream, "%*.2f%% %*" PRIu64 "  ", PERCENT_COLUMNS - 1, percent,
			columns, weights[*event].samples);
		set_style(page, STYLE_PLAIN);
	}
}

/* Of the first event. Only the lines of managed functions have this column. */
static void write_children_heading(const struct page *page)
{
	if (page->annotation->function->managed)
		fputs(CHILDREN_HEADING "  ", page->stream);
}

static void write_children(const struct page *page, const struct annotated_line *line)
{
	const struct annotate_view *view = page->view;
	int columns = strlen(CHILDREN_HEADING);

	if (!page->annotation->function->managed)
		return;
	if (!line->children || !view->events.count ||
	    !line->children[view->events.items[0]].samples) {
		fprintf(page->stream, "%*s  ", columns, "");
		return;
	}

	uint32_t event = view->events.items[0];
	double percent = weight_percent(line->children[event],
					view->profile->events.items[event].total, view->weight);

	set_style(page, style_of_percent(percent));
	fprintf(page->stream, "%*.2f%%  ", columns - 1, percent);
	set_style(page, STYLE_PLAIN);
}

struct sonde_error *annotate_write_list(FILE *stream, const struct annotate_view *view,
					const annotate_function_vec *functions)
{
	CLEANUP(page_free) struct page page = { stream, view };

	TRY(use_event_totals(&page));
	write_figure_headings(&page);
	fputs("Function\n", stream);
	vec_for_each (listed, functions) {
		const struct annotate_function *function = *listed;

		write_figures(&page, function->weights);
		if (function->managed) {
			buffer_append_string(&page.text, function->name);
		} else if (function->symbol) {
			symbol_demangle(function->symbol, DEMANGLE_SIGNATURE, &page.text);
			buffer_printf(&page.text, " at 0x%" PRIx64, function->symbol->start);
		} else {
			buffer_append_string(&page.text, "code with no symbol");
		}
		buffer_printf(&page.text, " in %s", function->dso);
		end_line(&page, "");
	}
	return buffer_check(&page.text);
}

static void write_title(struct page *page)
{
	const struct annotate_function *function = page->annotation->function;
	const struct annotate_view *view = page->view;

	symbol_demangle(function->symbol, DEMANGLE_SIGNATURE, &page->text);
	flush_text(page, STYLE_BOLD);
	if (function->managed)
		buffer_printf(&page->text, " in %s",
			      *function->managed->file ? function->managed->file : function->dso);
	else
		buffer_printf(&page->text, " in %s: %s, %s bytes at 0x%" PRIx64, function->dso,
			      page->annotation->arch->name,
			      amount_count(function->symbol->size_bytes).text,
			      function->symbol->start);
	end_line(page, "");
	vec_for_each (index, &view->events) {
		const struct profile_event *event = &view->profile->events.items[*index];

		buffer_printf(&page->text, "%s: %s samples, %.2f%% of all; shares are of the %s %s",
			      event->name, amount_count(function->weights[*index].samples).text,
			      weight_percent(function->weights[*index], event->total, view->weight),
			      view->global_shares ? "recording's" : "function's",
			      view->weight == WEIGHT_PERIOD ? "period" : "samples");
		end_line(page, "");
	}
	if (function->managed)
		fputs(CHILDREN_HEADING " is a line with all that it calls, as a share of all\n",
		      page->stream);
}

/* A line or a part, on its way into a summary. */
struct ranked {
	uint64_t weight;
	uint32_t index;
};

typedef VEC(struct ranked) ranked_vec;

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->index, b->index);
}

static struct sonde_error *rank(const struct page *page, const struct profile_weight *weights,
				size_t index, ranked_vec *ranking)
{
	const u32_vec *events = &page->view->events;

	vec_for_each (event, events)
		if (weights[*event].samples)
			return vec_push(ranking,
					(struct ranked){ weight_of(weights[events->items[0]],
								   page->view->weight),
							 index });
	return NULL;
}

/* Writes the heading, and cuts @ranking to the rows that are to follow. */
static void begin_summary(struct page *page, const char *title, ranked_vec *ranking)
{
	vec_sort(ranking, compare_ranked);
	putc('\n', page->stream);
	write_figure_headings(page);
	write_children_heading(page);
	buffer_append_string(&page->text, title);
	if (ranking->count > SUMMARY_ROWS && !page->view->full) {
		buffer_printf(&page->text, " (%d of %zu)", SUMMARY_ROWS, ranking->count);
		ranking->count = SUMMARY_ROWS;
	}
	end_line(page, "");
}

static void append_place(struct page *page, const char *file, uint32_t number)
{
	buffer_printf(&page->text, "%s:%" PRIu32, path_last_part(file), number);
}

static void append_source(struct page *page, const struct annotated_line *line)
{
	const char *text = line->text ? line->text + strspn(line->text, " \t") : "";

	if (*text)
		buffer_printf(&page->text, "  %s", text);
}

static struct sonde_error *write_hottest_lines(struct page *page)
{
	const struct annotation *annotation = page->annotation;
	CLEANUP(vec_free) ranked_vec ranking = { 0 };
	size_t columns = 0;

	vec_for_each (line, &annotation->lines)
		TRY(rank(page, line->children ?: line->weights, line - annotation->lines.items,
			 &ranking));
	if (!ranking.count)
		return NULL;
	begin_summary(page, "Hottest lines", &ranking);
	vec_for_each (row, &ranking) {
		const struct annotated_line *line = &annotation->lines.items[row->index];

		append_place(page, line->file, line->number);
		columns = MAX(columns, MIN(page->text.bytes.count, WIDEST_PADDING));
		buffer_clear(&page->text);
	}
	vec_for_each (row, &ranking) {
		const struct annotated_line *line = &annotation->lines.items[row->index];

		write_figures(page, line->weights);
		write_children(page, line);
		append_place(page, line->file, line->number);
		if (line->text || line->part)
			buffer_printf(&page->text, "%*s",
				      (int)(columns - MIN(columns, page->text.bytes.count)), "");
		append_source(page, line);
		if (line->part)
			buffer_printf(&page->text, "  (in %s)",
				      annotation->parts.items[line->part].name);
		end_line(page, "");
	}
	return NULL;
}

/* A report with inlining on gives these a row each. */
static struct sonde_error *write_parts(struct page *page)
{
	const struct annotation *annotation = page->annotation;
	CLEANUP(vec_free) ranked_vec ranking = { 0 };

	for (size_t i = 0; i < annotation->parts.count; i++)
		TRY(rank(page, annotation->parts.items[i].weights, i, &ranking));
	if (!ranking.count || vec_last(&ranking)->index == 0)
		return NULL;
	begin_summary(page, "Own and inlined code", &ranking);
	vec_for_each (row, &ranking) {
		const struct annotated_part *part = &annotation->parts.items[row->index];

		write_figures(page, part->weights);
		buffer_printf(&page->text, "%s%s", part->name, part->inlined ? " (inlined)" : "");
		end_line(page, "");
	}
	return NULL;
}

static void write_rate(const struct page *page, int columns, uint64_t part, uint64_t whole)
{
	if (whole)
		fprintf(page->stream, "%*.1f%%  ", columns - 1,
			100.0 * (double)part / (double)whole);
	else
		fprintf(page->stream, "%*s  ", columns, "");
}

static void write_flow(const struct page *page, const struct annotated_instruction *instruction)
{
	struct annotated_flow flow = { 0 };

	if (!page->annotation->has_flow)
		return;
	if (instruction && instruction_transfers(&instruction->code))
		flow = instruction->flow;
	write_rate(page, strlen("100.0%"), flow.runs_ended, flow.runs);
	write_rate(page, strlen("Mispredicted"), flow.mispredicted, flow.taken);
}

/* Starts a line that stands above instruction @index. */
static void begin_aside(const struct page *page, size_t index, const struct profile_weight *weights)
{
	char gutter[LISTING_GUTTER_BYTES];

	listing_draw_above(&page->listing, index, gutter);
	write_figures(page, weights);
	write_flow(page, NULL);
	fprintf(page->stream, "%*s  %s%s", page->address_columns + page->encoding_columns, "",
		gutter, *gutter ? " " : "");
}

static void write_source(struct page *page, size_t index)
{
	const struct annotation *annotation = page->annotation;
	const struct annotated_instruction *instruction = &annotation->instructions.items[index];
	const struct annotated_line *line = &annotation->lines.items[instruction->line];
	struct source_chain chain = instruction->chain;

	begin_aside(page, index, NULL);
	append_place(page, line->file, line->number);
	append_source(page, line);
	for (uint32_t i = 0; i + 1 < chain.count; i++) {
		buffer_append_string(&page->text, i ? ", in " : "  (in ");
		demangle(chain.frames[i].function ?: "?", DEMANGLE_NAME, &page->text);
	}
	if (chain.count > 1) {
		const struct source_frame *call = &chain.frames[chain.count - 1];

		buffer_append_string(&page->text, ", inlined at ");
		append_place(page, call->file ?: "?", call->line);
		buffer_append_string(&page->text, ")");
	}

	uint32_t event = page->view->events.count ? page->view->events.items[0] : 0;
	if (line->weights[event].samples)
		buffer_printf(&page->text, "  [line: %.2f%%, %" PRIu64 "]",
			      weight_percent(line->weights[event], page->totals[event],
					     page->view->weight),
			      line->weights[event].samples);
	end_line(page, STYLE_CYAN);
}

static void write_encoding(const struct page *page, const struct instruction *code)
{
	const struct annotation *annotation = page->annotation;
	uint64_t start = code->address - annotation->instructions.items->code.address;
	int filled = 0;

	for (size_t i = 0; annotation->encodings && i < code->size_bytes; i++)
		filled += fprintf(page->stream, " %02x", annotation->encodings[start + i]);
	fprintf(page->stream, "%*s", MAX(page->encoding_columns - filled, 0), "");
}

static void write_instruction(struct page *page, size_t index)
{
	const struct annotated_instruction *instruction =
		&page->annotation->instructions.items[index];
	char gutter[LISTING_GUTTER_BYTES], label[16] = "";
	int mnemonic_bytes = instruction->code.operands_at;

	listing_draw(&page->listing, index, gutter);
	if (instruction->label)
		snprintf(label, sizeof(label), ".L%" PRIu32 ":", instruction->label);
	write_figures(page, instruction->weights);
	write_flow(page, instruction);
	fprintf(page->stream, "%*" PRIx64, page->address_columns, instruction->code.address);
	write_encoding(page, &instruction->code);
	fprintf(page->stream, "  %s%s%-*s", gutter, *gutter ? " " : "", page->label_columns, label);

	annotate_append_instruction(page->annotation, instruction, &page->text);
	if (instruction->target_index != ANNOTATE_NONE && !page->listing.rows.items[index].leaves)
		buffer_append_string(&page->text, instruction->target_index > index ? " v" : " ^");
	if (page->text.failed)
		return;

	const char *text = buffer_string(&page->text);
	fprintf(page->stream, "%-*.*s", text[mnemonic_bytes] ? MNEMONIC_COLUMNS + 1 : 0,
		mnemonic_bytes, text);
	text_write(page->stream, text + mnemonic_bytes);
	putc('\n', page->stream);
	buffer_clear(&page->text);
}

/* Moves *@index past the stretch. Its samples are on its one line, so the column still adds up. */
static struct sonde_error *write_fold(struct page *page, size_t *index)
{
	CLEANUP(vec_free) VEC(struct profile_weight) weights = { 0 };
	const struct listing *listing = &page->listing;
	size_t first = *index;

	TRY(vec_resize(&weights, page->view->profile->events.count));
	for (; *index < listing->rows.count && !listing->rows.items[*index].shown; ++*index)
		vec_for_each (event, &page->view->events)
			weight_add(&weights.items[*event],
				   page->annotation->instructions.items[*index].weights[*event]);
	begin_aside(page, first, weights.items);
	buffer_printf(&page->text, "... %s cold instructions folded",
		      amount_count(*index - first).text);
	end_line(page, STYLE_FAINT);
	return NULL;
}

/* The same line of an inlined function is another place if it was called from another. */
static bool is_same_place(const struct annotated_instruction *a,
			  const struct annotated_instruction *b)
{
	return a->line == b->line && a->chain.count == b->chain.count &&
	       a->chain.frames[a->chain.count - 1].line == b->chain.frames[b->chain.count - 1].line;
}

static struct sonde_error *write_listing(struct page *page)
{
	const struct annotation *annotation = page->annotation;
	const struct annotated_instruction *sourced = NULL;
	uint32_t labels = 0;

	TRY(listing_build(page->view, annotation, &page->listing));
	vec_for_each (instruction, &annotation->instructions) {
		labels = MAX(labels, instruction->label);
		if (annotation->encodings)
			page->encoding_columns =
				MAX(page->encoding_columns,
				    (int)strlen(" ff") * instruction->code.size_bytes);
	}
	page->label_columns = labels ? snprintf(NULL, 0, ".L%" PRIu32 ": ", labels) : 2;
	page->address_columns =
		snprintf(NULL, 0, "%7" PRIx64, vec_last(&annotation->instructions)->code.address);

	putc('\n', page->stream);
	write_figure_headings(page);
	fprintf(page->stream, "%s%*s\n", annotation->has_flow ? " Taken  Mispredicted  " : "",
		page->address_columns, "Address");
	for (size_t i = 0; i < annotation->instructions.count;) {
		const struct annotated_instruction *instruction =
			&annotation->instructions.items[i];

		if (!page->listing.rows.items[i].shown) {
			TRY(write_fold(page, &i));
			sourced = NULL;
			continue;
		}
		if (instruction->line != ANNOTATE_NONE &&
		    !(sourced && is_same_place(sourced, instruction))) {
			write_source(page, i);
			sourced = instruction;
		}
		write_instruction(page, i++);
	}
	return NULL;
}

static struct sonde_error *write_managed_listing(struct page *page)
{
	const struct annotation *annotation = page->annotation;
	bool is_folding = false;

	TRY(listing_build(page->view, annotation, &page->listing));
	putc('\n', page->stream);
	write_figure_headings(page);
	write_children_heading(page);
	fputs("  Line\n", page->stream);
	for (size_t i = 0; i < annotation->lines.count; i++) {
		const struct annotated_line *line = &annotation->lines.items[i];
		bool is_shown = page->listing.rows.items[i].shown;

		vec_for_each (event, &page->view->events)
			is_shown |= (line->children ?: line->weights)[*event].samples > 0;
		if (is_shown || !is_folding) {
			write_figures(page, line->weights);
			write_children(page, line);
			if (is_shown)
				buffer_printf(&page->text, "%6" PRIu32 "  %s", line->number,
					      line->text ?: "");
			else
				buffer_append_string(&page->text, "   ...");
			end_line(page, "");
		}
		is_folding = !is_shown;
	}
	return NULL;
}

struct sonde_error *annotate_write_text(FILE *stream, const struct annotate_view *view,
					const struct annotation *annotation)
{
	CLEANUP(page_free)
	struct page page = { stream, view, annotation->function->weights, annotation };

	if (view->global_shares)
		TRY(use_event_totals(&page));
	write_title(&page);
	TRY(write_hottest_lines(&page));
	TRY(write_parts(&page));
	TRY(annotation->function->managed ? write_managed_listing(&page) : write_listing(&page));
	return buffer_check(&page.text);
}
