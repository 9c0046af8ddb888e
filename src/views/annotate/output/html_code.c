#include "views/annotate/output/html_code.h"

#include "base/text.h"
#include "binary/binary.h"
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
	struct source_origin origin;
};

struct sonde_error *html_code_begin(struct html_code *code, const struct source_paths *paths)
{
	code->paths = paths;
	TRY(html_document_begin(&code->document));
	json_begin_array(&code->document.json, "listings");
	return NULL;
}

void html_code_free(struct html_code *code)
{
	html_document_free(&code->document);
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
					    .origin = annotation_origin_at(annotation, frame) };

		buffer_clear(&code->scratch);
		if (place.caller == NO_PLACE)
			buffer_append_string(&code->scratch, annotation->function->name);
		else
			binary_name_inlined(annotation->function->binary, frame, &code->scratch);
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

/* A call through a slot of the global offset table goes by the name of the slot. */
static void write_callee(struct json *json, const struct annotated_instruction *instruction)
{
	const char *slot = instruction->reference_name;

	json_bool(json, "leaves", true);
	if (instruction->target_name)
		json_string(json, "callee", instruction->target_name);
	else if (slot && text_ends_with(slot, "@got"))
		json_string(json, "callee", slot);
	if (instruction->code.has_target)
		json_address(json, "calleeAddress", instruction->code.target);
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
	else if (instruction_transfers(&instruction->code) &&
		 instruction->code.kind != INSTRUCTION_RETURN)
		write_callee(json, instruction);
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

static uint64_t stretch_key(const struct symbol *symbol, const struct managed_frame *managed)
{
	return managed ? annotate_managed_key(managed) : (uintptr_t)symbol;
}

struct sonde_error *html_code_add(struct html_code *code, const struct annotation *annotation)
{
	struct json *json = &code->document.json;
	struct code_stretch stretch = { code->addresses.count, annotation->instructions.count };

	TRY(index_map_set(&code->stretch_by_symbol,
			  stretch_key(annotation->function->symbol, annotation->function->managed),
			  code->stretches.count));
	TRY(vec_push(&code->stretches, stretch));
	begin_listing(json, annotation->function);
	json_u64(json, "first", 1 + stretch.first);
	if (annotation->function->managed)
		json_bool(json, "isSource", true);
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

/* The number of the instruction that @frame is at, or 0 if its function was not added. */
static uint32_t html_code_find(const struct html_code *code, const struct profile_frame *frame)
{
	const uint32_t *index = index_map_find(&code->stretch_by_symbol,
					       stretch_key(frame->symbol, frame->managed));
	uint64_t address = frame->managed ? frame->managed->line : frame->address;

	if (!index)
		return 0;

	struct code_stretch stretch = code->stretches.items[*index];
	const uint64_t *addresses = code->addresses.items + stretch.first;
	return stretch.first +
	       PARTITION_POINT(i, stretch.count,
			       addresses[i] - addresses[0] <= address - addresses[0]);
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

static struct sonde_error *write_line(struct json *json, struct source_texts *texts,
				      const char *path, uint32_t number,
				      struct source_origin origin)
{
	const char *text;

	TRY(source_texts_line(texts, path, number, origin, &text));
	if (!text)
		return NULL;
	json_begin_array(json, NULL);
	json_u64(json, NULL, number);
	json_string(json, NULL, text);
	json_end_array(json);
	return NULL;
}

static struct sonde_error *write_warnings(struct json *json, struct notes *notes)
{
	CLEANUP(vec_free) string_vec warnings = { 0 };

	TRY(notes_list(notes, &warnings));
	json_begin_array(json, "warnings");
	vec_for_each (warning, &warnings)
		json_string(json, NULL, *warning);
	json_end_array(json);
	return NULL;
}

static int compare_places(const void *left, const void *right)
{
	const struct code_place *a = left, *b = right;

	return COMPARE(pair_key(a->file, a->line), pair_key(b->file, b->line));
}

/* The lines around one function's may be those of another, in which an edit was seen. */
static struct sonde_error *spread_misfits(struct html_code *code)
{
	CLEANUP(vec_free) VEC(bool) is_misfit = { 0 };

	TRY(vec_resize(&is_misfit, code->strings.strings.count));
	vec_for_each (place, &code->places)
		is_misfit.items[place->file] |= place->origin.is_misfit;
	vec_for_each (place, &code->places)
		place->origin.is_misfit = is_misfit.items[place->file];
	return NULL;
}

/* Writes the lines near @count places of one file, in order, and what is wrong with that file. */
static struct sonde_error *write_file(struct html_code *code, const struct code_place *places,
				      size_t count)
{
	CLEANUP(notes_free) struct notes notes = NOTES_INIT;
	CLEANUP(source_texts_free) struct source_texts texts = { code->paths, &notes };
	struct json *json = &code->document.json;
	const char *path = code->strings.strings.items[places->file];
	uint32_t written = 0;

	json_begin_object(json, NULL);
	json_u64(json, "path", places->file);
	json_begin_array(json, "lines");
	for (const struct code_place *place = places; place < places + count; place++) {
		uint32_t number = MAX(place->line, CONTEXT_LINES + 1U) - CONTEXT_LINES;

		number = MAX(number, written + 1);
		for (; place->line && number <= place->line + CONTEXT_LINES; written = number++)
			TRY(write_line(json, &texts, path, number, place->origin));
	}
	json_end_array(json);
	TRY(write_warnings(json, &notes));
	json_end_object(json);
	return NULL;
}

/* Leaves the places in another order. */
static struct sonde_error *write_files(struct html_code *code)
{
	const struct code_place *places = code->places.items;

	TRY(spread_misfits(code));
	vec_sort(&code->places, compare_places);
	json_begin_array(&code->document.json, "files");
	for (size_t first = 0, end = 0; first < code->places.count; first = end) {
		while (end < code->places.count && places[end].file == places[first].file)
			end++;
		TRY(write_file(code, &places[first], end - first));
	}
	json_end_array(&code->document.json);
	return NULL;
}

/*
 * Ends @code. The page shows the warnings in @notes, which may be null, above every function. It
 * finds those about source files itself, and shows each with its file.
 */
static struct sonde_error *html_page_add_code(struct html_page *page, struct html_code *code,
					      struct notes *notes)
{
	struct json *json = &code->document.json;

	json_end_array(json);
	write_places(json, code);
	TRY(write_files(code));
	TRY(write_warnings(json, notes));
	return html_page_add_document(page, "code", &code->document);
}

struct sonde_error *html_page_end_with_code(struct html_page *page, const struct profile *profile,
					    struct html_code *code, struct notes *notes)
{
	HTML_COLUMN(instructions, "entry.instruction");
	CLEANUP(vec_free) u32_vec instruction_of_frame = { 0 };

	TRY(vec_resize(&instruction_of_frame, profile->frames.count));
	for (size_t i = 0; i < profile->frames.count; i++)
		instruction_of_frame.items[i] = html_code_find(code, &profile->frames.items[i]);
	vec_for_each (entry, &profile->entries)
		html_column_add(&instructions,
				instruction_of_frame
					.items[stack_table_frame(&profile->stacks, entry->node)]);
	TRY(html_page_add_column(page, &instructions));
	TRY(html_page_add_code(page, code, notes));
	return html_page_end(page);
}
