#include "views/report/output/firefox_tables.h"

#include "base/index.h"
#include "binary/binary.h"

int64_t firefox_address(struct binary *binary, uint64_t address)
{
	const struct elf_segment *first =
		binary ? elf_file_segment(binary_code_file(binary), PT_LOAD) : NULL;

	return first && address - first->address <= UINT32_MAX ? (int64_t)(address - first->address)
							       : -1;
}

static struct sonde_error *add_string(struct firefox_tables *tables, const char *string,
				      uint32_t *index)
{
	return intern_bytes(&tables->strings, string, strlen(string), index);
}

/* Yields the resource of the binary that @frame is in. */
static struct sonde_error *add_resource(struct firefox_tables *tables,
					const struct profile_frame *frame, uint32_t *index)
{
	struct firefox_libraries *libraries = tables->libraries;
	struct firefox_code resource = { frame };
	uintptr_t key = (uintptr_t)frame->binary;

	*index = FIREFOX_NONE;
	if (!frame->binary)
		return NULL;
	TRY_INDEX(index_map, &libraries->index, key, &libraries->list, &resource.library,
		  frame->binary);
	TRY(add_string(tables, binary_name(frame->binary), &resource.name));
	TRY_INDEX(index_map, &tables->resource_index, key, &tables->resources, index, resource);
	return NULL;
}

static struct sonde_error *add_function(struct firefox_tables *tables,
					const struct profile_frame *frame, uint32_t *index)
{
	const uint32_t *known = index_map_find(&tables->function_index, frame->function);
	struct firefox_function function = { frame, .file = FIREFOX_NONE };

	*index = known ? *known : tables->functions.count;
	if (known)
		return NULL;
	TRY(add_string(tables, tables->profile->functions.items[frame->function].name,
		       &function.name));
	if (frame->file)
		TRY(add_string(tables, frame->file, &function.file));
	TRY(add_resource(tables, frame, &function.resource));
	TRY(vec_push(&tables->functions, function));
	return index_map_set(&tables->function_index, frame->function, *index);
}

/* The first frame in a symbol is never an inlined one, so it has the symbol's name. */
static struct sonde_error *add_symbol(struct firefox_tables *tables, struct firefox_frame *frame)
{
	const struct profile_frame *source = frame->source;
	uint32_t resource;

	frame->symbol = FIREFOX_NONE;
	if (!source->symbol || firefox_address(source->binary, source->symbol->start) < 0)
		return NULL;
	TRY(add_resource(tables, source, &resource));

	struct firefox_code symbol = { source, tables->functions.items[frame->function].name,
				       tables->resources.items[resource].library };
	TRY_INDEX(index_map, &tables->symbol_index, (uintptr_t)source->symbol, &tables->symbols,
		  &frame->symbol, symbol);
	return NULL;
}

static struct sonde_error *add_frame(struct firefox_tables *tables, uint32_t source,
				     uint32_t caller_stack, uint32_t *index)
{
	struct firefox_frame frame = { &tables->profile->frames.items[source] };

	if (frame.source->inlined && caller_stack != FIREFOX_NONE)
		frame.inline_depth = tables->frames.items[tables->stacks.items[caller_stack].frame]
					     .inline_depth +
				     1;

	uint64_t key = pair_key(source, frame.inline_depth);
	const uint32_t *known = index_map_find(&tables->frame_index, key);
	*index = known ? *known : tables->frames.count;
	if (known)
		return NULL;
	TRY(add_function(tables, frame.source, &frame.function));
	TRY(add_symbol(tables, &frame));
	TRY(vec_push(&tables->frames, frame));
	return index_map_set(&tables->frame_index, key, *index);
}

struct sonde_error *firefox_tables_add(struct firefox_tables *tables, uint32_t node,
				       uint32_t *stack)
{
	const struct stack_table *sources = &tables->profile->stacks;
	const uint32_t *known = NULL;

	for (; node && !(known = index_map_find(&tables->stack_index, node));
	     node = stack_table_parent(sources, node))
		TRY(vec_push(&tables->pending_nodes, node));
	*stack = known ? *known : FIREFOX_NONE;

	while (tables->pending_nodes.count) {
		struct firefox_stack next = { *stack };

		node = tables->pending_nodes.items[--tables->pending_nodes.count];
		TRY(add_frame(tables, stack_table_frame(sources, node), next.prefix, &next.frame));
		*stack = tables->stacks.count;
		TRY(vec_push(&tables->stacks, next));
		TRY(index_map_set(&tables->stack_index, node, *stack));
	}
	return NULL;
}

void firefox_tables_free(struct firefox_tables *tables)
{
	vec_free(&tables->stacks);
	vec_free(&tables->frames);
	vec_free(&tables->functions);
	vec_free(&tables->resources);
	vec_free(&tables->symbols);
	intern_table_free(&tables->strings);
	index_map_free(&tables->stack_index);
	index_map_free(&tables->frame_index);
	index_map_free(&tables->function_index);
	index_map_free(&tables->resource_index);
	index_map_free(&tables->symbol_index);
	vec_free(&tables->pending_nodes);
}
