/* The index from a profile to its functions, and the ways of choosing among them. */
#include "views/annotate/annotator.h"

#include "base/parse.h"
#include "base/text.h"
#include "binary/binary.h"
#include "binary/elf/symbol_table.h"
#include "replay/site.h"

enum {
	/* Functions are too many for the caches, and this many look-ups can wait side by side. */
	ENTRY_GROUP_SIZE = 64
};

static struct sonde_error *index_binary(struct annotator *annotator, struct binary *binary,
					struct annotator_binary **home)
{
	const uint32_t *known = index_map_find(&annotator->binary_index, (uintptr_t)binary);

	*home = known ? annotator->binaries.items[*known]
		      : arena_alloc(&annotator->arena, sizeof(**home));
	if (known || !*home)
		return known ? NULL : error_no_memory();
	(*home)->binary = binary;
	TRY(vec_push(&annotator->binaries, *home));
	return index_map_set(&annotator->binary_index, (uintptr_t)binary,
			     annotator->binaries.count - 1);
}

struct sonde_error *annotator_add_binary(struct annotator *annotator, struct binary *binary)
{
	struct annotator_binary *home;

	return index_binary(annotator, binary, &home);
}

/* Finds the function that @wanted describes, or adds it. */
static struct sonde_error *index_function(struct annotator *annotator,
					  struct annotate_function wanted,
					  struct indexed_function **result)
{
	uint64_t native_key = (uintptr_t)wanted.symbol ?: (uintptr_t)wanted.dso;
	uint64_t key = wanted.managed ? annotate_managed_key(wanted.managed) : native_key;
	const uint32_t *known = index_map_find(&annotator->function_index, key);
	struct indexed_function *indexed = known ? annotator->functions.items[*known]
						 : arena_alloc(&annotator->arena, sizeof(*indexed));

	*result = indexed;
	if (known || !indexed)
		return known ? NULL : error_no_memory();
	if (wanted.binary)
		TRY(index_binary(annotator, wanted.binary, &indexed->home));
	if (wanted.symbol)
		binary_name_symbol(wanted.binary, wanted.symbol, &annotator->scratch);
	else
		buffer_append_string(&annotator->scratch,
				     wanted.managed ? wanted.managed->function : UNKNOWN_NAME);
	TRY(annotator_keep_name(annotator, &wanted.name));
	TRY(annotator_new_weights(annotator, &annotator->arena, &indexed->weights));
	wanted.weights = indexed->weights;
	indexed->function = wanted;
	TRY(vec_push(&annotator->functions, indexed));
	return index_map_set(&annotator->function_index, key, annotator->functions.count - 1);
}

static struct sonde_error *index_frame(struct annotator *annotator,
				       const struct profile_frame *frame,
				       struct indexed_function **indexed)
{
	const struct profile_function *function =
		&annotator->profile->functions.items[frame->function];
	struct annotate_function wanted = { NULL, function->dso, frame->binary, frame->symbol,
					    .is_marker = function->type.kind == FRAME_MARKER };
	struct annotator_binary *home;

	if (frame->managed && !wanted.is_marker) {
		wanted.managed = frame->managed;
		TRY(index_function(annotator, wanted, indexed));
		annotate_span_line(*indexed, frame->managed);
		return NULL;
	}
	/* Twins have one listing, as they have one body. */
	if (frame->symbol && frame->symbol->flags & SYMBOL_TWIN)
		wanted.symbol = binary_find_symbol(frame->binary, frame->symbol->start, 0);
	if (frame->binary && !frame->symbol) {
		TRY(index_binary(annotator, frame->binary, &home));
		TRY(annotate_find_stretch(annotator, home, frame->address, &wanted.symbol));
	}
	return index_function(annotator, wanted, indexed);
}

/* @known has the function of each frame, or null until that is needed. */
static struct sonde_error *index_entry_group(struct annotator *annotator,
					     struct indexed_function **known, size_t first)
{
	const struct profile *profile = annotator->profile;
	const struct profile_entry *entries = &profile->entries.items[first];
	size_t count = MIN(profile->entries.count - first, ENTRY_GROUP_SIZE);
	struct indexed_function *group[ENTRY_GROUP_SIZE];

	for (size_t i = 0; i < count; i++) {
		uint32_t frame = stack_table_frame(&profile->stacks, entries[i].node);

		if (!known[frame])
			TRY(index_frame(annotator, &profile->frames.items[frame], &known[frame]));
		group[i] = known[frame];
	}
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(group[i]->weights);
		if (group[i]->entries.count)
			__builtin_prefetch(vec_last(&group[i]->entries));
	}
	for (size_t i = 0; i < count; i++) {
		TRY(vec_push(&group[i]->entries, first + i));
		weight_add(&group[i]->weights[entries[i].event], entries[i].weight);
	}
	return NULL;
}

