/* One function's source and instructions, with the samples on each. */
#include <inttypes.h>

#include "base/file.h"
#include "binary/binary.h"
#include "format/amount.h"
#include "tui/page.h"
#include "views/annotate/output/listing.h"

enum {
	FIGURE_COLUMNS = sizeof("Percent  Samples  ") - 1,
	MNEMONIC_COLUMNS = 7,
};

struct code_line {
	uint32_t instruction;
	/* The source line above it. */
	bool is_source;
};

struct code_page {
	struct tui_page page;
	struct annotation annotation;
	struct listing listing;
	VEC(struct code_line) lines;
	/* By instruction. */
	u32_vec line_of;
	int address_columns, label_columns;

	/* The instructions with samples, hottest first, and the one that was last gone to. */
	u32_vec hottest;
	size_t rank;
	/* The lines from which jumps were followed. */
	u32_vec departures;
	struct buffer text;
};

static struct sonde_error *open_function(struct tui *tui, const struct annotate_function *function,
					 uint64_t address);

static struct code_page *code_of(struct tui_page *page)
{
	return container_of(page, struct code_page, page);
}

static const struct annotated_instruction *instruction_on(const struct code_page *code, size_t line)
{
	return &code->annotation.instructions.items[code->lines.items[line].instruction];
}

static double percent_of(const struct code_page *code, const struct profile_weight *weights)
{
	const struct tui *tui = code->page.tui;

	return weight_percent(weights[tui->event], code->annotation.function->weights[tui->event],
			      tui->report->rows.weight);
}

static void draw_heading(struct tui_page *page, struct screen *screen)
{
	const struct annotate_function *function = code_of(page)->annotation.function;

	screen_text(screen, LOOK_BOLD, "Percent  Samples  ");
	screen_printf(screen, LOOK_BOLD, "%s in %s: %s samples", function->name, function->dso,
		      amount_count(function->weights[page->tui->event].samples).text);
}

static void draw_source(struct code_page *code, struct screen *screen, size_t index)
{
	const struct annotation *annotation = &code->annotation;
	const struct annotated_line *line =
		&annotation->lines.items[annotation->instructions.items[index].line];
	char gutter[LISTING_GUTTER_BYTES];

	listing_draw_above(&code->listing, index, gutter);
	screen_printf(screen, LOOK_PLAIN, "%*s  %s ", FIGURE_COLUMNS + code->address_columns, "",
		      gutter);
	screen_printf(screen, LOOK_SOURCE, "%s:%" PRIu32 "  %s", path_last_part(line->file),
		      line->number, line->text ? line->text + strspn(line->text, " \t") : "");
}

static void draw_instruction(struct code_page *code, struct screen *screen, size_t index)
{
	const struct annotated_instruction *instruction =
		&code->annotation.instructions.items[index];
	uint64_t samples = instruction->weights[code->page.tui->event].samples;
	char gutter[LISTING_GUTTER_BYTES], label[16] = "";

	if (samples) {
		screen_percent(screen, percent_of(code, instruction->weights));
		screen_printf(screen, LOOK_PLAIN, "%8" PRIu64 "  ", samples);
	} else {
		screen_printf(screen, LOOK_PLAIN, "%*s", FIGURE_COLUMNS, "");
	}
	listing_draw(&code->listing, index, gutter);
	if (instruction->label)
		snprintf(label, sizeof(label), ".L%" PRIu32 ":", instruction->label);
	screen_printf(screen, LOOK_FAINT,
		      code->annotation.function->managed ? "%*" PRIu64 : "%*" PRIx64,
		      code->address_columns, instruction->code.address);

	buffer_clear(&code->text);
	annotate_append_instruction(&code->annotation, instruction, &code->text);

	const char *text = buffer_string(&code->text);
	int mnemonic_bytes = strnlen(text, instruction->code.operands_at);
	screen_printf(screen, LOOK_PLAIN, "  %s %-*s%-*.*s%s", gutter, code->label_columns, label,
		      MNEMONIC_COLUMNS + 1, mnemonic_bytes, text, text + mnemonic_bytes);
}

static void draw_line(struct tui_page *page, struct screen *screen, size_t index)
{
	struct code_page *code = code_of(page);
	struct code_line line = code->lines.items[index];

	(line.is_source ? draw_source : draw_instruction)(code, screen, line.instruction);
}

