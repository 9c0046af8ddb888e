/* The source lines and inlined functions that instructions come from. */
#include "base/compare.h"
#include "base/index.h"
#include "binary/binary.h"
#include "binary/elf/symbol_table.h"
#include "views/annotate/annotator.h"
#include "views/annotate/source_fit.h"

typedef VEC(struct source_chain) chain_vec;

/* Leaves the chains empty where there is no debug info. */
static struct sonde_error *resolve(struct annotator *annotator, struct annotator_binary *home,
				   const u64_vec *addresses, chain_vec *chains)
{
	const struct elf_file *file = binary_code_file(home->binary);

	TRY(vec_resize(chains, addresses->count));
	/* An object file's debug info holds no addresses until it is linked. */
	if (annotator->options.no_source || !file || file->type == ET_REL || !addresses->count)
		return NULL;
	if (!home->has_opened_source)
		TRY(binary_open_source(home->binary, SOURCE_LINES, annotator->options.jobs,
				       &home->source));
	home->has_opened_source = true;
	if (!home->source)
		return NULL;
	return source_resolve(home->source, addresses->items, addresses->count, chains->items);
}

struct grouping {
	struct annotator *annotator;
	struct annotation *annotation;
	/* By the address of a name, as the debug info has it and as it is shown. */
	struct index_map part_by_raw_name;
	struct index_map part_index;
	struct quad_map line_index;
};

static void grouping_free(struct grouping *grouping)
{
	index_map_free(&grouping->part_by_raw_name);
	index_map_free(&grouping->part_index);
	quad_map_free(&grouping->line_index);
}

/* As in a report, functions are told apart by the name that is shown. */
static struct sonde_error *find_part(struct grouping *grouping, const char *name, uint32_t *index)
{
	struct annotation *annotation = grouping->annotation;
	size_t count = annotation->parts.count;

	TRY_INDEX(index_map, &grouping->part_index, (uintptr_t)name, &annotation->parts, index,
		  (struct annotated_part){ name, .inlined = count > 0 });
	if (*index < count)
		return NULL;
	return annotator_new_weights(grouping->annotator, &annotation->arena,
				     &annotation->parts.items[*index].weights);
}

static struct sonde_error *find_innermost_part(struct grouping *grouping, struct source_chain chain,
					       uint32_t *index)
{
	const char *raw = chain.count > 1 ? chain.frames[0].function : NULL, *name;
	const uint32_t *known = index_map_find(&grouping->part_by_raw_name, (uintptr_t)raw);

	*index = known ? *known : 0;
	if (known || !raw)
		return NULL;
	binary_name_inlined(grouping->annotation->function->binary, &chain.frames[0],
			    &grouping->annotator->scratch);
	TRY(annotator_keep_name(grouping->annotator, &name));
	TRY(find_part(grouping, name, index));
	return index_map_set(&grouping->part_by_raw_name, (uintptr_t)raw, *index);
}

static struct sonde_error *find_line(struct grouping *grouping, const struct source_frame *frame,
				     uint32_t part, uint32_t *index)
{
	struct annotation *annotation = grouping->annotation;
	struct quad key = { (uintptr_t)frame->file, pair_key(part, frame->line) };
	size_t count = annotation->lines.count;

	TRY_INDEX(quad_map, &grouping->line_index, key, &annotation->lines, index,
		  (struct annotated_line){ frame->file, frame->line, part });
	if (*index < count)
		return NULL;

	struct annotated_line *line = &annotation->lines.items[*index];
	struct source_origin origin = annotation_origin_at(annotation, frame);

	TRY(annotator_new_weights(grouping->annotator, &annotation->arena, &line->weights));
	return source_texts_line(&grouping->annotator->texts, line->file, line->number, origin,
				 &line->text);
}

static struct sonde_error *group_instruction(struct grouping *grouping,
					     struct annotated_instruction *instruction)
{
	struct annotation *annotation = grouping->annotation;
	struct source_chain chain = instruction->chain;

	TRY(find_innermost_part(grouping, chain, &instruction->part));
	if (chain.count && chain.frames[0].file && chain.frames[0].line)
		TRY(find_line(grouping, &chain.frames[0], instruction->part, &instruction->line));
	for (size_t event = 0; event < grouping->annotator->profile->events.count; event++) {
		struct profile_weight weight = instruction->weights[event];

		weight_add(&annotation->parts.items[instruction->part].weights[event], weight);
		if (instruction->line != ANNOTATE_NONE)
			weight_add(&annotation->lines.items[instruction->line].weights[event],
				   weight);
	}
	return NULL;
}

/* Only a file in which the unit defines a function is known to be C or C++. */
static bool fits(const struct annotation *annotation, const source_definition_vec *definitions,
		 const char *file, const string_vec *lines)
{
	bool is_c = false;

	vec_for_each (definition, definitions) {
		is_c |= definition->file == file;
		if (definition->file == file && !source_fits_definition(lines, definition))
			return false;
	}
	vec_for_each (instruction, &annotation->instructions) {
		const struct source_frame *frame = instruction->chain.frames;

		if (is_c && instruction->chain.count && frame->file == file && frame->line &&
		    !source_fits_code(lines, frame->line))
			return false;
	}
	return true;
}