static struct sonde_error *index_profile(struct annotator *annotator)
{
	const struct profile *profile = annotator->profile;
	CLEANUP(vec_free) VEC(struct indexed_function *) function_of_frame = { 0 };
	struct indexed_function *indexed;

	TRY(vec_resize(&function_of_frame, profile->frames.count));
	for (size_t first = 0; first < profile->entries.count; first += ENTRY_GROUP_SIZE)
		TRY(index_entry_group(annotator, function_of_frame.items, first));
	for (size_t i = 0; i < profile->branches.count; i++) {
		TRY(index_frame(annotator, &profile->frames.items[profile->branches.items[i].from],
				&indexed));
		TRY(vec_push(&indexed->branches, i));
	}
	/* Managed functions are shown with their callees, so those that only call count too. */
	vec_for_each (frame, &profile->frames)
		if (frame->managed && !frame->managed->is_marker)
			TRY(index_frame(annotator, frame, &indexed));
	return annotate_count_calling_lines(annotator);
}

struct sonde_error *annotator_new(const struct profile *profile,
				  const struct annotate_options *options, struct annotator **result)
{
	CLEANUP(annotator_freep) struct annotator *annotator = calloc(1, sizeof(*annotator));

	if (!annotator)
		return error_no_memory();
	annotator->profile = profile;
	annotator->options = *options;
	annotator->texts =
		(struct source_texts){ &annotator->options.paths,
				       options->quiet_about_files ? NULL : options->notes };
	TRY(index_profile(annotator));
	*result = TAKE(annotator);
	return NULL;
}

void annotator_free(struct annotator *annotator)
{
	if (!annotator)
		return;
	vec_for_each (indexed, &annotator->functions) {
		vec_free(&(*indexed)->entries);
		vec_free(&(*indexed)->branches);
	}
	vec_for_each (home, &annotator->binaries) {
		disassembler_free((*home)->disassembler);
		vec_free(&(*home)->slots);
		vec_free(&(*home)->stretches);
		index_map_free(&(*home)->stretch_index);
		source_closep(&(*home)->source);
	}
	vec_free(&annotator->functions);
	vec_free(&annotator->binaries);
	index_map_free(&annotator->function_index);
	index_map_free(&annotator->binary_index);
	vec_free(&annotator->calling_lines);
	index_map_free(&annotator->calling_line_index);
	source_texts_free(&annotator->texts);
	intern_table_free(&annotator->names);
	buffer_free(&annotator->scratch);
	arena_free(&annotator->arena);
	free(annotator);
}

static int compare_heat(const void *left, const void *right, void *context)
{
	const struct annotate_function *const *pair[] = { left, right }, *a = *pair[0],
					      *b = *pair[1];
	uint32_t event = *(const uint32_t *)context;

	return COMPARE(b->weights[event].period, a->weights[event].period)
		       ?: strcmp(a->dso, b->dso)
		       ?: COMPARE(a->symbol ? a->symbol->start : 0, b->symbol ? b->symbol->start : 0);
}

/* Sorts the functions from index @first on. */
static void sort_by_heat(annotate_function_vec *functions, size_t first, uint32_t event)
{
	if (functions->count > first)
		qsort_r(functions->items + first, functions->count - first,
			sizeof(*functions->items), compare_heat, &event);
}

struct sonde_error *annotator_list_hottest(struct annotator *annotator, uint32_t event,
					   annotate_function_vec *functions)
{
	size_t first = functions->count;

	vec_for_each (indexed, &annotator->functions)
		if ((*indexed)->weights[event].samples)
			TRY(vec_push(functions, &(*indexed)->function));
	sort_by_heat(functions, first, event);
	return NULL;
}

static bool holds_function(const struct profile *profile, const struct indexed_function *indexed,
			   uint32_t function)
{
	vec_for_each (entry, &indexed->entries) {
		for (uint32_t node = profile->entries.items[*entry].node;;
		     node = profile_caller(profile, node)) {
			const struct profile_frame *frame = profile_frame_at(profile, node);

			if (frame->function == function)
				return true;
			if (!frame->inlined)
				break;
		}
	}
	return false;
}

struct sonde_error *annotator_list_holders(struct annotator *annotator, uint32_t function,
					   uint32_t event, annotate_function_vec *functions)
{
	size_t first = functions->count;

	vec_for_each (indexed, &annotator->functions)
		if (holds_function(annotator->profile, *indexed, function))
			TRY(vec_push(functions, &(*indexed)->function));
	sort_by_heat(functions, first, event);
	return NULL;
}

