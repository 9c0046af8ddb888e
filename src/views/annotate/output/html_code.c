#include "views/annotate/output/html_code.h"

#include "binary/elf/symbol.h"
#include "views/annotate/output/writers.h"

enum {
	/* The page holds only the lines of a file that are this near to one with instructions. */
	CONTEXT_LINES = 6,
	NO_PLACE = -1,
};

struct code_stretch {
	uint32_t first;
	uint32_t count;
};

/* A line of a function. If that was inlined, @caller is the place of the call. */
struct code_place {
	int32_t caller;
	/* Ids of strings. */
	uint32_t function;
	uint32_t file;
	uint32_t line;
	uid_t author;
};

struct sonde_error *html_code_begin(struct html_code *code, const struct source_paths *paths)
{
	code->texts.paths = paths;
	TRY(html_document_begin(&code->document));
	json_begin_array(&code->document.json, "listings");
	return NULL;
}

void html_code_free(struct html_code *code)
{
	html_document_free(&code->document);
	source_texts_free(&code->texts);
	vec_free(&code->addresses);
	vec_free(&code->stretches);
	index_map_free(&code->stretch_by_symbol);
	intern_table_free(&code->strings);
	vec_free(&code->places);
	quad_map_free(&code->place_index);
	buffer_free(&code->scratch);
}

static struct sonde_error *string_id(struct html_code *code, const char *text, uint32_t *id)
{
	return intern_bytes(&code->strings, text, strlen(text), id);
}

/* Yields the innermost place of @chain, in the function of @annotation. */
static struct sonde_error *find_place(struct html_code *code, const struct annotation *annotation,
				      struct source_chain chain, int32_t *index)
{
	*index = NO_PLACE;
	for (uint32_t level = chain.count; level--;) {
		const struct source_frame *frame = &chain.frames[level];
		struct code_place place = { .caller = *index,
					    .line = frame->line,
					    .author = annotation->author };

		buffer_clear(&code->scratch);
		if (place.caller == NO_PLACE)
			buffer_append_string(&code->scratch, annotation->function->name);
		else
			demangle(frame->function ?: "", DEMANGLE_NAME, &code->scratch);
		TRY(buffer_check(&code->scratch));
		TRY(string_id(code, buffer_string(&code->scratch), &place.function));
		TRY(string_id(code, frame->file ?: "", &place.file));

		struct quad key = { pair_key(place.caller, place.function),
				    pair_key(place.file, place.line) };
		TRY_INDEX(quad_map, &code->place_index, key, &code->places, index, place);
	}
	return NULL;
}

static void write_flow(struct json *json, const struct annotated_flow *flow)
{
	json_begin_object(json, "flow");
	json_u64(json, "taken", flow->taken);
	json_u64(json, "mispredicted", flow->mispredicted);
	json_u64(json, "runs", flow->runs);
	json_u64(json, "runs_ended", flow->runs_ended);
	json_end_object(json);
}

static struct sonde_error *write_instruction(struct html_code *code,
					     const struct annotation *annotation,
					     const struct annotated_instruction *instruction)
{
	struct json *json = &code->document.json;
	int32_t place;

	TRY(vec_push(&code->addresses, instruction->code.address));
	TRY(find_place(code, annotation, instruction->chain, &place));
	buffer_clear(&code->scratch);
	annotate_append_instruction(annotation, instruction, &code->scratch);

	json_begin_object(json, NULL);
	json_u64(json, "offset", instruction->code.address - annotation->function->symbol->start);
	json_string(json, "text", buffer_string(&code->scratch));
	if (place != NO_PLACE)
		json_u64(json, "place", place);
	if (instruction->label)
		json_u64(json, "label", instruction->label);
	if (instruction->target_index != ANNOTATE_NONE)
		json_u64(json, "target", instruction->target_index);
	if (instruction->target_name)
		json_string(json, "callee", instruction->target_name);
	if (instruction_transfers(&instruction->code) &&
	    (instruction->flow.taken || instruction->flow.runs))
		write_flow(json, &instruction->flow);
	json_end_object(json);
	return buffer_check(&code->scratch);
}

static void begin_listing(struct json *json, const struct annotate_function *function)
{
	json_begin_object(json, NULL);
	json_string(json, "name", function->name);
	json_string(json, "library", function->dso);
	json_address(json, "address", function->symbol ? function->symbol->start : 0);
}

struct sonde_error *html_code_add(struct html_code *code, const struct annotation *annotation)
{
	struct json *json = &code->document.json;
	struct code_stretch stretch = { code->addresses.count, annotation->instructions.count };

