/* The store's keys, which are also the names of its files. Changing one changes the layout. */
#include <inttypes.h>
#include <stdarg.h>
#include <zlib.h>

#include "store/store.h"

static const char *const kind_names[STORE_KIND_COUNT] = {
	[STORE_BINARY] = "binary",
	[STORE_DEBUG_FILE] = "debug",
	[STORE_UNIDENTIFIED] = "unidentified",
	[STORE_KERNEL_SYMBOLS] = "kallsyms",
	[STORE_JIT_MAP] = "jit-map",
	[STORE_JIT_DUMP] = "jit-dump",
	[STORE_KERNEL_CODE] = "kcore",
};

const char *store_kind_name(enum store_kind kind)
{
	return kind_names[kind];
}

PRINTF_LIKE(2, 3) static struct store_key make_key(enum store_kind kind, const char *format, ...)
{
	struct store_key key = { .kind = kind };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(key.name, sizeof(key.name), format, arguments);
	va_end(arguments);
	return key;
}

/* Old recordings pad every ID with zeros, and must find the same entry as new ones. */
static const char *format_padded(const struct build_id *id, char text[BUILD_ID_TEXT_BYTES])
{
	struct build_id padded = *id;

	padded.size = BUILD_ID_MAX_BYTES;
	return build_id_format(&padded, text);
}

struct store_key store_key_binary(const struct build_id *id)
{
	char text[BUILD_ID_TEXT_BYTES];

	return make_key(STORE_BINARY, "%s", format_padded(id, text));
}

struct store_key store_key_debug_file(const struct build_id *id)
{
	char text[BUILD_ID_TEXT_BYTES];

	return make_key(STORE_DEBUG_FILE, "%s", format_padded(id, text));
}

struct store_key store_key_kernel_symbols(const struct build_id *id, uint64_t text_address,
					  uint64_t boot_id)
{
	char text[BUILD_ID_TEXT_BYTES];

	return make_key(STORE_KERNEL_SYMBOLS, "%s-%" PRIx64 "-%" PRIx64, format_padded(id, text),
			text_address, boot_id);
}

struct store_key store_key_unidentified(uint64_t recording_id, const char *path, uint64_t inode,
					uint64_t inode_generation)
{
	return make_key(STORE_UNIDENTIFIED, "%016" PRIx64 "-%08lx-%" PRIx64 "-%" PRIx64,
			recording_id, crc32_z(0, (const Bytef *)path, strlen(path)), inode,
			inode_generation);
}

struct store_key store_key_kernel_code(uint64_t recording_id)
{
	return make_key(STORE_KERNEL_CODE, "%016" PRIx64, recording_id);
}

static struct store_key process_key(enum store_kind kind, uint64_t recording_id, uint32_t pid,
				    uint64_t start_ns)
{
	return make_key(kind, "%016" PRIx64 "-%" PRIx32 "-%" PRIx64, recording_id, pid, start_ns);
}

struct store_key store_key_jit_map(uint64_t recording_id, uint32_t pid, uint64_t start_ns)
{
	return process_key(STORE_JIT_MAP, recording_id, pid, start_ns);
}

struct store_key store_key_jit_dump(uint64_t recording_id, uint32_t pid, uint64_t start_ns)
{
	return process_key(STORE_JIT_DUMP, recording_id, pid, start_ns);
}

const char *store_key_format(const struct store_key *key, char text[STORE_KEY_TEXT_BYTES])
{
	snprintf(text, STORE_KEY_TEXT_BYTES, "%s/%s", kind_names[key->kind], key->name);
	return text;
}

bool store_key_from_name(enum store_kind kind, const char *name, struct store_key *key)
{
	size_t length = strspn(name, "0123456789abcdef-");

	if (length == 0 || length >= STORE_NAME_BYTES || name[length])
		return false;
	*key = make_key(kind, "%s", name);
	return true;
}

bool store_key_parse(const char *text, struct store_key *key)
{
	for (enum store_kind kind = 0; kind < STORE_KIND_COUNT; kind++) {
		size_t length = strlen(kind_names[kind]);

		if (strncmp(text, kind_names[kind], length) == 0 && text[length] == '/')
			return store_key_from_name(kind, text + length + 1, key);
	}
	return false;
}
