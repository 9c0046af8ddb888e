/* A 64-bit kernel's memory, from /proc/kcore or from a file of that form with a part of it. */
#pragma once

#include <elf.h>

#include "base/vec.h"

#define KCORE_PATH "/proc/kcore"

/* A zeroed one can be closed, and holds nothing. */
struct kcore {
	bool is_open;
	int fd;
	VEC(Elf64_Phdr) segments;
};

/* Takes @fd, even on failure. */
MUST_CHECK struct sonde_error *kcore_open(struct kcore *kcore, int fd);
MUST_CHECK struct sonde_error *kcore_open_running(struct kcore *kcore);
void kcore_close(struct kcore *kcore);

/* Returns how many bytes there were. Any thread may call this. */
size_t kcore_read(const struct kcore *kcore, uint64_t address, void *bytes, size_t size_bytes);

/* Yields a nameless file of that form with the code of the running kernel and its modules. */
MUST_CHECK struct sonde_error *kcore_copy_code(int *fd);
