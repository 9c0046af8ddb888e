#include "views/waits/whole_waits.h"

#include "base/index.h"
#include "base/text.h"
#include "perfdata/wait_cause.h"
#include "perfdata/wall_clock.h"
#include "replay/labels.h"

#define LOCK_END_EVENT "lock:contention_end"

static void require_label(struct sample_options *needs, const char *name)
{
	for (size_t i = 0; i < needs->label_count; i++)
		if (equal_string(needs->labels[i], name))
			return;
	needs->labels[needs->label_count++] = name;
}

void whole_waits_require(const struct meta *meta, struct sample_options *needs)
{
	static const char *const labels[] = { LABEL_SYSCALL, LABEL_LOCK, LABEL_FILE, LABEL_WAKER,
					      LABEL_BORROWED };

	needs->leaf_only = false;
	needs->keep_samples = true;
	/* For the source files of an interpreter's frames, which tell whose code they are. */
	needs->detail = MAX(needs->detail, DETAIL_LEAF_ADDRESSES);
	/* The idle threads of all CPUs have one number, and may contend at once. */
	needs->keep_cpus |= meta->tracing_data != NULL;
	for (size_t i = 0; wait_causes_are_recorded(meta) && i < ARRAY_SIZE(labels); i++)
		require_label(needs, labels[i]);
}

const char *wait_label(const struct profile *profile, const struct profile_entry *entry,
		       const char *name)
{
	const string_vec *names = &profile->label_names;

	for (size_t i = 0; i < names->count; i++) {
		const char *value = profile->label_values.items[entry->labels * names->count + i];

		if (equal_string(names->items[i], name))
			return equal_string(value, LABEL_ABSENT) ? NULL : value;
	}
	return NULL;
}

bool wait_is_for_kernel_lock(const struct profile *profile, const struct profile_entry *entry)
{
	return text_ends_with(wait_label(profile, entry, LABEL_LOCK) ?: "", KERNEL_LOCK_SUFFIX);
}

/* A thread's latest wait, or its contention for one lock. */
struct open_wait {
	const struct profile_entry *entry;
	/* For a wait, its end so far and its place in the list. For contention, its start. */
	uint64_t time_ns;
	size_t place;
};

DEFINE_MAP(open_map, struct quad, struct open_wait, hash_quad, equal_quad)

static struct sonde_error *find_open(struct open_map *open, const struct profile *profile,
				     const struct profile_entry *entry, const char *lock,
				     struct open_wait **wait)
{
	int32_t tid = profile->tasks.items[entry->task].tid;
	struct open_map_entry *slot;

	TRY(open_map_insert(open,
			    (struct quad){ pair_key(tid, tid ? 0 : entry->cpu), (uintptr_t)lock },
			    &slot, NULL));
	*wait = &slot->value;
	return NULL;
}

/* A thread runs between two waits, so only the slices of one can touch. */
static struct sonde_error *add_slice(struct open_wait *open, const struct profile_entry *entry,
				     const struct profile_sample *sample, whole_wait_vec *waits)
{
	if (!open->entry || open->time_ns != sample->time_ns - sample->period) {
		open->place = waits->count;
		TRY(vec_push(waits, (struct whole_wait){ 0 }));
	}
	open->entry = waits->items[open->place].entry = entry;
	open->time_ns = sample->time_ns;
	waits->items[open->place].length_ns += sample->period;
	return NULL;
}

struct sonde_error *whole_waits_list(const struct profile *profile, whole_wait_vec *waits)
{
	CLEANUP(open_map_free) struct open_map opened = { 0 };
	struct open_wait *open;

	vec_for_each (sample, &profile->samples) {
		const struct profile_entry *entry = &profile->entries.items[sample->entry];
		const struct profile_event *event = &profile->events.items[entry->event];

		if (frame_is_wait(profile_function_at(profile, entry->node)->type)) {
			TRY(find_open(&opened, profile, entry, NULL, &open));
			TRY(add_slice(open, entry, sample, waits));
			continue;
		}

		const char *lock = event->is_clock ? NULL : wait_label(profile, entry, LABEL_LOCK);

		if (!lock)
			continue;
		TRY(find_open(&opened, profile, entry, lock, &open));
		/* A mutex begins again when it stops spinning. So does one whose end was lost. */
		if (text_starts_with(event->name, LOCK_BEGIN_EVENT) &&
		    (!open->entry || profile->quality.lost_samples))
			*open = (struct open_wait){ entry, sample->time_ns };
		else if (text_starts_with(event->name, LOCK_END_EVENT) && open->entry)
			TRY(vec_push(waits,
				     (struct whole_wait){ TAKE(open->entry),
							  sample->time_ns - open->time_ns }));
	}
	return NULL;
}
