/*
 * Where a HotSpot JVM keeps things. It describes its own structures in tables that it exports for
 * debuggers, so nothing here depends on its version or on how it was built.
 */
#pragma once

#include "perfdata/record.h"

enum hotspot_field {
	/* These two are addresses. Java 8 has the first, and later ones the second. */
	CODE_CACHE_HEAP,
	CODE_CACHE_HEAPS,
	ARRAY_LENGTH,
	ARRAY_DATA,
	HEAP_MEMORY,
	HEAP_SEGMENT_MAP,
	HEAP_SEGMENT_SHIFT,
	SPACE_LOW_ADDRESS,
	SPACE_HIGH_ADDRESS,
	BLOCK_IS_USED,
	/* This and the next are the sizes of types. */
	BLOCK_BYTES,
	POOL_BYTES,
	BLOB_NAME,
	BLOB_SIZE,
	NMETHOD_METHOD,
	NMETHOD_COMPILE_ID,
	METHOD_CONSTANT_PART,
	METHOD_POOL,
	METHOD_NAME_INDEX,
	METHOD_SIGNATURE_INDEX,
	POOL_HOLDER,
	CLASS_NAME,
	SYMBOL_LENGTH,
	SYMBOL_BODY,
	HOTSPOT_FIELD_COUNT
};

enum {
	HOTSPOT_EXPORT_COUNT = 11
};

struct hotspot_layout {
	pid_t pid;
	/* The addresses of the exported variables that lead to the tables. */
	uint64_t exports[HOTSPOT_EXPORT_COUNT];
	uint64_t fields[HOTSPOT_FIELD_COUNT];
};

/* False unless @mapping is the code of a JVM whose words are as wide as sonde's. */
bool hotspot_layout_locate(const struct mmap_record *mapping, struct hotspot_layout *layout);

/* Fills in the fields. It fails until the JVM's library has been initialised. */
bool hotspot_layout_read(struct hotspot_layout *layout);
