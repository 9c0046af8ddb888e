/* Ascending orders for vec_sort() and qsort(). */
#pragma once

#include "base/vec.h"

static inline int compare_u64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static inline void sort_distinct_u64(u64_vec *numbers)
{
	size_t kept = 0;

	vec_sort(numbers, compare_u64);
	vec_for_each (number, numbers)
		if (!kept || numbers->items[kept - 1] != *number)
			numbers->items[kept++] = *number;
	numbers->count = kept;
}
