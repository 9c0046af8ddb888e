/*
 * Another process's memory at one moment, for walks that follow many pointers. A system call for
 * each would cost too much, but one walk mostly reads what the last did, and that is fetched with
 * one call at the start. As with struct memory, a read that fails yields zeros and is remembered.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "os/memory.h"

enum {
	SNAPSHOT_BLOCK_BYTES = 256
};

struct snapshot_block {
	uint64_t address;
	/* For how many walks it has not been read. */
	uint32_t age;
};

/* What walks of one kind have read lately, in the order of the addresses. Zeroed, it is empty. */
typedef VEC(struct snapshot_block) snapshot_forecast;

/* A zeroed one is ready. */
struct snapshot {
	struct memory memory;
	snapshot_forecast blocks;
	VEC(struct iovec) pieces;
	VEC(uint8_t) bytes;
	/* The blocks before this one were forecast. The others are found through the map. */
	size_t forecast_count;
	struct index_map added;
	/* Indexes of blocks, by the low bits of their addresses. Any may be out of date. */
	uint16_t recent[64];
};

void snapshot_free(struct snapshot *snapshot);

void snapshot_begin(struct snapshot *snapshot, pid_t pid, const snapshot_forecast *forecast);

/* Replaces @forecast by one that also knows of this walk. */
void snapshot_end(const struct snapshot *snapshot, snapshot_forecast *forecast);

void snapshot_read(struct snapshot *snapshot, uint64_t address, void *bytes, size_t size_bytes);

DEFINE_TYPED_READ(snapshot, u8, uint8_t)
DEFINE_TYPED_READ(snapshot, u16, uint16_t)
DEFINE_TYPED_READ(snapshot, u32, uint32_t)
DEFINE_TYPED_READ(snapshot, u64, uint64_t)
