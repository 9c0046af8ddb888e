/*
 * Where a HotSpot JVM keeps things. It describes its own structures in tables that it exports for
 * debuggers, so little here depends on its version, and nothing on how it was built.
 */
#pragma once

#include "capture/image.h"

/* Offsets of fields, addresses of static ones, and sizes of types. */
enum hotspot_field {
	/* What it takes to name the code cache. */
	HEAP_MEMORY,
	HEAP_SEGMENT_MAP,
	HEAP_SEGMENT_SHIFT,
	SPACE_LOW_ADDRESS,
	SPACE_HIGH_ADDRESS,
	ARRAY_LENGTH,
	ARRAY_DATA,
	BLOCK_IS_USED,
	BLOCK_BYTES,
	BLOB_NAME,
	BLOB_SIZE,
	NMETHOD_METHOD,
	NMETHOD_COMPILE_ID,
	METHOD_CONSTANT_PART,
	METHOD_POOL,
	METHOD_NAME_INDEX,
	METHOD_SIGNATURE_INDEX,
	POOL_BYTES,
	POOL_HOLDER,
	CLASS_NAME,
	SYMBOL_LENGTH,
	SYMBOL_BODY,
	HOTSPOT_NAMING_FIELD_COUNT,

	/* What it also takes to walk stacks. */
	CODE_CACHE_HEAPS = HOTSPOT_NAMING_FIELD_COUNT,
	CODE_CACHE_START,
	CODE_CACHE_END,
	VM_VERSION,
	CALL_STUB_RETURN,
	INTERPRETER_QUEUE,
	QUEUE_START,
	QUEUE_SIZE,
	FLAGS,
	FLAG_COUNT,
	FLAG_BYTES,
	FLAG_NAME,
	FLAG_ADDRESS,
	BLOB_FRAME_WORDS,
	BLOB_FRAME_COMPLETE,
	NMETHOD_BYTES,
	NMETHOD_STUBS,
	NMETHOD_OSR_ENTRY,
	NMETHOD_OSR_BCI,
	NMETHOD_ORIGINAL_PC,
	NMETHOD_PCS,
	NMETHOD_NULL_CHECKS,
	NMETHOD_HANDLERS,
	PC_BYTES,
	PC_OFFSET,
	PC_SCOPE,
	METHOD_CONSTANT_BYTES,
	METHOD_CONSTANT_WORDS,
	METHOD_FLAGS,
	METHOD_CODE_SIZE,
	POOL_CACHE,
	POOL_CLASSES,
	CLASS_METHODS,
	CLASS_SUPER,
	CLASS_SUBCLASS,
	CACHE_BYTES,
	CALL_BYTES,
	CALL_POOL_INDEX,
	LIST_LENGTH,
	LIST_ITEMS,
	PERF_COUNTERS,
	JAVA_HEAP,
	JAVA_HEAP_COLLECTIONS,
	HOTSPOT_WALKING_FIELD_COUNT,

	/* What only some releases have. Java 8 has one heap. */
	CODE_CACHE_HEAP = HOTSPOT_WALKING_FIELD_COUNT,
	CLASS_SOURCE_INDEX,
	POOL_SOURCE_INDEX,
	/* Up to 21, the entries for calls follow the cache itself. */
	CACHE_CALLS,
	/* Up to 22, these are addresses. */
	BLOB_CODE_ADDRESS,
	NMETHOD_ENTRY_ADDRESS,
	NMETHOD_DEOPT_ADDRESS,
	NMETHOD_HANDLE_DEOPT_ADDRESS,
	NMETHOD_SCOPES_ADDRESS,
	NMETHOD_DEPENDENCIES,
	/* From 23 they are offsets, and the debug information lies outside the code cache. */
	BLOB_CODE,
	BLOB_DATA,
	NMETHOD_ENTRY,
	NMETHOD_DEOPT,
	NMETHOD_HANDLE_DEOPT,
	NMETHOD_SCOPES,
	NMETHOD_IMMUTABLE,
	NMETHOD_IMMUTABLE_SIZE,
	/* From 25 the metadata does too, behind the relocations. */
	NMETHOD_METADATA,
	BLOB_MUTABLE,
	BLOB_MUTABLE_SIZE,
	BLOB_RELOCATION_SIZE,
	HOTSPOT_FIELD_COUNT
};

enum {
	HOTSPOT_EXPORT_COUNT = 11,
	/* The releases whose stacks are read. */
	HOTSPOT_OLDEST_VERSION = 11,
	HOTSPOT_NEWEST_VERSION = 25,
};

struct hotspot_layout {
	pid_t pid;
	/* The addresses of the exported variables that lead to the tables. */
	uint64_t exports[HOTSPOT_EXPORT_COUNT];
	uint64_t fields[HOTSPOT_FIELD_COUNT];
	bool has[HOTSPOT_FIELD_COUNT];
};

/* False unless the library with @symbols exports the tables. */
bool hotspot_layout_locate(const struct image_symbols *symbols, uint64_t bias, pid_t pid,
			   struct hotspot_layout *layout);

/* Fills in the fields that there are. It fails until the JVM's library has been initialised. */
bool hotspot_layout_read(struct hotspot_layout *layout);

/* Whether it has all of the first @count fields. */
bool hotspot_layout_covers(const struct hotspot_layout *layout, size_t count);

/* Whether the JVM runs with -XX:+@name. */
bool hotspot_flag_is_on(const struct hotspot_layout *layout, const char *name);

/* A part of the code cache. It is cut into segments, and its map has a byte for each. */
struct code_heap {
	uint64_t start, end, map;
	unsigned int segment_shift;
};

enum {
	HOTSPOT_MAX_HEAPS = 8
};

/* The heaps as they are now. Returns how many. */
size_t hotspot_read_heaps(const struct hotspot_layout *layout,
			  struct code_heap heaps[HOTSPOT_MAX_HEAPS]);
