#include "base/mapped_file.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/mapping_guard.h"

struct sonde_error *mapped_file_open(struct mapped_file *file, int fd, uint64_t size_bytes,
				     const char *name)
{
	*file = (struct mapped_file){ 0 };
	if (!size_bytes)
		return NULL;
	if (size_bytes > PTRDIFF_MAX)
		return error_new(SONDE_ERROR_LIMIT, "%s is too large for this address space", name);

	void *bytes = mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return error_os(errno, "cannot map %s", name);

	struct sonde_error *error = mapping_guard_new(bytes, size_bytes, PROT_READ, &file->guard);

	if (error) {
		munmap(bytes, size_bytes);
		return error;
	}
	file->bytes = bytes;
	file->size_bytes = size_bytes;
	return NULL;
}

bool mapped_file_was_cut(const struct mapped_file *file)
{
	return mapping_guard_saw_cut(file->guard);
}

void mapped_file_release(const struct mapped_file *file, const void *bytes, size_t size_bytes)
{
	size_t offset = (uintptr_t)bytes - (uintptr_t)file->bytes;

	if (offset >= file->size_bytes)
		return;

	/* A fault maps its neighbours too, up to a whole huge page of the cache. */
	size_t before = MIN((uintptr_t)bytes % HUGE_PAGE_BYTES, offset);
	size_t after = -((uintptr_t)bytes + size_bytes) % HUGE_PAGE_BYTES;

	madvise((char *)bytes - before, before + MIN(size_bytes + after, file->size_bytes - offset),
		MADV_DONTNEED);
}

void mapped_file_close(struct mapped_file *file)
{
	if (file->guard) {
		mapping_guard_free(file->guard);
		munmap((void *)file->bytes, file->size_bytes);
	}
	*file = (struct mapped_file){ 0 };
}