struct sonde_error *annotator_list_symbol(struct annotator *annotator, struct binary *binary,
					  const struct symbol *symbol,
					  annotate_function_vec *functions)
{
	struct annotate_function wanted = { NULL, binary_name(binary), binary, symbol };
	struct indexed_function *indexed;

	TRY(index_function(annotator, wanted, &indexed));
	return vec_push(functions, &indexed->function);
}

/* Code with no symbol is "LIBRARY+0xSTART" or "LIBRARY+0xSTART..0xEND": an address too. */
static bool parse_address(const char *name, struct binary *binary, uint64_t *address)
{
	const char *dso = binary_name(binary);
	char start[32];

	if (text_starts_with(name, dso) && name[strlen(dso)] == '+')
		name += strlen(dso) + 1;
	snprintf(start, sizeof(start), "%.*s", (int)strcspn(name, "."), name);
	return text_starts_with(start, "0x") && parse_u64(start, address);
}

static struct sonde_error *find_in_binary(struct annotator *annotator,
					  struct annotator_binary *home, const char *name,
					  annotate_function_vec *functions)
{
	CLEANUP(vec_free) symbol_vec symbols = { 0 };
	struct binary *binary = home->binary;
	uint64_t address;

	if (parse_address(name, binary, &address)) {
		const struct symbol *symbol = binary_find_symbol(binary, address, UINT64_MAX);

		if (!symbol)
			TRY(annotate_find_stretch(annotator, home, address, &symbol));
		if (symbol && !(symbol->flags & SYMBOL_DATA))
			TRY(vec_push(&symbols, symbol));
	} else {
		TRY(binary_list_functions(binary, name, &symbols));
	}
	vec_for_each (symbol, &symbols)
		TRY(annotator_list_symbol(annotator, binary, *symbol, functions));
	return NULL;
}

static bool has_samples_called(const struct annotator *annotator,
			       const struct annotator_binary *home, const char *name)
{
	CLEANUP(buffer_free) struct buffer scratch = { 0 };

	vec_for_each (indexed, &annotator->functions)
		if ((*indexed)->home == home && (*indexed)->entries.count &&
		    (*indexed)->function.symbol &&
		    symbol_is_called((*indexed)->function.symbol, name, &scratch))
			return true;
	return false;
}

static bool any_has_samples(const annotate_function_vec *functions)
{
	vec_for_each (function, functions)
		if ((*function)->managed ||
		    container_of(*function, struct indexed_function, function)->entries.count)
			return true;
	return false;
}

/* A method goes by its own name too. */
static bool is_managed_function(const struct annotate_function *function, const char *name)
{
	const char *dot = strrchr(function->name, '.');

	return function->managed &&
	       (equal_string(function->name, name) || (dot && equal_string(dot + 1, name)));
}

/* Each way of searching costs more than the one before, so it waits for that to fail. */
static struct sonde_error *search(struct annotator *annotator, const char *name,
				  annotate_function_vec *found)
{
	CLEANUP(vec_free) annotate_function_vec holders = { 0 };

	vec_for_each (indexed, &annotator->functions)
		if (is_managed_function(&(*indexed)->function, name))
			TRY(vec_push(found, &(*indexed)->function));
	vec_for_each (home, &annotator->binaries)
		if (has_samples_called(annotator, *home, name))
			TRY(find_in_binary(annotator, *home, name, found));
	if (any_has_samples(found))
		return NULL;

	found->count = 0;
	vec_for_each (home, &annotator->binaries)
		TRY(find_in_binary(annotator, *home, name, found));
	if (any_has_samples(found))
		return NULL;

	vec_for_each (home, &annotator->binaries)
		TRY(annotate_find_inlined(annotator, *home, name, &holders));
	return holders.count ? vec_splice(found, 0, found->count, holders.items, holders.count)
			     : NULL;
}

struct sonde_error *annotator_find(struct annotator *annotator, const char *name, uint32_t event,
				   annotate_function_vec *functions)
{
	CLEANUP(vec_free) annotate_function_vec found = { 0 };

	TRY(search(annotator, name, &found));
	sort_by_heat(&found, 0, event);
	return vec_append(functions, found.items, found.count);
}

struct sonde_error *annotator_list_all(struct annotator *annotator, struct binary *binary,
				       annotate_function_vec *functions)
{
	CLEANUP(vec_free) symbol_vec symbols = { 0 };
	struct annotator_binary *home;

	TRY(index_binary(annotator, binary, &home));
	TRY(binary_list_functions(binary, NULL, &symbols));
	TRY(annotate_list_nameless(annotator, home, &symbols));
	vec_sort(&symbols, symbol_compare_starts);
	vec_for_each (symbol, &symbols)
		TRY(annotator_list_symbol(annotator, binary, *symbol, functions));
	return NULL;
}
