#include "runtime/hotspot/layout.h"

#include "os/snapshot.h"

enum {
	MAX_ENTRIES = 8192,
	NAME_BYTES = 64,
};

enum export {
	FIELDS,
	FIELD_STRIDE,
	FIELD_TYPE_AT,
	FIELD_NAME_AT,
	FIELD_IS_STATIC_AT,
	FIELD_OFFSET_AT,
	FIELD_ADDRESS_AT,
	TYPES,
	TYPE_STRIDE,
	TYPE_NAME_AT,
	TYPE_SIZE_AT,
	EXPORT_COUNT
};

_Static_assert((int)EXPORT_COUNT == (int)HOTSPOT_EXPORT_COUNT, "each export has a place");

static const char *const export_names[EXPORT_COUNT] = {
	[FIELDS] = "gHotSpotVMStructs",
	[FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[FIELD_TYPE_AT] = "gHotSpotVMStructEntryTypeNameOffset",
	[FIELD_NAME_AT] = "gHotSpotVMStructEntryFieldNameOffset",
	[FIELD_IS_STATIC_AT] = "gHotSpotVMStructEntryIsStaticOffset",
	[FIELD_OFFSET_AT] = "gHotSpotVMStructEntryOffsetOffset",
	[FIELD_ADDRESS_AT] = "gHotSpotVMStructEntryAddressOffset",
	[TYPES] = "gHotSpotVMTypes",
	[TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[TYPE_NAME_AT] = "gHotSpotVMTypeEntryTypeNameOffset",
	[TYPE_SIZE_AT] = "gHotSpotVMTypeEntrySizeOffset",
};

/* A field that has moved between releases has a row for each home. No name is the type's size. */
static const struct {
	enum hotspot_field field;
	const char *type, *name;
} wanted[] = {
	{ CODE_CACHE_HEAP, "CodeCache", "_heap" },
	{ CODE_CACHE_HEAPS, "CodeCache", "_heaps" },
	{ ARRAY_LENGTH, "GenericGrowableArray", "_len" },
	{ ARRAY_LENGTH, "GrowableArrayBase", "_len" },
	{ ARRAY_DATA, "GrowableArray<int>", "_data" },
	{ HEAP_MEMORY, "CodeHeap", "_memory" },
	{ HEAP_SEGMENT_MAP, "CodeHeap", "_segmap" },
	{ HEAP_SEGMENT_SHIFT, "CodeHeap", "_log2_segment_size" },
	{ SPACE_LOW_ADDRESS, "VirtualSpace", "_low" },
	{ SPACE_HIGH_ADDRESS, "VirtualSpace", "_high" },
	{ BLOCK_IS_USED, "HeapBlock::Header", "_used" },
	{ BLOCK_BYTES, "HeapBlock", "" },
	{ POOL_BYTES, "ConstantPool", "" },
	{ BLOB_NAME, "CodeBlob", "_name" },
	{ BLOB_SIZE, "CodeBlob", "_size" },
	{ NMETHOD_METHOD, "nmethod", "_method" },
	{ NMETHOD_METHOD, "CompiledMethod", "_method" },
	{ NMETHOD_COMPILE_ID, "nmethod", "_compile_id" },
	{ METHOD_CONSTANT_PART, "Method", "_constMethod" },
	{ METHOD_POOL, "ConstMethod", "_constants" },
	{ METHOD_NAME_INDEX, "ConstMethod", "_name_index" },
	{ METHOD_SIGNATURE_INDEX, "ConstMethod", "_signature_index" },
	{ POOL_HOLDER, "ConstantPool", "_pool_holder" },
	{ CLASS_NAME, "Klass", "_name" },
	{ SYMBOL_LENGTH, "Symbol", "_length" },
	{ SYMBOL_BODY, "Symbol", "_body" },
	{ SYMBOL_BODY, "Symbol", "_body[0]" },
	{ CODE_CACHE_START, "CodeCache", "_low_bound" },
	{ CODE_CACHE_END, "CodeCache", "_high_bound" },
	{ VM_VERSION, "Abstract_VM_Version", "_vm_major_version" },
	{ CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address" },
	{ INTERPRETER_QUEUE, "AbstractInterpreter", "_code" },
	{ QUEUE_START, "StubQueue", "_stub_buffer" },
	{ QUEUE_SIZE, "StubQueue", "_buffer_limit" },
	{ FLAGS, "JVMFlag", "flags" },
	{ FLAG_COUNT, "JVMFlag", "numFlags" },
	{ FLAG_BYTES, "JVMFlag", "" },
	{ FLAG_NAME, "JVMFlag", "_name" },
	{ FLAG_ADDRESS, "JVMFlag", "_addr" },
	{ BLOB_FRAME_WORDS, "CodeBlob", "_frame_size" },
	{ BLOB_FRAME_COMPLETE, "CodeBlob", "_frame_complete_offset" },
	{ BLOB_CODE_ADDRESS, "CodeBlob", "_code_begin" },
	{ BLOB_CODE, "CodeBlob", "_code_offset" },
	{ BLOB_DATA, "CodeBlob", "_data_offset" },
	{ BLOB_MUTABLE, "CodeBlob", "_mutable_data" },
	{ BLOB_MUTABLE_SIZE, "CodeBlob", "_mutable_data_size" },
	{ BLOB_RELOCATION_SIZE, "CodeBlob", "_relocation_size" },
	{ NMETHOD_BYTES, "nmethod", "" },
	{ NMETHOD_STUBS, "nmethod", "_stub_offset" },
	{ NMETHOD_OSR_ENTRY, "nmethod", "_osr_entry_point" },
	{ NMETHOD_ORIGINAL_PC, "nmethod", "_orig_pc_offset" },
	{ NMETHOD_PCS, "nmethod", "_scopes_pcs_offset" },
	{ NMETHOD_NULL_CHECKS, "nmethod", "_nul_chk_table_offset" },
	{ NMETHOD_HANDLERS, "nmethod", "_handler_table_offset" },
	{ NMETHOD_ENTRY_ADDRESS, "nmethod", "_verified_entry_point" },
	{ NMETHOD_DEOPT_ADDRESS, "CompiledMethod", "_deopt_handler_begin" },
	{ NMETHOD_HANDLE_DEOPT_ADDRESS, "CompiledMethod", "_deopt_mh_handler_begin" },
	{ NMETHOD_SCOPES_ADDRESS, "CompiledMethod", "_scopes_data_begin" },
	{ NMETHOD_DEPENDENCIES, "nmethod", "_dependencies_offset" },
	{ NMETHOD_ENTRY, "nmethod", "_verified_entry_offset" },
	{ NMETHOD_DEOPT, "nmethod", "_deopt_handler_offset" },
	{ NMETHOD_HANDLE_DEOPT, "nmethod", "_deopt_mh_handler_offset" },
	{ NMETHOD_SCOPES, "nmethod", "_scopes_data_offset" },
	{ NMETHOD_IMMUTABLE, "nmethod", "_immutable_data" },
	{ NMETHOD_IMMUTABLE_SIZE, "nmethod", "_immutable_data_size" },
	{ NMETHOD_METADATA, "nmethod", "_metadata_offset" },
	{ PC_BYTES, "PcDesc", "" },
	{ PC_OFFSET, "PcDesc", "_pc_offset" },
	{ PC_SCOPE, "PcDesc", "_scope_decode_offset" },
	{ METHOD_CONSTANT_BYTES, "ConstMethod", "" },
	{ METHOD_CONSTANT_WORDS, "ConstMethod", "_constMethod_size" },
	{ METHOD_FLAGS, "ConstMethod", "_flags" },
	{ METHOD_FLAGS, "ConstMethod", "_flags._flags" },
	{ METHOD_CODE_SIZE, "ConstMethod", "_code_size" },
	{ NMETHOD_OSR_BCI, "nmethod", "_entry_bci" },
	{ POOL_CACHE, "ConstantPool", "_cache" },
	{ POOL_CLASSES, "ConstantPool", "_resolved_klasses" },
	{ CLASS_METHODS, "InstanceKlass", "_methods" },
	{ CLASS_SUPER, "Klass", "_super" },
	{ CLASS_SUBCLASS, "Klass", "_subklass" },
	{ CACHE_BYTES, "ConstantPoolCache", "" },
	{ CACHE_CALLS, "ConstantPoolCache", "_resolved_method_entries" },
	{ CALL_BYTES, "ConstantPoolCacheEntry", "" },
	{ CALL_BYTES, "ResolvedMethodEntry", "" },
	{ CALL_POOL_INDEX, "ConstantPoolCacheEntry", "_indices" },
	{ CALL_POOL_INDEX, "ResolvedMethodEntry", "_cpool_index" },
	{ LIST_LENGTH, "Array<Klass*>", "_length" },
	{ LIST_ITEMS, "Array<Klass*>", "_data[0]" },
	{ PERF_COUNTERS, "PerfMemory", "_prologue" },
	{ JAVA_HEAP, "Universe", "_collectedHeap" },
	{ JAVA_HEAP_COLLECTIONS, "CollectedHeap", "_total_collections" },
	{ CLASS_SOURCE_INDEX, "InstanceKlass", "_source_file_name_index" },
	{ POOL_SOURCE_INDEX, "ConstantPool", "_source_file_name_index" },
};

bool hotspot_layout_locate(const struct image_symbols *symbols, uint64_t bias, pid_t pid,
			   struct hotspot_layout *layout)
{
	layout->pid = pid;
	for (enum export i = 0; i < EXPORT_COUNT; i++) {
		const ElfW(Sym) *symbol = image_symbols_find(symbols, export_names[i]);

		if (!symbol)
			return false;
		layout->exports[i] = symbol->st_value + bias;
	}
	return true;
}

static uint64_t read_pointer(struct snapshot *snapshot, uint64_t address)
{
	uintptr_t pointer;

	snapshot_read(snapshot, address, &pointer, sizeof(pointer));
	return pointer;
}

/* Reads the string that the pointer at @address leads to. False if that is null. */
static bool read_name(struct snapshot *snapshot, uint64_t address, char name[NAME_BYTES])
{
	uint64_t start = read_pointer(snapshot, address);
	size_t length = 0;

	while (start && length < NAME_BYTES - 1 &&
	       (name[length] = (char)snapshot_u8(snapshot, start + length)))
		length++;
	name[length] = '\0';
	return start;
}

static void note_entry(struct hotspot_layout *layout, const char *type, const char *name,
		       uint64_t value)
{
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		if (strcmp(type, wanted[i].type) == 0 && strcmp(name, wanted[i].name) == 0) {
			layout->fields[wanted[i].field] = value;
			layout->has[wanted[i].field] = true;
		}
	}
}

static void read_fields(struct snapshot *snapshot, const uint64_t *at,
			struct hotspot_layout *layout)
{
	char type[NAME_BYTES], name[NAME_BYTES];
	uint64_t entry = at[FIELDS];

	for (size_t i = 0; i < MAX_ENTRIES && read_name(snapshot, entry + at[FIELD_TYPE_AT], type);
	     i++, entry += at[FIELD_STRIDE]) {
		read_name(snapshot, entry + at[FIELD_NAME_AT], name);
		note_entry(layout, type, name,
			   snapshot_u32(snapshot, entry + at[FIELD_IS_STATIC_AT])
				   ? read_pointer(snapshot, entry + at[FIELD_ADDRESS_AT])
				   : snapshot_u64(snapshot, entry + at[FIELD_OFFSET_AT]));
	}
}

static void read_types(struct snapshot *snapshot, const uint64_t *at, struct hotspot_layout *layout)
{
	char type[NAME_BYTES];
	uint64_t entry = at[TYPES];

	for (size_t i = 0; i < MAX_ENTRIES && read_name(snapshot, entry + at[TYPE_NAME_AT], type);
	     i++, entry += at[TYPE_STRIDE])
		note_entry(layout, type, "", snapshot_u64(snapshot, entry + at[TYPE_SIZE_AT]));
}

bool hotspot_layout_read(struct hotspot_layout *layout)
{
	CLEANUP(snapshot_free) struct snapshot snapshot = { { layout->pid } };
	uint64_t at[EXPORT_COUNT];

	for (enum export i = 0; i < EXPORT_COUNT; i++)
		at[i] = i == FIELDS || i == TYPES ? read_pointer(&snapshot, layout->exports[i])
						  : snapshot_u64(&snapshot, layout->exports[i]);
	if (!at[FIELD_STRIDE] || !at[TYPE_STRIDE])
		return false;
	read_fields(&snapshot, at, layout);
	read_types(&snapshot, at, layout);
	return !snapshot.memory.errnum;
}

bool hotspot_layout_covers(const struct hotspot_layout *layout, size_t count)
{
	return !memchr(layout->has, false, count);
}

bool hotspot_flag_is_on(const struct hotspot_layout *layout, const char *name)
{
	CLEANUP(snapshot_free) struct snapshot snapshot = { { layout->pid } };
	const uint64_t *at = layout->fields;
	uint64_t flag = read_pointer(&snapshot, at[FLAGS]);
	uint64_t count = read_pointer(&snapshot, at[FLAG_COUNT]);
	char own[NAME_BYTES];

	for (size_t i = 0; i < count && i < MAX_ENTRIES; i++, flag += at[FLAG_BYTES])
		if (read_name(&snapshot, flag + at[FLAG_NAME], own) && strcmp(own, name) == 0)
			return snapshot_u8(&snapshot,
					   read_pointer(&snapshot, flag + at[FLAG_ADDRESS]));
	return false;
}

static struct code_heap read_heap(struct memory *memory, const uint64_t *at, uint64_t heap)
{
	return (struct code_heap){
		memory_word(memory, heap + at[HEAP_MEMORY] + at[SPACE_LOW_ADDRESS]),
		memory_word(memory, heap + at[HEAP_MEMORY] + at[SPACE_HIGH_ADDRESS]),
		memory_word(memory, heap + at[HEAP_SEGMENT_MAP] + at[SPACE_LOW_ADDRESS]),
		memory_u32(memory, heap + at[HEAP_SEGMENT_SHIFT]) % 64,
	};
}

size_t hotspot_read_heaps(const struct hotspot_layout *layout,
			  struct code_heap heaps[HOTSPOT_MAX_HEAPS])
{
	const uint64_t *at = layout->fields;
	struct memory memory = { layout->pid };

	if (!layout->has[CODE_CACHE_HEAPS]) {
		heaps[0] = read_heap(&memory, at, memory_word(&memory, at[CODE_CACHE_HEAP]));
		return memory.errnum ? 0 : 1;
	}

	uint64_t list = memory_word(&memory, at[CODE_CACHE_HEAPS]);
	uint64_t items = memory_word(&memory, list + at[ARRAY_DATA]);
	size_t count = memory_u32(&memory, list + at[ARRAY_LENGTH]);

	count = MIN(count, (size_t)HOTSPOT_MAX_HEAPS);
	for (size_t i = 0; i < count; i++)
		heaps[i] = read_heap(&memory, at, memory_word(&memory, items + i * sizeof(void *)));
	return memory.errnum ? 0 : count;
}
