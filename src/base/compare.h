/* Ascending orders for vec_sort() and qsort(). */
#pragma once

#include "base/macros.h"

static inline int compare_u64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}