static struct sonde_error *check_fit(struct annotator *annotator, struct source *source,
				     uint64_t address, const char *file,
				     struct annotation *annotation)
{
	const source_definition_vec *definitions;
	const struct source_text *text;

	TRY(source_texts_get(&annotator->texts, file, annotation->origin, &text));
	if (!text->path)
		return NULL;
	TRY(source_locate_definitions(source, address, &definitions));
	if (!definitions || fits(annotation, definitions, file, &text->lines))
		return NULL;
	return vec_push(&annotation->misfits, file);
}

/* Copying a binary or linking it again makes it newer than an edit that it does not have. */
static struct sonde_error *find_misfits(struct annotator *annotator, struct source *source,
					struct annotation *annotation)
{
	CLEANUP(index_map_free) struct index_map seen = { 0 };

	vec_for_each (instruction, &annotation->instructions) {
		for (uint32_t level = 0; level < instruction->chain.count; level++) {
			const struct source_frame *frame = &instruction->chain.frames[level];

			if (!frame->file || !frame->line || frame->md5 ||
			    index_map_find(&seen, (uintptr_t)frame->file))
				continue;
			TRY(index_map_set(&seen, (uintptr_t)frame->file, 0));
			TRY(check_fit(annotator, source, instruction->code.address, frame->file,
				      annotation));
		}
	}
	return NULL;
}

static struct sonde_error *warn_of_twin(struct annotator *annotator,
					const struct annotate_function *function,
					struct source_chain chain)
{
	const char *described = chain.count ? chain.frames[chain.count - 1].function : NULL, *name;

	if (!described || !(function->symbol->flags & SYMBOL_FOLDED))
		return NULL;
	binary_name_inlined(function->binary, &chain.frames[chain.count - 1], &annotator->scratch);
	TRY(annotator_keep_name(annotator, &name));
	notes_warn(
		annotator->options.notes,
		"%s share one copy of their code, and its lines and inlined calls are those of %s, whichever ran",
		function->name, name);
	return NULL;
}

struct sonde_error *annotate_source(struct annotator *annotator, struct annotator_binary *home,
				    struct annotation *annotation)
{
	const struct elf_file *file = binary_code_file(home->binary);
	CLEANUP(grouping_free)
	struct grouping grouping = { annotator, annotation };
	CLEANUP(vec_free) u64_vec addresses = { 0 };
	CLEANUP(vec_free) chain_vec chains = { 0 };
	uint32_t own_part;

	if (file)
		annotation->origin = (struct source_origin){
			file->status.st_uid, binary_built_realtime_ns(home->binary),
			binary_get_options(home->binary)->ended_realtime_ns
		};
	if (!(annotation->function->symbol->flags & SYMBOL_PLT))
		vec_for_each (instruction, &annotation->instructions)
			TRY(vec_push(&addresses, instruction->code.address));
	TRY(resolve(annotator, home, &addresses, &chains));
	for (size_t i = 0; i < chains.count; i++)
		annotation->instructions.items[i].chain = chains.items[i];
	TRY(find_misfits(annotator, home->source, annotation));
	if (chains.count)
		TRY(warn_of_twin(annotator, annotation->function, chains.items[0]));

	TRY(find_part(&grouping, annotation->function->name, &own_part));
	vec_for_each (instruction, &annotation->instructions)
		TRY(group_instruction(&grouping, instruction));
	return NULL;
}

static bool has_inlined(struct source_chain chain, const char *name, struct buffer *scratch)
{
	for (uint32_t i = 0; i + 1 < chain.count; i++)
		if (chain.frames[i].function &&
		    symbol_is_called(&(struct symbol){ .name = chain.frames[i].function }, name,
				     scratch))
			return true;
	return false;
}

struct sonde_error *annotate_find_inlined(struct annotator *annotator,
					  struct annotator_binary *home, const char *name,
					  annotate_function_vec *functions)
{
	const struct profile *profile = annotator->profile;
	CLEANUP(vec_free) u64_vec addresses = { 0 };
	CLEANUP(vec_free) chain_vec chains = { 0 };
	CLEANUP(buffer_free) struct buffer scratch = { 0 };

	if (!binary_debug_file(home->binary))
		return NULL;
	vec_for_each (indexed, &annotator->functions)
		if ((*indexed)->home == home)
			vec_for_each (entry, &(*indexed)->entries)
				TRY(vec_push(&addresses, entry_frame(profile, *entry)->address));
	vec_sort(&addresses, compare_u64);
	TRY(resolve(annotator, home, &addresses, &chains));

	vec_for_each (indexed, &annotator->functions) {
		if ((*indexed)->home != home || !(*indexed)->function.symbol)
			continue;
		vec_for_each (entry, &(*indexed)->entries) {
			uint64_t address = entry_frame(profile, *entry)->address;
			size_t at =
				PARTITION_POINT(i, addresses.count, addresses.items[i] < address);

			if (has_inlined(chains.items[at], name, &scratch)) {
				TRY(vec_push(functions, &(*indexed)->function));
				break;
			}
		}
	}
	return buffer_check(&scratch);
}
