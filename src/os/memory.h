/*
 * The memory of another process, which runs on meanwhile. It takes the right to trace that process.
 * As with a cursor, a read that fails yields zeros and is remembered, so a chain of them needs one
 * check at its end.
 */
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include "base/macros.h"

struct memory {
	pid_t pid;
	/* Of the first failure, after which nothing is read. */
	int errnum;
};

void memory_read(struct memory *memory, uint64_t address, void *bytes, size_t size_bytes);

/* Reads up to the first page that is not there, which is no failure. Returns how much. */
size_t memory_read_some(struct memory *memory, uint64_t address, void *bytes, size_t size_bytes);

/* Reads @item_bytes at each address, with few system calls. Returns how many items it got. */
size_t memory_gather(struct memory *memory, const uint64_t *addresses, size_t count,
		     size_t item_bytes, void *items);

/* Reads @pieces one behind the other, with one system call. Returns how many bytes it got. */
size_t memory_read_pieces(struct memory *memory, const struct iovec *pieces, size_t count,
			  void *bytes, size_t size_bytes);

/* A longer string is cut to fit. */
void memory_string(struct memory *memory, uint64_t address, char *text, size_t size_bytes);

/* Defines SOURCE_NAME(), which reads one value through SOURCE_read(). */
#define DEFINE_TYPED_READ(source, name, type)                                     \
	static inline type source##_##name(struct source *from, uint64_t address) \
	{                                                                         \
		type value;                                                       \
		source##_read(from, address, &value, sizeof(value));              \
		return value;                                                     \
	}

DEFINE_TYPED_READ(memory, u16, uint16_t)
DEFINE_TYPED_READ(memory, u32, uint32_t)
DEFINE_TYPED_READ(memory, u64, uint64_t)
/* As wide as sonde's own pointers. */
DEFINE_TYPED_READ(memory, word, uintptr_t)
