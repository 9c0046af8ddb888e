#include "base/huge_pages.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/macros.h"

void *malloc_huge(size_t size_bytes)
{
	void *block;

	if (size_bytes < HUGE_PAGE_BYTES)
		return malloc(size_bytes);
	if (posix_memalign(&block, HUGE_PAGE_BYTES, size_bytes) != 0)
		return NULL;
	madvise(block, size_bytes, MADV_HUGEPAGE);
	return block;
}
