#include "base/map.h"

#include <sys/mman.h>

/* A large table is read at random and used all over, which is the best case for huge pages. */
void *map_allocate_slots(size_t count, size_t slot_bytes)
{
	size_t size_bytes;
	void *slots;

	if (__builtin_mul_overflow(count, slot_bytes, &size_bytes) || size_bytes < HUGE_PAGE_BYTES)
		return calloc(count, slot_bytes);
	if (posix_memalign(&slots, HUGE_PAGE_BYTES, size_bytes) != 0)
		return NULL;
	madvise(slots, size_bytes, MADV_HUGEPAGE);
	return memset(slots, 0, size_bytes);
}
