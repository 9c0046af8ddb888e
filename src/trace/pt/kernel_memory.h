/* The running kernel's code. It patches itself as it boots, so no file has what the CPU ran. */
#pragma once

#include "base/vec.h"
#include "perfdata/meta.h"

struct kernel_memory {
	int fd;
	VEC(struct kernel_segment) segments;
};

/* Opens /proc/kcore if @meta is of this very boot. Close @memory even after a failure. */
MUST_CHECK struct sonde_error *kernel_memory_open(struct kernel_memory *memory,
						  const struct meta *meta);
void kernel_memory_close(struct kernel_memory *memory);

/* Returns how many bytes there were. Any thread may call this. */
size_t kernel_memory_read(const struct kernel_memory *memory, uint64_t address, void *bytes,
			  size_t size_bytes);
