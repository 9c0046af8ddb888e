#include "base/huge_pages.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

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

void *realloc_huge(void *block, size_t size_bytes)
{
	if (size_bytes < 2 * HUGE_PAGE_BYTES || size_bytes > SIZE_MAX / 2)
		return realloc(block, size_bytes);

	size_t page_bytes = getpagesize();

	/*
	 * The kernel keeps huge pages whole as it moves a mapping only if that is a multiple of
	 * one. This leaves some room for the allocator's own use.
	 */
	size_bytes = ALIGN_UP(size_bytes + page_bytes, HUGE_PAGE_BYTES) - page_bytes / 2;
	block = realloc(block, size_bytes);
	if (block) {
		size_t offset = (uintptr_t)block % page_bytes;

		madvise((char *)block - offset, offset + size_bytes, MADV_HUGEPAGE);
	}
	return block;
}
