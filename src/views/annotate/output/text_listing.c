#include "views/annotate/output/text_listing.h"

#include <inttypes.h>

#include "base/text.h"
#include "binary/binary.h"
#include "format/amount.h"

enum {
	MNEMONIC_COLUMNS = 7
};

static void write_rate(const struct annotate_page *page, int columns, uint64_t part, uint64_t whole)
{
	if (whole)
		fprintf(page->stream, "%*.1f%%  ", columns - 1,
			100.0 * (double)part / (double)whole);
	else
		fprintf(page->stream, "%*s  ", columns, "");
}

static void write_flow(const struct annotate_page *page,
		       const struct annotated_instruction *instruction)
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
static void begin_aside(const struct annotate_page *page, size_t index,
			const struct profile_weight *weights)
{
	char gutter[LISTING_GUTTER_BYTES];

	listing_draw_above(&page->listing, index, gutter);
	annotate_page_write_figures(page, weights);
	write_flow(page, NULL);
	fprintf(page->stream, "%*s  %s%s", page->address_columns + page->encoding_columns, "",
		gutter, *gutter ? " " : "");
}

static void write_source(struct annotate_page *page, size_t index)
{
	const struct annotation *annotation = page->annotation;
	const struct annotated_instruction *instruction = &annotation->instructions.items[index];
	const struct annotated_line *line = &annotation->lines.items[instruction->line];
	struct source_chain chain = instruction->chain;

	begin_aside(page, index, NULL);
	annotate_page_append_place(page, line->file, line->number);
	annotate_page_append_source(page, line);
	for (uint32_t i = 0; i + 1 < chain.count; i++) {
		buffer_append_string(&page->text, i ? ", in " : "  (in ");
		demangle(chain.frames[i].function ?: "?", DEMANGLE_NAME, &page->text);
	}
	if (chain.count > 1) {
		const struct source_frame *call = &chain.frames[chain.count - 1];

		buffer_append_string(&page->text, ", inlined at ");
		annotate_page_append_place(page, call->file ?: "?", call->line);
		buffer_append_string(&page->text, ")");
	}

	uint32_t event = page->view->events.count ? page->view->events.items[0] : 0;
	if (line->weights[event].samples)
		buffer_printf(&page->text, "  [line: %.2f%%, %" PRIu64 "]",
			      weight_percent(line->weights[event], page->totals[event],
					     page->view->weight),
			      line->weights[event].samples);
	annotate_page_end_line(page, STYLE_CYAN);
}

static void write_encoding(const struct annotate_page *page, const struct instruction *code)
{
	const struct annotation *annotation = page->annotation;
	uint64_t start = code->address - annotation->instructions.items->code.address;
	int filled = 0;

	for (size_t i = 0; annotation->encodings && i < code->size_bytes; i++)
		filled += fprintf(page->stream, " %02x", annotation->encodings[start + i]);
	fprintf(page->stream, "%*s", MAX(page->encoding_columns - filled, 0), "");
}

static void write_instruction(struct annotate_page *page, size_t index)
{
	const struct annotated_instruction *instruction =
		&page->annotation->instructions.items[index];
	char gutter[LISTING_GUTTER_BYTES], label[16] = "";
	int mnemonic_bytes = instruction->code.operands_at;

	listing_draw(&page->listing, index, gutter);
	if (instruction->label)
		snprintf(label, sizeof(label), ".L%" PRIu32 ":", instruction->label);
	annotate_page_write_figures(page, instruction->weights);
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
static struct sonde_error *write_fold(struct annotate_page *page, size_t *index)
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
	annotate_page_end_line(page, STYLE_FAINT);
	return NULL;
}

/* The same line of an inlined function is another place if it was called from another. */
static bool is_same_place(const struct annotated_instruction *a,
			  const struct annotated_instruction *b)
{
	return a->line == b->line && a->chain.count == b->chain.count &&
	       a->chain.frames[a->chain.count - 1].line == b->chain.frames[b->chain.count - 1].line;
}

static struct sonde_error *write_machine_listing(struct annotate_page *page)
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
	annotate_page_write_figure_headings(page);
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

static struct sonde_error *write_managed_listing(struct annotate_page *page)
{
	const struct annotation *annotation = page->annotation;
	bool is_folding = false;

	TRY(listing_build(page->view, annotation, &page->listing));
	putc('\n', page->stream);
	annotate_page_write_figure_headings(page);
	annotate_page_write_children_heading(page);
	fputs("  Line\n", page->stream);
	for (size_t i = 0; i < annotation->lines.count; i++) {
		const struct annotated_line *line = &annotation->lines.items[i];
		bool is_shown = page->listing.rows.items[i].shown;

		vec_for_each (event, &page->view->events)
			is_shown |= (line->children ?: line->weights)[*event].samples > 0;
		if (is_shown || !is_folding) {
			annotate_page_write_figures(page, line->weights);
			annotate_page_write_children(page, line);
			if (is_shown)
				buffer_printf(&page->text, "%6" PRIu32 "  %s", line->number,
					      line->text ?: "");
			else
				buffer_append_string(&page->text, "   ...");
			annotate_page_end_line(page, "");
		}
		is_folding = !is_shown;
	}
	return NULL;
}

struct sonde_error *text_listing_write(struct annotate_page *page)
{
	return page->annotation->function->managed ? write_managed_listing(page)
						   : write_machine_listing(page);
}
