#include "runtime/v8/layout.h"

#include "base/text.h"
#include "os/memory.h"

#define SYMBOL_PREFIX "v8dbg_"
#define REMEDY "node --perf-basic-prof names the functions that are compiled"

enum {
	/* The builtins take some 2 MB, and no function comes near that. */
	MIN_BUILTINS_BYTES = 1 << 20,
	/* How linkers encode .eh_frame_hdr: version 1, and a table of 32-bit offsets. */
	FRAME_INDEX_FORMAT = 0x3b031b01,
	FRAME_INDEX_HEAD_BYTES = 12,
	MAX_FUNCTIONS = 1 << 21,
	/* Of the length of a function, in its entry in .eh_frame. */
	FRAME_ENTRY_LENGTH_OFFSET = 12,
	SEARCH_STEP_BYTES = 1 << 16,
	MAX_SEARCH_BYTES = 128 << 20,
};

/* Those of Node.js 20, 22, 24, 25 and 26. */
static const uint8_t known_versions[] = { 113, 124, 136, 141, 146 };

/* A name that ends in "__" is followed by a type, which changes between versions. */
static const struct {
	const char *name;
	/* For the versions that lack the symbol. If 0, it is needed. */
	uint32_t fallback;
} constants[V8_CONSTANT_COUNT] = {
	[V8_POINTER_BYTES] = { "SystemPointerSize" },
	[V8_TAGGED_BYTES] = { "TaggedSize" },
	[V8_BYTECODE_DATA] = { "class_BytecodeArray__data__" },
	[V8_CODE_DATA] = { "class_Code__deoptimization_data__", 8 },
	[V8_CODE_POSITIONS] = { "class_Code__source_position_table__", 16 },
	[V8_CODE_FLAGS] = { "class_Code__flags__", 48 },
	[V8_CODE_SIZE] = { "class_Code__instruction_size__", 56 },
	[V8_FUNCTION_SHARED] = { "class_JSFunction__shared__" },
	[V8_SHARED_SCOPE] = { "class_SharedFunctionInfo__name_or_scope_info__" },
	[V8_SHARED_SCRIPT] = { "class_SharedFunctionInfo__script__", 32 },
	[V8_STREAM_INSTRUCTIONS] = { "class_InstructionStream__instruction_start__" },
	[V8_DEOPT_LITERALS] = { "DeoptimizationDataLiteralArrayIndex" },
	[V8_DEOPT_INLININGS] = { "DeoptimizationDataInliningPositionsIndex" },
	[V8_SCOPE_FIRST_LOCAL] = { "scopeinfo_idx_first_vars" },
	[V8_TYPE_BYTECODE] = { "type_BytecodeArray__" },
	[V8_TYPE_CODE] = { "type_Code__" },
	[V8_TYPE_DEBUG_INFO] = { "type_DebugInfo__" },
	[V8_TYPE_INTERPRETER_DATA] = { "type_InterpreterData__" },
	[V8_TYPE_MAP] = { "type_Map__" },
	[V8_TYPE_SCOPE] = { "type_ScopeInfo__" },
	[V8_TYPE_SCRIPT] = { "type_Script__" },
	[V8_TYPE_SHARED] = { "type_SharedFunctionInfo__" },
	[V8_TYPE_SHARED_WRAPPER] = { "type_SharedFunctionInfoWrapper__", UINT32_MAX },
	[V8_TYPE_STREAM] = { "type_InstructionStream__" },
	[V8_TYPE_BYTES] = { "type_ByteArray__" },
	[V8_TYPE_TRUSTED_BYTES] = { "type_TrustedByteArray__", UINT32_MAX },
	[V8_KIND_BASELINE] = { "CodeKindBaseline" },
	[V8_FRAME_ENTRY] = { "frametype_EntryFrame" },
	[V8_FRAME_CONSTRUCT_ENTRY] = { "frametype_ConstructEntryFrame" },
	[V8_FRAME_WASM] = { "frametype_WasmFrame", UINT32_MAX },
	[V8_REGISTER_BYTECODE] = { "InterpreterBytecodeArrayRegister", UINT32_MAX },
	[V8_REGISTER_OFFSET] = { "InterpreterBytecodeOffsetRegister", UINT32_MAX },
};

static bool names_constant(const char *name, const char *wanted)
{
	return wanted && text_starts_with(name, wanted) &&
	       (!name[strlen(wanted)] || text_ends_with(wanted, "__"));
}

static void read_constants(const struct runtime_image *image, struct memory *memory, uint32_t *at)
{
	const struct image_symbols *symbols = image->symbols;

	for (size_t i = 0; i < V8_CONSTANT_COUNT; i++)
		at[i] = constants[i].fallback;
	for (const ElfW(Sym) *symbol = symbols->items; symbol < symbols->items + symbols->count;
	     symbol++) {
		const char *name = image_symbol_name(symbols, symbol);

		if (!name || !text_starts_with(name, SYMBOL_PREFIX))
			continue;
		for (size_t i = 0; i < V8_CONSTANT_COUNT; i++)
			if (names_constant(name + strlen(SYMBOL_PREFIX), constants[i].name))
				at[i] = memory_u32(memory, symbol->st_value + image->bias);
	}
}

static uint32_t read_number(const struct runtime_image *image, struct memory *memory,
			    const char *name)
{
	uint64_t address = runtime_image_find(image, name).start;

	return address ? memory_u32(memory, address) : 0;
}