	TRY(index_map_set(&code->stretch_by_symbol, (uintptr_t)annotation->function->symbol,
			  code->stretches.count));
	TRY(vec_push(&code->stretches, stretch));
	begin_listing(json, annotation->function);
	json_u64(json, "first", 1 + stretch.first);
	json_begin_array(json, "instructions");
	vec_for_each (instruction, &annotation->instructions)
		TRY(write_instruction(code, annotation, instruction));
	json_end_array(json);
	json_end_object(json);
	return html_document_check(&code->document);
}

void html_code_add_failure(struct html_code *code, const struct annotate_function *function,
			   const struct sonde_error *cause)
{
	begin_listing(&code->document.json, function);
	json_string(&code->document.json, "failure", sonde_error_message(cause));
	json_end_object(&code->document.json);
}

uint32_t html_code_find(const struct html_code *code, const struct profile_frame *frame)
{
	const uint32_t *index =
		frame->symbol ? index_map_find(&code->stretch_by_symbol, (uintptr_t)frame->symbol)
			      : NULL;

	if (!index)
		return 0;

	struct code_stretch stretch = code->stretches.items[*index];
	const uint64_t *addresses = code->addresses.items + stretch.first;
	return stretch.first +
	       PARTITION_POINT(i, stretch.count,
			       addresses[i] - addresses[0] <= frame->address - addresses[0]);
}

static void write_places(struct json *json, const struct html_code *code)
{
	json_begin_array(json, "strings");
	vec_for_each (string, &code->strings.strings)
		json_string(json, NULL, *string);
	json_end_array(json);

	json_begin_array(json, "places");
	vec_for_each (place, &code->places) {
		json_begin_array(json, NULL);
		json_i64(json, NULL, place->caller);
		json_u64(json, NULL, place->function);
		json_u64(json, NULL, place->file);
		json_u64(json, NULL, place->line);
		json_end_array(json);
	}
	json_end_array(json);
}

static struct sonde_error *write_line(struct html_code *code, const struct code_place *place,
				      uint32_t number)
{
	struct json *json = &code->document.json;
	const char *text;

	TRY(source_texts_line(&code->texts, code->strings.strings.items[place->file], number,
			      (struct source_origin){ place->author }, &text));
	if (!text)
		return NULL;
	json_begin_array(json, NULL);
	json_u64(json, NULL, place->file);
	json_u64(json, NULL, number);
	json_string(json, NULL, text);
	json_end_array(json);
	return NULL;
}

static int compare_places(const void *left, const void *right)
{
	const struct code_place *a = left, *b = right;

	return COMPARE(pair_key(a->file, a->line), pair_key(b->file, b->line));
}

/* Leaves the places in another order. */
static struct sonde_error *write_excerpts(struct html_code *code)
{
	uint64_t written = 0;

	vec_sort(&code->places, compare_places);
	json_begin_array(&code->document.json, "lines");
	vec_for_each (place, &code->places) {
		uint32_t number = MAX(place->line, CONTEXT_LINES + 1U) - CONTEXT_LINES;

		for (; place->line && number <= place->line + CONTEXT_LINES; number++) {
			if (pair_key(place->file, number) <= written)
				continue;
			written = pair_key(place->file, number);
			TRY(write_line(code, place, number));
		}
	}
	json_end_array(&code->document.json);
	return NULL;
}

struct sonde_error *html_page_add_code(struct html_page *page, struct html_code *code,
				       struct notes *notes)
{
	CLEANUP(vec_free) string_vec warnings = { 0 };
	struct json *json = &code->document.json;

	json_end_array(json);
	write_places(json, code);
	TRY(write_excerpts(code));
	TRY(notes_list(notes, &warnings));
	json_begin_array(json, "warnings");
	vec_for_each (warning, &warnings)
		json_string(json, NULL, *warning);
	json_end_array(json);
	return html_page_add_document(page, "code", &code->document);
}

struct sonde_error *html_page_end_with_code(struct html_page *page, const struct profile *profile,
					    struct html_code *code, struct notes *notes)
{
	HTML_COLUMN(instructions, "entry.instruction");

	vec_for_each (entry, &profile->entries) {
		uint32_t leaf = profile->nodes.items[entry->node].frame;

		html_column_add(&instructions, html_code_find(code, &profile->frames.items[leaf]));
	}
	TRY(html_page_add_column(page, &instructions));
	TRY(html_page_add_code(page, code, notes));
	return html_page_end(page);
}
