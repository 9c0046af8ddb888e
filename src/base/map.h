/*
 * The hash map: open addressing with linear probing. A zeroed one is empty and ready.
 *
 *	DEFINE_MAP(count_map, const char *, uint64_t, hash_string, equal_string)
 *
 *	CLEANUP(count_map_free) struct count_map counts = { 0 };
 *	struct count_map_entry *entry;
 *	TRY(count_map_insert(&counts, name, &entry, NULL));
 *	entry->value++;
 *
 * NAME_find() gives the value's address, or null. NAME_insert() finds the entry or adds one with a
 * zeroed value, whose key may then be replaced by an equal copy. NAME_set() adds or overwrites.
 * NAME_remove() says whether the key was there. NAME_prefetch() readies a look-up that is to come.
 *
 * Adding and removing move entries. The map owns neither what keys nor what values point to.
 */
#pragma once

#include "base/error.h"
#include "base/hash.h"

/* Visits the entries in no particular order. The map must not change meanwhile. */
#define map_for_each(entry, map)                                                                \
	for (__auto_type entry = (map)->slots; entry && entry < (map)->slots + (map)->capacity; \
	     entry++)                                                                           \
		if (entry->tag)

/* A slot's tag is its key's hash, made non-zero so that zero can mean empty. */
static inline uint32_t map_tag(uint64_t hash)
{
	return (uint32_t)hash | UINT32_C(1) << 31;
}

/* As calloc(). */
void *map_allocate_slots(size_t count, size_t slot_bytes);

#define DEFINE_MAP(name, key_type, value_type, hash, equal)                                        \
	struct name##_entry {                                                                      \
		key_type key;                                                                      \
		value_type value;                                                                  \
		uint32_t tag;                                                                      \
	};                                                                                         \
	struct name {                                                                              \
		struct name##_entry *slots;                                                        \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	};                                                                                         \
                                                                                                   \
	UNUSED static inline void name##_free(struct name *map)                                    \
	{                                                                                          \
		free(map->slots);                                                                  \
		*map = (struct name){ 0 };                                                         \
	}                                                                                          \
                                                                                                   \
	/* The slot that holds @key, or the empty one where it belongs. */                         \
	static inline struct name##_entry *name##_probe(const struct name *map, key_type key,      \
							uint32_t tag)                              \
	{                                                                                          \
		for (size_t i = tag;; i++) {                                                       \
			struct name##_entry *slot = &map->slots[i & (map->capacity - 1)];          \
			if (!slot->tag || (slot->tag == tag && equal(slot->key, key)))             \
				return slot;                                                       \
		}                                                                                  \
	}                                                                                          \
                                                                                                   \
	UNUSED static inline value_type *name##_find(const struct name *map, key_type key)         \
	{                                                                                          \
		if (!map->count)                                                                   \
			return NULL;                                                               \
		struct name##_entry *slot = name##_probe(map, key, map_tag(hash(key)));            \
		return slot->tag ? &slot->value : NULL;                                            \
	}                                                                                          \
                                                                                                   \
	UNUSED PREFETCHER void name##_prefetch(const struct name *map, key_type key)               \
	{                                                                                          \
		if (!map->capacity)                                                                \
			return;                                                                    \
		struct name##_entry *slot = &map->slots[map_tag(hash(key)) & (map->capacity - 1)]; \
		__builtin_prefetch(slot);                                                          \
		/* The probe may well go on into the next cache line. */                           \
		__builtin_prefetch((char *)(slot + 1) + sizeof(*slot) - 1);                        \
	}                                                                                          \
                                                                                                   \
	__attribute__((noinline)) static struct sonde_error *name##_grow(struct name *map)         \
	{                                                                                          \
		size_t capacity = map->capacity ? 2 * map->capacity : 16;                          \
		struct name##_entry *slots = map_allocate_slots(capacity, sizeof(*slots));         \
		if (!slots)                                                                        \
			return error_no_memory();                                                  \
		map_for_each (entry, map) {                                                        \
			size_t i = entry->tag;                                                     \
			while (slots[i & (capacity - 1)].tag)                                      \
				i++;                                                               \
			slots[i & (capacity - 1)] = *entry;                                        \
		}                                                                                  \
		free(map->slots);                                                                  \
		map->slots = slots;                                                                \
		map->capacity = capacity;                                                          \
		return NULL;                                                                       \
	}                                                                                          \
                                                                                                   \
	UNUSED MUST_CHECK static inline struct sonde_error *name##_insert(                         \
		struct name *map, key_type key, struct name##_entry **entry, bool *added)          \
	{                                                                                          \
		if (unlikely(map->count >= map->capacity - map->capacity / 4))                     \
			TRY(name##_grow(map));                                                     \
		uint32_t tag = map_tag(hash(key));                                                 \
		*entry = name##_probe(map, key, tag);                                              \
		if (added)                                                                         \
			*added = !(*entry)->tag;                                                   \
		if (!(*entry)->tag) {                                                              \
			**entry = (struct name##_entry){ .key = key, .tag = tag };                 \
			map->count++;                                                              \
		}                                                                                  \
		return NULL;                                                                       \
	}                                                                                          \
                                                                                                   \
	UNUSED MUST_CHECK static inline struct sonde_error *name##_set(                            \
		struct name *map, key_type key, value_type value)                                  \
	{                                                                                          \
		struct name##_entry *entry;                                                        \
		TRY(name##_insert(map, key, &entry, NULL));                                        \
		entry->value = value;                                                              \
		return NULL;                                                                       \
	}                                                                                          \
                                                                                                   \
	UNUSED static inline bool name##_remove(struct name *map, key_type key)                    \
	{                                                                                          \
		if (!map->count)                                                                   \
			return false;                                                              \
		size_t mask = map->capacity - 1;                                                   \
		size_t hole = name##_probe(map, key, map_tag(hash(key))) - map->slots;             \
		if (!map->slots[hole].tag)                                                         \
			return false;                                                              \
		/* Pull back each follower whose probe sequence passes through the hole. */        \
		for (size_t i = (hole + 1) & mask; map->slots[i].tag; i = (i + 1) & mask) {        \
			if (((i - map->slots[i].tag) & mask) >= ((i - hole) & mask)) {             \
				map->slots[hole] = map->slots[i];                                  \
				hole = i;                                                          \
			}                                                                          \
		}                                                                                  \
		map->slots[hole].tag = 0;                                                          \
		map->count--;                                                                      \
		return true;                                                                       \
	}

/* The common case: from a number to an index in some vector. */
DEFINE_MAP(index_map, uint64_t, uint32_t, hash_u64, equal_u64)