/* Both count from the start of .eh_frame_hdr. */
struct frame_index_entry {
	int32_t start, entry;
};

/* 0 if there is none. */
static uint64_t find_frame_index(const struct runtime_image *image)
{
	vec_for_each (segment, &image->symbols->segments)
		if (segment->p_type == PT_GNU_EH_FRAME)
			return segment->p_vaddr + image->bias;
	return 0;
}

/* No exported symbol marks the builtins, but they are the one large gap in the call-frame table. */
static struct sonde_error *find_builtins(struct memory *memory, uint64_t index,
					 struct address_range *builtins)
{
	CLEANUP(vec_free) VEC(struct frame_index_entry) functions = { 0 };

	if (!index || memory_u32(memory, index) != FRAME_INDEX_FORMAT)
		return NULL;

	uint32_t count = memory_u32(memory, index + FRAME_INDEX_HEAD_BYTES - sizeof(count));

	TRY(vec_resize(&functions, MIN(count, MAX_FUNCTIONS)));
	memory_read(memory, index + FRAME_INDEX_HEAD_BYTES, functions.items,
		    functions.count * sizeof(*functions.items));
	for (size_t i = 1; i < functions.count; i++) {
		uint64_t start = index + functions.items[i - 1].start;
		uint64_t end = index + functions.items[i].start;

		if (end < start + MAX(MIN_BUILTINS_BYTES, builtins->end - builtins->start))
			continue;

		uint32_t length = memory_u32(memory, index + functions.items[i - 1].entry +
							     FRAME_ENTRY_LENGTH_OFFSET);

		*builtins =
			(struct address_range){ start + (length < MIN_BUILTINS_BYTES ? length : 0),
						end };
	}
	return NULL;
}

/* Takes the table of sizes from @bytes if it is there. Each of its rows has a telling start. */
static bool take_sizes(const uint8_t *bytes, size_t size_bytes, struct v8_layout *layout)
{
	static const uint8_t single[] = { 1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6 };
	static const uint8_t twice[] = { 1, 1, 1, 1, 1, 3, 5, 7, 9 };
	const uint8_t *first = memmem(bytes, size_bytes, single, sizeof(single));

	if (!first || first + sizeof(layout->bytecode_sizes) > bytes + size_bytes)
		return false;

	const uint8_t *second = memmem(first, sizeof(*layout->bytecode_sizes) + sizeof(twice),
				       twice, sizeof(twice));

	for (size_t scale = 0; second && scale < V8_OPERAND_SCALES; scale++)
		memcpy(layout->bytecode_sizes[scale], first + scale * (second - first),
		       second - first);
	return second;
}

/* From Node.js 24 the table is not exported. It is in the constant data, which ends at @end. */
static struct sonde_error *find_sizes(const struct runtime_image *image, uint64_t end,
				      struct v8_layout *layout)
{
	const size_t size_bytes = SEARCH_STEP_BYTES + sizeof(layout->bytecode_sizes);
	uint64_t table =
		runtime_image_find(image, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE")
			.start;
	CLEANUP(freep) uint8_t *bytes = malloc(size_bytes);
	struct memory memory = { image->pid };

	if (!bytes)
		return error_no_memory();
	for (size_t back = 0; back < MAX_SEARCH_BYTES && !memory.errnum; back += SEARCH_STEP_BYTES)
		if (take_sizes(bytes,
			       memory_read_some(&memory, (table ?: end) - back, bytes, size_bytes),
			       layout))
			break;
	return NULL;
}

static bool is_complete(const struct v8_layout *layout)
{
	for (size_t i = 0; i < V8_CONSTANT_COUNT; i++)
		if (!layout->at[i])
			return false;
	return layout->builtins.end;
}

struct sonde_error *v8_layout_learn(const struct runtime_image *image, struct v8_layout *layout)
{
	struct memory memory = { image->pid };
	uint64_t frame_index = find_frame_index(image);
	uint32_t major = read_number(image, &memory, "_ZN2v88internal7Version6major_E");
	uint32_t minor = read_number(image, &memory, "_ZN2v88internal7Version6minor_E");
	uint32_t version = major <= UINT8_MAX / 10 && minor < 10 ? 10 * major + minor : 0;

	read_constants(image, &memory, layout->at);
	/* The loader may not have put the data in its place yet. */
	if (memory.errnum || layout->at[V8_POINTER_BYTES] != sizeof(uint64_t))
		return NULL;
	if (!memchr(known_versions, (int)version, sizeof(known_versions)))
		return error_advise(error_new(SONDE_ERROR_UNSUPPORTED,
					      "sonde does not know the layout of V8 %u.%u", major,
					      minor),
				    REMEDY);
	layout->at[V8_BYTECODE_POSITIONS] = version < 120 ? 32 : 24;
	TRY(find_builtins(&memory, frame_index, &layout->builtins));
	if (memory.errnum)
		return NULL;
	if (layout->at[V8_TAGGED_BYTES] != sizeof(uint64_t) || !is_complete(layout))
		return error_advise(error_new(SONDE_ERROR_UNSUPPORTED,
					      "its V8 is not built as that of Node.js is"),
				    REMEDY);
	layout->version = version;
	return find_sizes(image, frame_index, layout);
}