static void draw_detail(struct tui_page *page, struct screen *screen)
{
	struct code_page *code = code_of(page);
	const struct annotated_instruction *instruction = instruction_on(code, page->cursor);

	if (instruction->line == ANNOTATE_NONE)
		return;

	const struct annotated_line *line = &code->annotation.lines.items[instruction->line];
	screen_printf(screen, LOOK_PLAIN, "%.2f%% on line %" PRIu32 " of %s",
		      percent_of(code, line->weights), line->number, path_last_part(line->file));
	if (line->part)
		screen_printf(screen, LOOK_PLAIN, ", in %s (inlined)",
			      code->annotation.parts.items[line->part].name);
}

static int compare_heat(const void *left, const void *right, void *context)
{
	const struct code_page *code = context;
	const struct annotated_instruction *instructions = code->annotation.instructions.items;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(percent_of(code, instructions[b].weights),
		       percent_of(code, instructions[a].weights))
		       ?: COMPARE(a, b);
}

static struct sonde_error *rank_instructions(struct tui_page *page)
{
	struct code_page *code = code_of(page);

	code->hottest.count = code->rank = 0;
	for (uint32_t i = 0; i < code->annotation.instructions.count; i++)
		if (code->annotation.instructions.items[i].weights[page->tui->event].samples)
			TRY(vec_push(&code->hottest, i));
	if (code->hottest.count)
		qsort_r(code->hottest.items, code->hottest.count, sizeof(uint32_t), compare_heat,
			code);
	return NULL;
}

/* @step is taken round the ranking. */
static void go_to_hot(struct code_page *code, size_t step)
{
	if (!code->hottest.count) {
		tui_say(code->page.tui, "this function has no samples of its own");
		return;
	}
	code->rank = (code->rank + step) % code->hottest.count;
	page_go_to(&code->page, code->line_of.items[code->hottest.items[code->rank]]);
}

/* A call through "NAME@plt" or "NAME@got" leads to whichever sampled binary has that function. */
static struct sonde_error *find_imported(struct tui *tui, const char *stub,
					 annotate_function_vec *found)
{
	CLEANUP(vec_free) annotate_function_vec namesakes = { 0 };

	if (!stub || !(text_ends_with(stub, "@plt") || text_ends_with(stub, "@got")))
		return NULL;

	CLEANUP(freep) char *name = strndup(stub, strlen(stub) - strlen("@plt"));
	if (!name)
		return error_no_memory();
	TRY(annotator_find(tui->annotator, name, tui->event, &namesakes));
	vec_for_each (function, &namesakes)
		if (!((*function)->symbol->flags & SYMBOL_PLT))
			return vec_push(found, *function);
	return NULL;
}

static struct sonde_error *follow(struct code_page *code)
{
	const struct annotated_instruction *instruction = instruction_on(code, code->page.cursor);
	struct binary *binary = code->annotation.function->binary;
	CLEANUP(vec_free) annotate_function_vec found = { 0 };
	uint64_t target = instruction->code.target;
	struct tui *tui = code->page.tui;

	if (instruction->target_index != ANNOTATE_NONE) {
		TRY(vec_push(&code->departures, code->page.cursor));
		page_go_to(&code->page, code->line_of.items[instruction->target_index]);
		return NULL;
	}
	if (!instruction_transfers(&instruction->code)) {
		tui_say(tui, "this is not a call or a jump");
		return NULL;
	}
	TRY(find_imported(tui, instruction->target_name ?: instruction->reference_name, &found));
	if (found.count)
		return open_function(tui, found.items[0], 0);

	const struct symbol *symbol = NULL;
	if (instruction->code.has_target && !binary_changes_over_time(binary, target))
		symbol = binary_find_symbol(binary, target, UINT64_MAX);
	if (!symbol) {
		tui_say(tui, "where this leads is not known");
		return NULL;
	}
	TRY(annotator_list_symbol(tui->annotator, binary, symbol, &found));
	return open_function(tui, found.items[0], target == symbol->start ? 0 : target);
}

static struct sonde_error *press(struct tui_page *page, int key)
{
	struct code_page *code = code_of(page);

