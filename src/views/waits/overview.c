#include "views/waits/overview.h"

#include "base/index.h"
#include "base/text.h"
#include "replay/labels.h"
#include "views/waits/idle_threads.h"
#include "views/waits/wait_site.h"

static struct sonde_error *find_key(struct site_chooser *chooser, const struct profile_entry *entry,
				    struct overview_key *key)
{
	static const char blocked[] = "blocked", preempted[] = "preempted",
			  running[] = LABEL_RUNNING;
	const struct profile *profile = chooser->profile;
	enum marker marker = wait_marker(profile, entry);
	const char *lock = wait_label(profile, entry, LABEL_LOCK);
	struct wait_site site;

	TRY(wait_site_find(chooser, entry->node, false, &site));
	*key = (struct overview_key){
		profile->tasks.items[entry->task].comm,
		marker == MARKER_BLOCKED     ? blocked
		: marker == MARKER_PREEMPTED ? preempted
					     : running,
		profile_function_at(profile, site.node)->name,
		wait_label(profile, entry, LABEL_SYSCALL),
		/* A row for each address would scatter what one function waits. */
		lock && !text_starts_with(lock, "0x") ? lock
						      : wait_label(profile, entry, LABEL_FILE),
	};
	return NULL;
}

/* Gives @row_of_entry an item for each entry. Those of idle threads are not to be used. */
static struct sonde_error *find_rows(const struct profile *profile, const task_flag_vec *is_idle,
				     struct overview *overview, u32_vec *row_of_entry)
{
	CLEANUP(site_chooser_free) struct site_chooser chooser = { profile };
	CLEANUP(intern_table_free) struct intern_table keys = { 0 };
	struct overview_key key;

	TRY(vec_resize(row_of_entry, profile->entries.count));
	vec_for_each (entry, &profile->entries) {
		uint32_t *row = &row_of_entry->items[entry - profile->entries.items];

		if (is_idle->items[entry->task]) {
			overview->idle_ns += entry->weight.period;
			continue;
		}
		TRY(find_key(&chooser, entry, &key));
		TRY(intern_bytes(&keys, (const char *)&key, sizeof(key), row));
		if (*row == overview->rows.count)
			TRY(vec_push(&overview->rows, (struct overview_row){ key }));
		if (!frame_is_wait(profile_function_at(profile, entry->node)->type))
			overview->rows.items[*row].totals.total_ns += entry->weight.period;
		overview->total_ns += entry->weight.period;
	}
	return NULL;
}

static struct sonde_error *group_idle_threads(const struct profile *profile,
					      const task_flag_vec *is_idle,
					      struct overview *overview)
{
	CLEANUP(index_map_free) struct index_map groups = { 0 };
	uint32_t group;

	vec_for_each (task, &profile->tasks) {
		if (!is_idle->items[task - profile->tasks.items])
			continue;
		TRY_INDEX(index_map, &groups, (uintptr_t)task->comm, &overview->idle, &group,
			  (struct idle_group){ task->comm });
		overview->idle.items[group].threads++;
		overview->idle_threads++;
	}
	return NULL;
}

static int compare_rows(const void *left, const void *right)
{
	const struct overview_row *a = left, *b = right;

	return COMPARE(b->totals.total_ns, a->totals.total_ns)
		       ?: strcmp(a->key.function, b->key.function) ?: strcmp(a->key.comm, b->key.comm);
}

static int compare_groups(const void *left, const void *right)
{
	const struct idle_group *a = left, *b = right;

	return COMPARE(b->threads, a->threads) ?: strcmp(a->comm, b->comm);
}

struct sonde_error *overview_build(const struct profile *profile, bool has_whole_threads,
				   struct overview *overview)
{
	CLEANUP(vec_free) whole_wait_vec waits = { 0 };
	CLEANUP(vec_free) task_flag_vec is_idle = { 0 };
	CLEANUP(vec_free) u32_vec row_of_entry = { 0 };

	TRY(whole_waits_list(profile, &waits));
	TRY(vec_resize(&is_idle, profile->tasks.count));
	if (has_whole_threads)
		TRY(idle_threads_find(profile, &waits, &is_idle));
	TRY(find_rows(profile, &is_idle, overview, &row_of_entry));
	vec_for_each (wait, &waits) {
		if (is_idle.items[wait->entry->task])
			continue;

		uint32_t index = row_of_entry.items[wait->entry - profile->entries.items];
		struct overview_row *row = &overview->rows.items[index];

		wait_totals_add(&row->totals, wait->length_ns);
		row->is_estimate |= wait_label(profile, wait->entry, LABEL_BORROWED) != NULL;
	}
	TRY(group_idle_threads(profile, &is_idle, overview));
	vec_sort(&overview->rows, compare_rows);
	vec_sort(&overview->idle, compare_groups);
	return NULL;
}

void overview_free(struct overview *overview)
{
	vec_free(&overview->rows);
	vec_free(&overview->idle);
}
