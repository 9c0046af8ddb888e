/* Maps from the things that a profile counts to their indexes, for both stages of building one. */
#pragma once

#include "base/index.h"
#include "views/profile/profile.h"

static inline uint64_t hash_task(struct profile_task task)
{
	return hash_combine(hash_u64(pair_key(task.pid, task.tid)), (uintptr_t)task.comm);
}

static inline bool equal_task(struct profile_task a, struct profile_task b)
{
	return a.pid == b.pid && a.tid == b.tid && a.comm == b.comm &&
	       generation_equal(a.generation, b.generation);
}

DEFINE_MAP(task_map, struct profile_task, uint32_t, hash_task, equal_task)

struct entry_key {
	uint32_t event, task, cpu, node, labels;
};

static inline uint64_t hash_entry(struct entry_key key)
{
	return hash_combine(hash_u64(pair_key(key.event ^ key.labels << 8, key.task)),
			    pair_key(key.cpu, key.node));
}

static inline bool equal_entry(struct entry_key a, struct entry_key b)
{
	return a.node == b.node && a.task == b.task && a.event == b.event && a.cpu == b.cpu &&
	       a.labels == b.labels;
}

DEFINE_MAP(entry_map, struct entry_key, uint32_t, hash_entry, equal_entry)

static inline struct entry_key entry_key(const struct profile_entry *entry)
{
	return (struct entry_key){ entry->event, entry->task, entry->cpu, entry->node,
				   entry->labels };
}

static inline struct quad branch_key(const struct profile_branch *branch)
{
	return (struct quad){ pair_key(2 * branch->event + branch->is_run, branch->task),
			      pair_key(branch->from, branch->to) };
}
