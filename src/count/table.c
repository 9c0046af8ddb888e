#include "count/table.h"

void count_table_free(struct count_table *table)
{
	vec_for_each (row, &table->rows)
		vec_free(&row->runs);
	vec_free(&table->rows);
	arena_free(&table->strings);
}

static int compare_names(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : COMPARE(a != NULL, b != NULL);
}

int count_key_compare_places(const struct count_key *a, const struct count_key *b)
{
	return compare_names(a->cgroup, b->cgroup) ?: COMPARE(a->tid, b->tid) ?: COMPARE(a->cpu, b->cpu);
}

static int compare_keys(const struct count_key *a, const struct count_key *b)
{
	return count_key_compare_places(a, b) ?: COMPARE(a->request, b->request) ?: compare_names(a->pmu, b->pmu);
}

static struct sonde_error *own_strings(struct count_table *table, struct count_row *row)
{
	const char **strings[] = { &row->key.cgroup, &row->key.pmu, &row->label.event,
				   &row->label.unit, &row->label.thread_name };

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
		if (!*strings[i])
			continue;
		*strings[i] = arena_strdup(&table->strings, *strings[i]);
		if (!*strings[i])
			return error_no_memory();
	}
	return NULL;
}

struct sonde_error *count_table_row(struct count_table *table, const struct count_key *key,
				    const struct count_label *label, struct count_row **row)
{
	size_t index = PARTITION_POINT(i, table->rows.count,
				       compare_keys(&table->rows.items[i].key, key) < 0);

	if (index == table->rows.count || compare_keys(&table->rows.items[index].key, key) != 0) {
		struct count_row added = { .key = *key, .label = *label };

		TRY(own_strings(table, &added));
		TRY(vec_splice(&table->rows, index, 0, &added, 1));
	}
	*row = &table->rows.items[index];
	/* One core type may have an event that another lacks. */
	(*row)->label.supported |= label->supported;
	return NULL;
}

void count_table_clear(struct count_table *table)
{
	vec_for_each (row, &table->rows)
		row->count = (struct sonde_count){ 0 };
	table->elapsed_ns = 0;
}
