/* Fast hashes for in-memory tables. The values are never stored, so they are free to change. */
#pragma once

#include <string.h>

#include "base/macros.h"

/* Folds @value into @state. Every input bit reaches both halves of the result. */
static inline uint64_t hash_combine(uint64_t state, uint64_t value)
{
	uint64_t mixed = (state ^ value) * UINT64_C(0x9e3779b97f4a7c15);

	return mixed ^ (mixed >> 32);
}

static inline uint64_t hash_u64(uint64_t value)
{
	return hash_combine(hash_combine(0, value), 0);
}

uint64_t hash_bytes(const void *bytes, size_t size);

static inline uint64_t hash_string(const char *string)
{
	return hash_bytes(string, strlen(string));
}

static inline bool equal_u64(uint64_t a, uint64_t b)
{
	return a == b;
}

static inline bool equal_string(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}
