/* Maps from the things that a profile counts to their indexes, for both stages of building one. */
#pragma once

#include "analysis/profile.h"

static inline uint64_t pair_key(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

static inline uint64_t hash_task(struct profile_task task)
{
	return hash_combine(hash_u64(pair_key(task.pid, task.tid)), (uintptr_t)task.comm);
}

static inline bool equal_task(struct profile_task a, struct profile_task b)
{
	return a.pid == b.pid && a.tid == b.tid && a.comm == b.comm;
}

DEFINE_MAP(task_map, struct profile_task, uint32_t, hash_task, equal_task)

/* Four indexes, which is what tells branches apart. */
struct quad {
	uint64_t first;
	uint64_t second;
};

static inline uint64_t hash_quad(struct quad key)
{
	return hash_combine(hash_u64(key.first), key.second);
}

static inline bool equal_quad(struct quad a, struct quad b)
{
	return a.first == b.first && a.second == b.second;
}

DEFINE_MAP(quad_map, struct quad, uint32_t, hash_quad, equal_quad)

struct entry_key {
	uint32_t event, task, cpu, node, access;
};

static inline uint64_t hash_entry(struct entry_key key)
{
	return hash_combine(hash_u64(pair_key(key.event ^ key.access << 8, key.task)),
			    pair_key(key.cpu, key.node));
}

static inline bool equal_entry(struct entry_key a, struct entry_key b)
{
	return a.node == b.node && a.task == b.task && a.event == b.event && a.cpu == b.cpu &&
	       a.access == b.access;
}

DEFINE_MAP(entry_map, struct entry_key, uint32_t, hash_entry, equal_entry)

static inline struct entry_key entry_key(const struct profile_entry *entry)
{
	return (struct entry_key){ entry->event, entry->task, entry->cpu, entry->node,
				   entry->access };
}

static inline struct quad branch_key(const struct profile_branch *branch)
{
	return (struct quad){ pair_key(2 * branch->event + branch->is_run, branch->task),
			      pair_key(branch->from, branch->to) };
}

/*
 * Sets *@index to the place in @table of the item with @key, first appending the last argument if
 * there is none. @map, of type struct @map_type, is the table's index. Returns on failure.
 */
#define TRY_INDEX(map_type, map, key, table, index, ...)           \
	do {                                                       \
		struct map_type##_entry *slot_;                    \
		bool added_;                                       \
		TRY(map_type##_insert(map, key, &slot_, &added_)); \
		if (added_) {                                      \
			slot_->value = (table)->count;             \
			TRY(vec_push(table, __VA_ARGS__));         \
		}                                                  \
		*(index) = slot_->value;                           \
	} while (0)
