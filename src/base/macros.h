/* Compiler attributes and the few expressions that C lacks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define UNUSED __attribute__((unused))
/* To GCC, a function that only prefetches has no effect, and a call that it keeps apart is dropped.
 */
#define PREFETCHER __attribute__((always_inline)) static inline
/* Inlines all that the function calls, so that a local cursor can live in registers. */
#define FLATTEN __attribute__((flatten))
/* Keeps rare or heavy work from taking the registers of the fast path that calls it. */
#define NOINLINE __attribute__((noinline))
#define PRINTF_LIKE(format_index, first_index) \
	__attribute__((format(printf, format_index, first_index)))

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* These evaluate their arguments more than once. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define ALIGN_UP(value, alignment) (((value) + (alignment)-1) / (alignment) * (alignment))

/* The usual sizes. Where they differ, only speed suffers. */
#define CACHE_LINE_BYTES ((size_t)64)
#define HUGE_PAGE_BYTES ((size_t)2 << 20)

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)
