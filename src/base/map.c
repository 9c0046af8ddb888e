#include "base/map.h"

#include "base/huge_pages.h"

void *map_allocate_slots(size_t count, size_t slot_bytes)
{
	size_t size_bytes;

	if (__builtin_mul_overflow(count, slot_bytes, &size_bytes))
		return NULL;

	void *slots = malloc_huge(size_bytes);

	return slots ? memset(slots, 0, size_bytes) : NULL;
}
