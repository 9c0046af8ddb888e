/* Numbering things by their first appearance, and the keys that such tables go by. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

static inline uint64_t pair_key(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* Two words, or four indexes. */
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