	if (key == PRESS_ENTER || key == PRESS_RIGHT || key == 'f')
		return follow(code);
	if (key == 'n' || key == 'N')
		go_to_hot(code, key == 'n' ? 1 : code->hottest.count - 1);
	else if (key_goes_back(key) && key != 'q' && code->departures.count)
		page_go_to(page, code->departures.items[--code->departures.count]);
	else
		page->is_closed = key_goes_back(key);
	return buffer_check(&code->text);
}

static void free_page(struct tui_page *page)
{
	struct code_page *code = code_of(page);

	annotation_free(&code->annotation);
	listing_free(&code->listing);
	vec_free(&code->lines);
	vec_free(&code->line_of);
	vec_free(&code->hottest);
	vec_free(&code->departures);
	buffer_free(&code->text);
	free(code);
}

static struct sonde_error *lay_out(struct code_page *code)
{
	struct tui *tui = code->page.tui;
	const struct annotation *annotation = &code->annotation;
	struct annotate_view view = { tui->profile, { &tui->event, 1 }, .full = true };
	uint32_t source_line = ANNOTATE_NONE, labels = 0;

	TRY(listing_build(&view, annotation, &code->listing));
	for (uint32_t i = 0; i < annotation->instructions.count; i++) {
		const struct annotated_instruction *instruction =
			&annotation->instructions.items[i];

		if (instruction->line != ANNOTATE_NONE && instruction->line != source_line &&
		    !annotation->function->managed)
			TRY(vec_push(&code->lines, (struct code_line){ i, true }));
		source_line = instruction->line;
		TRY(vec_push(&code->line_of, code->lines.count));
		TRY(vec_push(&code->lines, (struct code_line){ i }));
		labels = MAX(labels, instruction->label);
	}
	code->page.line_count = code->lines.count;
	code->label_columns = snprintf(NULL, 0, ".L%" PRIu32 ": ", labels);
	code->address_columns =
		snprintf(NULL, 0, annotation->function->managed ? "%" PRIu64 : "%" PRIx64,
			 vec_last(&annotation->instructions)->code.address);
	return rank_instructions(&code->page);
}

/* With an @address of 0, the cursor starts on the hottest instruction. */
static struct sonde_error *open_function(struct tui *tui, const struct annotate_function *function,
					 uint64_t address)
{
	static const struct page_kind kind = {
		"Enter follow  Left back  n next hottest  Tab event  ? help  q close",
		draw_heading,
		draw_line,
		draw_detail,
		press,
		rank_instructions,
		free_page,
	};
	CLEANUP(annotation_free) struct annotation annotation = { 0 };
	CLEANUP(sonde_error_freep)
	struct sonde_error *failure = annotator_annotate(tui->annotator, function, &annotation);

	if (failure)
		return text_page_open(tui, "No code to show", sonde_error_message(failure));

	struct code_page *code = malloc(sizeof(*code));
	if (!code)
		return error_no_memory();
	*code = (struct code_page){ { &kind, tui }, annotation };
	annotation = (struct annotation){ 0 };
	TRY(tui_push(tui, &code->page));
	TRY(lay_out(code));
	if (!address)
		go_to_hot(code, 0);
	else
		page_go_to(&code->page,
			   PARTITION_POINT(i, code->lines.count - 1,
					   instruction_on(code, i)->code.address < address));
	return NULL;
}

struct sonde_error *code_page_open(struct tui *tui, uint32_t function)
{
	struct annotate_options options = tui->report->annotate;
	CLEANUP(vec_free) annotate_function_vec found = { 0 };

	options.notes = tui->notes;
	if (!tui->annotator)
		TRY(annotator_new(tui->profile, &options, &tui->annotator));
	TRY(annotator_list_holders(tui->annotator, function, tui->event, &found));
	if (found.count > 1)
		tui_say(tui, "this is the hottest of %zu copies; 'sonde annotate' shows them all",
			found.count);
	/* A function that only calls others holds no samples. */
	vec_for_each (frame, &tui->profile->frames)
		if (!found.count && frame->function == function && frame->symbol)
			TRY(annotator_list_symbol(tui->annotator, frame->binary, frame->symbol,
						  &found));
	if (found.count)
		return open_function(tui, found.items[0], 0);
	tui_say(tui, "there is no code for this");
	return NULL;
}
