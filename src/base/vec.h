/*
 * The growable array. A zeroed one is empty and ready:
 *
 *	CLEANUP(vec_free) VEC(struct range) ranges = { 0 };
 *	TRY(vec_push(&ranges, (struct range){ start, end }));
 *	vec_for_each (range, &ranges)
 *		total += range->end - range->start;
 *
 * The macros evaluate the vector argument more than once. Growing may move the items.
 */
#pragma once

#include "base/error.h"

#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;
typedef VEC(int) int_vec;
typedef VEC(const char *) string_vec;

MUST_CHECK struct sonde_error *vec_grow(void *vec, size_t item_size, size_t extra);
MUST_CHECK struct sonde_error *vec_resize_bytes(void *vec, size_t item_size, size_t count);
MUST_CHECK struct sonde_error *vec_splice_bytes(void *vec, size_t item_size, size_t index,
						size_t removed, const void *items, size_t added);

/* Releases the array, not what its items point to, and leaves the vector empty. */
void vec_free(void *vec);

/* Makes room for @extra more items. */
#define vec_reserve(vec, extra)                                    \
	(likely((vec)->capacity - (vec)->count >= (size_t)(extra)) \
		 ? NULL                                            \
		 : vec_grow(vec, sizeof(*(vec)->items), extra))

#define vec_push(vec, ...)                                             \
	({                                                             \
		typeof(*(vec)->items) pushed_ = (__VA_ARGS__);         \
		struct sonde_error *push_error_ = vec_reserve(vec, 1); \
		if (likely(!push_error_))                              \
			(vec)->items[(vec)->count++] = pushed_;        \
		push_error_;                                           \
	})

/* Replaces @removed items at @index by @added items from @source, which is not in the vector. */
#define vec_splice(vec, index, removed, source, added)                                            \
	vec_splice_bytes(vec, sizeof(*(vec)->items), index, removed, 1 ? (source) : (vec)->items, \
			 added)

#define vec_append(vec, source, added) vec_splice(vec, (vec)->count, 0, source, added)

/* Sets the count. New items are zeroed. */
#define vec_resize(vec, new_count) vec_resize_bytes(vec, sizeof(*(vec)->items), new_count)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

/* @compare is as for qsort(). The sort is not stable. */
#define vec_sort(vec, compare)                                                             \
	do {                                                                               \
		if ((vec)->count > 1)                                                      \
			qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare); \
	} while (0)

#define vec_for_each(item, vec) \
	for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

/*
 * Binary search: the first index in [0, @count] at which @is_before, an expression in the index
 * variable @i, is false. It must be true for a prefix of the indexes and false for the rest.
 */
#define PARTITION_POINT(i, count, is_before)                  \
	({                                                    \
		size_t low_ = 0, high_ = (count);             \
		while (low_ < high_) {                        \
			size_t i = low_ + (high_ - low_) / 2; \
			if (is_before)                        \
				low_ = i + 1;                 \
			else                                  \
				high_ = i;                    \
		}                                             \
		low_;                                         \
	})
