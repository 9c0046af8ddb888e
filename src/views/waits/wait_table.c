#include "views/waits/wait_table.h"

#include "base/index.h"
#include "base/text.h"
#include "perfdata/wait_cause.h"
#include "views/waits/wait_site.h"
#include "views/waits/whole_waits.h"

bool wait_table_suits(const struct meta *meta, const char *label)
{
	bool is_lock = equal_string(label, LABEL_LOCK);
	size_t tracepoints = 0;

	if (wait_causes_are_recorded(meta))
		return is_lock || equal_string(label, LABEL_FILE) ||
		       equal_string(label, LABEL_SYSCALL);
	vec_for_each (event, &meta->events)
		tracepoints += event->name && text_starts_with(event->name, "lock:contention_");
	return is_lock && tracepoints >= 2;
}

/* Where the waits of one of the profile's entries go. */
struct destination {
	bool is_found, has_releaser, is_borrowed;
	/* NO_ROW if they have no such label. */
	uint32_t row;
	uint32_t site, releaser;
};

#define NO_ROW UINT32_MAX

struct table_builder {
	struct wait_table *table;
	struct site_chooser chooser;
	struct index_map row_of_name;
	VEC(struct destination) destinations;
	string_vec functions;
};

static void table_builder_free(struct table_builder *builder)
{
	site_chooser_free(&builder->chooser);
	index_map_free(&builder->row_of_name);
	vec_free(&builder->destinations);
	vec_free(&builder->functions);
}

/* In the kernel, the frames below the unlocking function are only those of any wake-up. */
static struct sonde_error *list_releaser(struct table_builder *builder, const char *lines,
					 bool in_kernel)
{
	string_vec *functions = &builder->functions;
	size_t first = 0;
	uint32_t id;

	for (functions->count = 0; *lines; lines += *lines == '\n') {
		size_t length = strcspn(lines, "\n");

		TRY(intern_bytes(&builder->table->names, lines, length, &id));
		TRY(vec_push(functions, builder->table->names.strings.items[id]));
		if (in_kernel && function_handles_kernel_lock(*vec_last(functions)))
			first = functions->count - 1;
		lines += length;
	}
	return vec_splice(functions, 0, first, NULL, 0);
}

static struct sonde_error *find_destination(struct table_builder *builder,
					    const struct profile_entry *entry,
					    struct destination *destination)
{
	const struct profile *profile = builder->chooser.profile;
	struct wait_table *table = builder->table;
	const char *name = wait_label(profile, entry, table->label);
	const char *waker = wait_label(profile, entry, LABEL_WAKER);
	bool is_lock = equal_string(table->label, LABEL_LOCK);
	bool in_kernel = is_lock && wait_is_for_kernel_lock(profile, entry);
	struct wait_site site;

	*destination = (struct destination){ true, is_lock && waker,
					     wait_label(profile, entry, LABEL_BORROWED), NO_ROW };
	if (!name || equal_string(name, UNKNOWN_NAME))
		return NULL;
	TRY_INDEX(index_map, &builder->row_of_name, (uintptr_t)name, &table->rows,
		  &destination->row, (struct wait_row){ name });

	struct wait_row *row = &table->rows.items[destination->row];

	TRY(wait_site_find(&builder->chooser, entry->node, in_kernel, &site));
	TRY(wait_site_list(profile, site, &builder->functions));
	TRY(vec_push(&builder->functions, profile->tasks.items[entry->task].comm));
	TRY(weighed_stacks_find(&row->sites, &builder->functions, &destination->site));
	if (!destination->has_releaser)
		return NULL;
	TRY(list_releaser(builder, waker, in_kernel));
	return weighed_stacks_find(&row->releasers, &builder->functions, &destination->releaser);
}

static void weigh(struct weighed_stack *stack, uint64_t length_ns, bool is_estimate)
{
	stack->count++;
	stack->total_ns += length_ns;
	stack->is_estimate |= is_estimate;
}

static struct sonde_error *add_wait(struct table_builder *builder, const struct whole_wait *wait)
{
	const struct profile *profile = builder->chooser.profile;
	struct destination *destination =
		&builder->destinations.items[wait->entry - profile->entries.items];
	struct wait_table *table = builder->table;

	if (!destination->is_found)
		TRY(find_destination(builder, wait->entry, destination));
	if (destination->row == NO_ROW) {
		if (equal_string(wait_label(profile, wait->entry, LABEL_SYSCALL) ?: "",
				 UNKNOWN_NAME))
			wait_totals_add(&table->unknown, wait->length_ns);
		return NULL;
	}

	struct wait_row *row = &table->rows.items[destination->row];

	wait_totals_add(&table->all, wait->length_ns);
	wait_totals_add(&row->totals, wait->length_ns);
	row->borrowed_waits += destination->is_borrowed;
	weigh(&row->sites.list.items[destination->site], wait->length_ns, destination->is_borrowed);
	if (destination->has_releaser)
		weigh(&row->releasers.list.items[destination->releaser], wait->length_ns, false);
	return NULL;
}

static int compare_rows(const void *left, const void *right)
{
	const struct wait_row *a = left, *b = right;

	return COMPARE(b->totals.total_ns, a->totals.total_ns) ?: strcmp(a->name, b->name);
}

struct sonde_error *wait_table_build(const struct profile *profile, const char *label,
				     struct wait_table *table)
{
	CLEANUP(table_builder_free) struct table_builder builder = { table, { profile } };
	CLEANUP(vec_free) whole_wait_vec waits = { 0 };

	table->label = label;
	TRY(whole_waits_list(profile, &waits));
	TRY(vec_resize(&builder.destinations, profile->entries.count));
	vec_for_each (wait, &waits)
		TRY(add_wait(&builder, wait));
	vec_sort(&table->rows, compare_rows);
	vec_for_each (row, &table->rows) {
		weighed_stacks_sort(&row->sites);
		weighed_stacks_sort(&row->releasers);
	}
	return NULL;
}

void wait_table_free(struct wait_table *table)
{
	vec_for_each (row, &table->rows) {
		weighed_stacks_free(&row->sites);
		weighed_stacks_free(&row->releasers);
	}
	vec_free(&table->rows);
	intern_table_free(&table->names);
}
