/*
 * An ELF file of any class, byte order and architecture, with its headers decoded. It does not
 * change once open, so all threads can share it, which a libelf handle does not allow.
 */
#pragma once

#include <elf.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/build_id.h"
#include "base/cursor.h"
#include "base/mapped_file.h"

struct elf_section {
	/* Empty if the file does not give one. */
	const char *name;
	uint32_t type, link, info;
	/* In a relocatable file, which has no addresses yet, the offset serves as the address. */
	uint64_t flags, address, offset, size_bytes, entry_bytes;
	/* Private: the content of a compressed section, once it has been asked for. */
	struct buffer inflated;
};

struct elf_segment {
	uint32_t type, flags;
	uint64_t offset, address, file_bytes, memory_bytes;
};

struct elf_file {
	char *path;
	/* Zeroed for a file that was made from memory. */
	struct stat status;
	/* Over the whole file, and set to its byte order. */
	struct cursor content;
	bool is_64_bit;
	/* ET_* and EM_*. */
	uint16_t type, machine;
	uint64_t entry;
	struct build_id build_id;
	/* Indexed as in the file. Empty if the section headers are stripped or damaged. */
	VEC(struct elf_section) sections;
	VEC(struct elf_segment) segments;

	struct mapped_file mapping;
	struct buffer memory;
	pthread_mutex_t inflate_lock;
};

/* Refuses whatever is not a regular file without blocking on it. */
MUST_CHECK struct sonde_error *elf_file_open(const char *path, struct elf_file **file);

/* @fd stays the caller's, and is not needed afterwards. */
MUST_CHECK struct sonde_error *elf_file_from_fd(int fd, const char *name, struct elf_file **file);

/* Takes the content of @image, even on failure. */
MUST_CHECK struct sonde_error *elf_file_from_memory(const char *name, struct buffer *image,
						    struct elf_file **file);

void elf_file_close(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file, elf_file_close)

/* These accept a null @file. A section with no content in this file (SHT_NOBITS) is not found. */
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type);

/* The content, inflated if it is compressed (zlib or zstd). Valid until the file is closed. */
MUST_CHECK struct sonde_error *elf_file_read_section(struct elf_file *file,
						     const struct elf_section *section,
						     struct cursor *content);

/* From @address to the end of the loaded segment that holds it; a failed cursor if none does. */
struct cursor elf_file_at_address(const struct elf_file *file, uint64_t address);

/* The address at which the byte at @offset is loaded, before any relocation. */
bool elf_file_address_of_offset(const struct elf_file *file, uint64_t offset, uint64_t *address);

/* Reads an address or size of the file's class. */
static inline uint64_t elf_file_word(const struct elf_file *file, struct cursor *cursor)
{
	return file->is_64_bit ? cursor_u64(cursor) : cursor_u32(cursor);
}
