#include "runtime/python/layout.h"

#include "base/file.h"
#include "base/text.h"

enum {
	OLDEST_MINOR = 9,
	FIRST_SELF_DESCRIBING = 13,
	NEWEST_MINOR = 15,
	/* Of _Py_DebugOffsets, which starts with a cookie, the version and a flag. */
	DESCRIPTION_WORDS = 96,
	MAX_OFFSET = 1 << 20,
};

/*
 * To 3.12, each field's offset in a 64-bit build. From 3.13, the word of _Py_DebugOffsets that
 * holds it. 0 where a release has no such field, or sonde no use for it.
 */
static const uint16_t places[PY_FIELD_COUNT][NEWEST_MINOR - OLDEST_MINOR + 1] = {
	[PY_RUNTIME_INTERPRETERS] = { 32, 32, 40, 40, 5, 5, 5 },
	[PY_INTERPRETER_NEXT] = { 0, 0, 0, 0, 8, 8, 8 },
	[PY_INTERPRETER_THREADS] = { 8, 8, 16, 72, 9, 9, 9 },
	[PY_THREAD_NEXT] = { 8, 8, 8, 8, 21, 24, 24 },
	[PY_THREAD_PTHREAD] = { 176, 176, 152, 136, 24, 27, 30 },
	[PY_THREAD_TID] = { 0, 0, 160, 144, 25, 28, 31 },
	[PY_THREAD_FRAME] = { 24, 24, 0, 0, 23, 26, 26 },
	[PY_THREAD_LOOP] = { 0, 48, 56, 56 },
	[PY_LOOP_FRAME] = { 0, 0, 8, 0 },
	[PY_LOOP_PREVIOUS] = { 0, 8, 16, 8 },
	[PY_FRAME_PREVIOUS] = { 24, 24, 48, 8, 29, 32, 40 },
	[PY_FRAME_CODE] = { 32, 32, 32, 0, 30, 33, 41 },
	[PY_FRAME_INSTRUCTION] = { 104, 96, 56, 56, 31, 34, 42 },
	[PY_FRAME_OWNER] = { 0, 0, 68, 70, 33, 36, 44 },
	[PY_CODE_FILE] = { 104, 104, 112, 112, 35, 40, 48 },
	[PY_CODE_NAME] = { 112, 112, 128, 128, 37, 42, 50 },
	[PY_CODE_LINES] = { 120, 120, 136, 136, 38, 43, 51 },
	[PY_CODE_FIRST_LINE] = { 40, 40, 72, 68, 39, 44, 52 },
	[PY_CODE_BYTECODE] = { 0, 0, 184, 192, 43, 48, 56 },
	[PY_BYTES_SIZE] = { 16, 16, 16, 16, 65, 75, 87 },
	[PY_BYTES_DATA] = { 32, 32, 32, 32, 66, 76, 88 },
	[PY_STRING_STATE] = { 32, 32, 32, 32, 68, 78, 90 },
	[PY_STRING_LENGTH] = { 16, 16, 16, 16, 69, 79, 91 },
	[PY_STRING_ASCII_DATA] = { 48, 48, 48, 40, 70, 80, 92 },
	[PY_FRAME_COPY] = { 0, 0, 0, 0, 0, 38, 46 },
	[PY_CODE_COPIES] = { 0, 0, 0, 0, 0, 49, 57 },
};

static bool defines(const struct runtime_image *image, const char *name)
{
	return image_symbols_find(image->symbols, name);
}

/* As PY_VERSION_HEX. Before 3.11 it is told by the functions that each release added. */
static uint32_t read_version(const struct runtime_image *image, struct memory *memory)
{
	uint64_t address = runtime_image_find(image, "Py_Version").start;

	if (address)
		return memory_u32(memory, address);
	if (defines(image, "PyIter_Send"))
		return 0x030a00f0;
	return defines(image, "PyFrame_GetBack") ? 0x030900f0 : 0;
}

/* A program that has the interpreter linked into it has functions of its own beside that. */
static struct address_range find_machinery(const struct runtime_image *image)
{
	const struct image_symbols *symbols = image->symbols;
	struct address_range range = { UINT64_MAX };

	if (strstr(path_last_part(image->path), "python"))
		return runtime_image_code(image);
	for (const ElfW(Sym) *symbol = symbols->items; symbol < symbols->items + symbols->count;
	     symbol++) {
		const char *name = image_symbol_name(symbols, symbol);

		if (!name || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
		    !text_starts_with(name + (*name == '_'), "Py") || strstr(name, "Init_"))
			continue;
		range.start = MIN(range.start, symbol->st_value + image->bias);
		range.end = MAX(range.end, symbol->st_value + symbol->st_size + image->bias);
	}
	return range;
}

static struct sonde_error *refuse(const char *which)
{
	return error_new(SONDE_ERROR_UNSUPPORTED, "it is %s, and sonde reads CPython 3.%d to 3.%d",
			 which, OLDEST_MINOR, NEWEST_MINOR);
}

struct sonde_error *python_layout_learn(const struct runtime_image *image,
					struct python_layout *layout)
{
	struct python_layout found = { .runtime = runtime_image_find(image, "_PyRuntime").start };
	struct memory memory = { image->pid };
	uint64_t description[DESCRIPTION_WORDS] = { 0 };
	uint32_t version = read_version(image, &memory);

	found.minor = version >> 16 & 0xff;
	if (memory.errnum || (!version && defines(image, "Py_Version")))
		return NULL;
	if (found.minor < OLDEST_MINOR || !found.runtime)
		return refuse("an older release");
	if (version >> 24 != 3 || found.minor > NEWEST_MINOR)
		return refuse("a newer release");
	/* Structures settle with the first release candidate, and this build lengthens objects. */
	if ((version & 0xf0) < 0xc0 ||
	    (found.minor < FIRST_SELF_DESCRIBING && defines(image, "_Py_PrintReferences")))
		return refuse("a preview or a build that traces references");
	if (found.minor >= FIRST_SELF_DESCRIBING) {
		memory_read(&memory, found.runtime, description, sizeof(description));
		if (memcmp(description, "xdebugpy", sizeof(*description)) != 0)
			return NULL;
	}
	for (enum python_field field = 0; field < PY_FIELD_COUNT; field++) {
		uint16_t place = places[field][found.minor - OLDEST_MINOR];
		uint64_t offset =
			found.minor >= FIRST_SELF_DESCRIBING && place ? description[place] : place;

		if (offset > MAX_OFFSET)
			return refuse("a build that describes itself in a new way");
		found.at[field] = offset;
	}
	found.has_bytecode_copies = description[2] && found.minor >= 14;
	found.machinery = find_machinery(image);
	found.loop = runtime_image_find(image, "_PyEval_EvalFrameDefault");
	*layout = found;
	return NULL;
}
