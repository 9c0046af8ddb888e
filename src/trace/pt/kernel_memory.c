#include "trace/pt/kernel_memory.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>

#include "capture/describe.h"

#define KCORE "/proc/kcore"

struct kernel_segment {
	uint64_t address, size_bytes, offset;
};

/* The file cannot be mapped, and is as large as the address space. */
static struct sonde_error *read_segments(struct kernel_memory *memory)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (pread(memory->fd, &header, sizeof(header), 0) != sizeof(header))
		return error_os(errno, "cannot read " KCORE);
	for (size_t i = 0; i < header.e_phnum; i++) {
		if (pread(memory->fd, &segment, sizeof(segment),
			  header.e_phoff + i * sizeof(segment)) != sizeof(segment))
			return error_os(errno, "cannot read " KCORE);
		if (segment.p_type == PT_LOAD)
			TRY(vec_push(&memory->segments,
				     (struct kernel_segment){ segment.p_vaddr, segment.p_filesz,
							      segment.p_offset }));
	}
	return NULL;
}

struct sonde_error *kernel_memory_open(struct kernel_memory *memory, const struct meta *meta)
{
	uint64_t boot_id = meta_number(meta, FACT_BOOT_ID);

	*memory = (struct kernel_memory){ -1 };
	if (!boot_id || boot_id != describe_boot_id())
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "the kernel's part of the trace cannot be decoded: that takes a "
				 "recording that sonde made since the last boot\n"
				 "pass the text that 'perf script --itrace=be' makes of it");
	memory->fd = open(KCORE, O_RDONLY | O_CLOEXEC);
	if (memory->fd < 0)
		return error_advise(error_os(errno, "cannot read the kernel's code from " KCORE),
				    "only root can decode the kernel's part of a trace");
	return read_segments(memory);
}

void kernel_memory_close(struct kernel_memory *memory)
{
	closep(&memory->fd);
	vec_free(&memory->segments);
}

size_t kernel_memory_read(const struct kernel_memory *memory, uint64_t address, void *bytes,
			  size_t size_bytes)
{
	vec_for_each (segment, &memory->segments) {
		uint64_t distance = address - segment->address;

		if (distance >= segment->size_bytes)
			continue;
		ssize_t result =
			pread(memory->fd, bytes, MIN(size_bytes, segment->size_bytes - distance),
			      segment->offset + distance);
		return MAX(result, 0);
	}
	return 0;
}
