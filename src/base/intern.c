#include "base/intern.h"

struct sonde_error *intern_bytes(struct intern_table *table, const char *bytes, size_t length,
				 uint32_t *id)
{
	const uint32_t *known = slice_map_find(&table->ids, (struct slice){ bytes, length });

	if (known) {
		*id = *known;
		return NULL;
	}

	const char *copy = arena_strndup(&table->arena, bytes, length);
	if (!copy)
		return error_no_memory();
	*id = table->strings.count;
	TRY(vec_push(&table->strings, copy));
	return slice_map_set(&table->ids, (struct slice){ copy, length }, *id);
}

struct sonde_error *intern_string(struct intern_table *table, const char *string, const char **copy)
{
	uint32_t id;

	TRY(intern_bytes(table, string, strlen(string), &id));
	*copy = table->strings.items[id];
	return NULL;
}

void intern_table_free(struct intern_table *table)
{
	vec_free(&table->strings);
	slice_map_free(&table->ids);
	arena_free(&table->arena);
}
