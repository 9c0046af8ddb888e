#include "views/waits/weighed_stacks.h"

struct sonde_error *weighed_stacks_find(struct weighed_stacks *stacks, const string_vec *functions,
					uint32_t *place)
{
	static const char *const none[1];
	const char *const *names = functions->count ? functions->items : none;
	size_t size_bytes = functions->count * sizeof(*names);

	TRY(intern_bytes(&stacks->index, (const char *)names, size_bytes, place));
	if (*place < stacks->list.count)
		return NULL;
	if (size_bytes && !(names = arena_copy(&stacks->index.arena, names, size_bytes)))
		return error_no_memory();
	return vec_push(&stacks->list, (struct weighed_stack){ names, functions->count });
}

static int compare_stacks(const void *left, const void *right)
{
	const struct weighed_stack *a = left, *b = right;
	int order = COMPARE(b->total_ns, a->total_ns) ?: COMPARE(b->count, a->count);

	for (size_t i = 0; !order && i < MIN(a->function_count, b->function_count); i++)
		order = strcmp(a->functions[i], b->functions[i]);
	return order ?: COMPARE(a->function_count, b->function_count);
}

void weighed_stacks_sort(struct weighed_stacks *stacks)
{
	vec_sort(&stacks->list, compare_stacks);
}

void weighed_stacks_free(struct weighed_stacks *stacks)
{
	vec_free(&stacks->list);
	intern_table_free(&stacks->index);
}
