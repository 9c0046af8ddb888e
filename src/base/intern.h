/*
 * A set of strings that gives each distinct one a lasting copy and a dense id, counted from 0 in
 * the order of first sight. A zeroed table is empty and ready.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"

/* A run of bytes inside something else, with no terminator. */
struct slice {
	const char *bytes;
	size_t length;
};

static inline struct slice slice_of(const char *string)
{
	return (struct slice){ string, strlen(string) };
}

static inline uint64_t hash_slice(struct slice slice)
{
	return hash_bytes(slice.bytes, slice.length);
}

static inline bool equal_slice(struct slice a, struct slice b)
{
	return a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
}

DEFINE_MAP(slice_map, struct slice, uint32_t, hash_slice, equal_slice)

struct intern_table {
	/* Indexed by id, and terminated. */
	string_vec strings;
	struct slice_map ids;
	struct arena arena;
};

MUST_CHECK struct sonde_error *intern_bytes(struct intern_table *table, const char *bytes,
					    size_t length, uint32_t *id);

/* Yields the table's copy, so that equal strings have equal addresses. */
MUST_CHECK struct sonde_error *intern_string(struct intern_table *table, const char *string,
					     const char **copy);

void intern_table_free(struct intern_table *table);
