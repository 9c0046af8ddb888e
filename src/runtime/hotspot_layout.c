#include "runtime/hotspot_layout.h"

#include "base/file.h"
#include "base/text.h"
#include "capture/files.h"
#include "capture/image.h"
#include "os/memory.h"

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
};

bool hotspot_layout_locate(const struct mmap_record *mapping, struct hotspot_layout *layout)
{
	if (!text_starts_with(path_last_part(mapping->path), "libjvm.so"))
		return false;

	CLEANUP(closep) int fd = files_open_mapped(mapping);

	layout->pid = mapping->pid;
	return image_find_exports(fd, mapping->start, mapping->file_offset, export_names,
				  EXPORT_COUNT, layout->exports);
}

struct entry {
	char type[NAME_BYTES], name[NAME_BYTES];
	uint64_t value;
};

static void note_entry(const struct entry *entry, struct hotspot_layout *layout, uint64_t *found)
{
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		if (strcmp(entry->type, wanted[i].type) == 0 &&
		    strcmp(entry->name, wanted[i].name) == 0) {
			layout->fields[wanted[i].field] = entry->value;
			*found |= UINT64_C(1) << wanted[i].field;
		}
	}
}

/* These two are false at the entry that ends a table. */
static bool read_field(struct memory *memory, const uint64_t *at, uint64_t address,
		       struct entry *entry)
{
	uint64_t type = memory_word(memory, address + at[FIELD_TYPE_AT]);

	if (!type)
		return false;
	memory_string(memory, type, entry->type, NAME_BYTES);
	memory_string(memory, memory_word(memory, address + at[FIELD_NAME_AT]), entry->name,
		      NAME_BYTES);
	entry->value = memory_u32(memory, address + at[FIELD_IS_STATIC_AT])
			       ? memory_word(memory, address + at[FIELD_ADDRESS_AT])
			       : memory_u64(memory, address + at[FIELD_OFFSET_AT]);
	return !memory->errnum;
}

static bool read_type(struct memory *memory, const uint64_t *at, uint64_t address,
		      struct entry *entry)
{
	uint64_t type = memory_word(memory, address + at[TYPE_NAME_AT]);

	if (!type)
		return false;
	memory_string(memory, type, entry->type, NAME_BYTES);
	entry->name[0] = '\0';
	entry->value = memory_u64(memory, address + at[TYPE_SIZE_AT]);
	return !memory->errnum;
}

bool hotspot_layout_read(struct hotspot_layout *layout)
{
	const uint64_t either_heap = 1 << CODE_CACHE_HEAP | 1 << CODE_CACHE_HEAPS;
	struct memory memory = { layout->pid };
	uint64_t at[EXPORT_COUNT], found = 0;
	struct entry entry;

	for (enum export i = 0; i < EXPORT_COUNT; i++)
		at[i] = i == FIELDS || i == TYPES ? memory_word(&memory, layout->exports[i])
						  : memory_u64(&memory, layout->exports[i]);
	if (!at[FIELD_STRIDE] || !at[TYPE_STRIDE])
		return false;
	for (size_t i = 0;
	     i < MAX_ENTRIES && read_field(&memory, at, at[FIELDS] + i * at[FIELD_STRIDE], &entry);
	     i++)
		note_entry(&entry, layout, &found);
	for (size_t i = 0;
	     i < MAX_ENTRIES && read_type(&memory, at, at[TYPES] + i * at[TYPE_STRIDE], &entry);
	     i++)
		note_entry(&entry, layout, &found);
	return found & either_heap &&
	       (found | either_heap) == (UINT64_C(1) << HOTSPOT_FIELD_COUNT) - 1;
}
