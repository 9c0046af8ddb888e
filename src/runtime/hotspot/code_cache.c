/*
 * The code cache is a few heaps, each cut into segments. A map has a byte for each segment, which
 * is 0 where a block starts. A block that is in use holds a blob: a compiled method, or a stub.
 *
 * Nothing that is read is trusted, and nothing is locked. A blob that was caught half made differs
 * at the next look, and is named again.
 */
#include "runtime/hotspot/code_cache.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/files.h"
#include "os/memory.h"
#include "runtime/hotspot/layout.h"

/* A JVM that has no tables by then never will. */
#define START_UP_NS (30 * NS_PER_SECOND)

enum {
	MAX_SEGMENTS = 64 << 20,
	MAX_HEAD_BYTES = 1024,
	MAX_NAME_BYTES = 1024,
};

/* Hashes of what a block held when it was last named, and of the line that it got. */
struct named_block {
	uint64_t blob, line;
};

DEFINE_MAP(block_map, uint64_t, struct named_block, hash_u64, equal_u64)

struct hotspot {
	struct hotspot_layout layout;
	uint64_t found_ns;
	/* As much of a block as has all the fields that are read. 0 until the layout is known. */
	size_t head_bytes;
	struct block_map named;

	VEC(uint8_t) segments, heads;
	u64_vec blocks;
};

struct blob {
	uint64_t address, name, method;
	uint32_t size_bytes, compile_id;
};

static bool locate_tables(const struct mmap_record *mapping, struct hotspot_layout *layout)
{
	if (!text_starts_with(path_last_part(mapping->path), "libjvm.so"))
		return false;

	CLEANUP(closep) int fd = files_open_mapped(mapping);
	CLEANUP(image_symbols_free) struct image_symbols symbols = { 0 };
	uint64_t bias;

	return image_symbols_load(fd, &symbols) &&
	       image_find_bias(&symbols, mapping->start, mapping->file_offset, &bias) &&
	       hotspot_layout_locate(&symbols, bias, mapping->pid, layout);
}

struct sonde_error *hotspot_recognise(const struct mmap_record *mapping, struct hotspot **vm)
{
	struct hotspot_layout layout = { 0 };

	*vm = NULL;
	if (!locate_tables(mapping, &layout))
		return NULL;
	*vm = malloc(sizeof(**vm));
	if (!*vm)
		return error_no_memory();
	**vm = (struct hotspot){ layout, clock_monotonic_ns() };
	return NULL;
}

void hotspot_free(struct hotspot *vm)
{
	block_map_free(&vm->named);
	vec_free(&vm->segments);
	vec_free(&vm->heads);
	vec_free(&vm->blocks);
	free(vm);
}

static void read_symbol(struct memory *memory, const uint64_t *at, uint64_t symbol,
			char text[MAX_NAME_BYTES])
{
	size_t length = memory_u16(memory, symbol + at[SYMBOL_LENGTH]);

	length = MIN(length, MAX_NAME_BYTES - 1U);
	memory_read(memory, symbol + at[SYMBOL_BODY], text, length);
	text[length] = '\0';
}

/* A hidden class's name ends in "+0xADDRESS", which Java shows after a slash. */
static void append_class(struct buffer *line, const char *name, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		bool starts_address = strncmp(name + i, "+0x", strlen("+0x")) == 0;

		buffer_append(line, name[i] == '/' ? "." : starts_address ? "/" : name + i, 1);
	}
}

/* Returns what follows the descriptor of one type. */
static const char *append_type(struct buffer *line, const char *descriptor)
{
	static const char letters[] = "BCDFIJSZV";
	static const char *const primitives[] = { "byte", "char",  "double",  "float", "int",
						  "long", "short", "boolean", "void" };
	size_t dimensions = strspn(descriptor, "[");
	const char *type = descriptor + dimensions,
		   *end = *type == 'L' ? strchrnul(type, ';') : type;

	if (*type == 'L')
		append_class(line, type + 1, end - type - 1);
	else if (*type && strchr(letters, *type))
		buffer_append_string(line, primitives[strchr(letters, *type) - letters]);
	while (dimensions--)
		buffer_append_string(line, "[]");
	return *end ? end + 1 : end;
}

/* As the JVM's own map has it: "int java.lang.String.indexOf(int, int)". */
static void append_method(struct memory *memory, const uint64_t *at, uint64_t method,
			  struct buffer *line)
{
	char class[MAX_NAME_BYTES], name[MAX_NAME_BYTES], signature[MAX_NAME_BYTES];
	uint64_t constant = memory_word(memory, method + at[METHOD_CONSTANT_PART]);
	uint64_t pool = memory_word(memory, constant + at[METHOD_POOL]);
	uint64_t holder = memory_word(memory, pool + at[POOL_HOLDER]),
		 slots = pool + at[POOL_BYTES];
	uint64_t name_slot = memory_u16(memory, constant + at[METHOD_NAME_INDEX]);
	uint64_t signature_slot = memory_u16(memory, constant + at[METHOD_SIGNATURE_INDEX]);

	read_symbol(memory, at, memory_word(memory, holder + at[CLASS_NAME]), class);
	read_symbol(memory, at, memory_word(memory, slots + name_slot * sizeof(void *)), name);
	read_symbol(memory, at, memory_word(memory, slots + signature_slot * sizeof(void *)),
		    signature);

	const char *end = strchrnul(signature, ')');

	append_type(line, *end ? end + 1 : "V");
	buffer_append_string(line, " ");
	append_class(line, class, strlen(class));
	buffer_printf(line, ".%s(", name);
	for (const char *rest = signature + 1; rest < end;) {
		rest = append_type(line, rest);
		buffer_append_string(line, rest < end ? ", " : "");
	}
	buffer_append_string(line, ")");
}

/* False if the blob is not whole yet, or its class has been unloaded. */
static bool append_blob(const struct hotspot *vm, const struct blob *blob, struct buffer *lines)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct memory memory = { vm->layout.pid };
	char kind[MAX_NAME_BYTES];

	memory_string(&memory, blob->name, kind, sizeof(kind));
	if (strcmp(kind, "nmethod") == 0 || strcmp(kind, "native nmethod") == 0)
		append_method(&memory, vm->layout.fields, blob->method, &name);
	else
		buffer_append_string(&name, kind);
	if (memory.errnum || name.failed || strpbrk(buffer_string(&name), "\r\n"))
		return false;
	buffer_printf(lines, "%" PRIx64 " %" PRIx32 " %s\n", blob->address, blob->size_bytes,
		      buffer_string(&name));
	return true;
}

static struct sonde_error *take_block(struct hotspot *vm, uint64_t block, const uint8_t *head,
				      struct buffer *lines)
{
	const uint64_t *at = vm->layout.fields;
	const uint8_t *fields = head + at[BLOCK_BYTES];
	struct blob blob = { block + at[BLOCK_BYTES] };
	struct block_map_entry *entry;
	uintptr_t name, method;

	if (!head[at[BLOCK_IS_USED]])
		return NULL;
	memcpy(&name, fields + at[BLOB_NAME], sizeof(name));
	memcpy(&method, fields + at[NMETHOD_METHOD], sizeof(method));
	memcpy(&blob.size_bytes, fields + at[BLOB_SIZE], sizeof(blob.size_bytes));
	memcpy(&blob.compile_id, fields + at[NMETHOD_COMPILE_ID], sizeof(blob.compile_id));
	blob.name = name;
	blob.method = method;

	uint64_t content = hash_bytes(&blob, sizeof(blob));

	TRY(block_map_insert(&vm->named, block, &entry, NULL));
	if (entry->value.blob == content)
		return NULL;

	CLEANUP(buffer_free) struct buffer line = { 0 };

	if (!append_blob(vm, &blob, &line))
		return NULL;
	/* Where a method has its fields a stub has code, which may change and be the same stub. */
	if (hash_string(buffer_string(&line)) != entry->value.line)
		buffer_append_string(lines, buffer_string(&line));
	entry->value = (struct named_block){ content, hash_string(buffer_string(&line)) };
	return buffer_check(&line);
}

static struct sonde_error *look_at_heap(struct hotspot *vm, const struct code_heap *heap,
					struct buffer *lines)
{
	struct memory memory = { vm->layout.pid };
	uint64_t count = (heap->end - heap->start) >> heap->segment_shift;

	if (!count || count > MAX_SEGMENTS)
		return NULL;
	TRY(vec_resize(&vm->segments, count));
	memory_read(&memory, heap->map, vm->segments.items, count);
	if (memory.errnum)
		return NULL;

	const uint8_t *first = vm->segments.items, *past = first + count;

	/* The part of a map that is newer than its heap is all zeros, but no block is so small. */
	vm->blocks.count = 0;
	for (const uint8_t *next = first; (next = memchr(next, 0, past - next)); next++)
		if (next + 1 < past && next[1])
			TRY(vec_push(&vm->blocks, heap->start + ((uint64_t)(next - first)
								 << heap->segment_shift)));
	TRY(vec_resize(&vm->heads, vm->blocks.count * vm->head_bytes));
	count = memory_gather(&memory, vm->blocks.items, vm->blocks.count, vm->head_bytes,
			      vm->heads.items);
	for (size_t i = 0; i < count; i++)
		TRY(take_block(vm, vm->blocks.items[i], vm->heads.items + i * vm->head_bytes,
			       lines));
	return NULL;
}

static struct sonde_error *learn_layout(struct hotspot *vm)
{
	const uint64_t *at = vm->layout.fields;
	struct memory memory = { vm->layout.pid };

	memory_word(&memory, vm->layout.exports[0]);
	if (memory.errnum == EPERM || memory.errnum == ENOSYS)
		return error_os(memory.errnum, "cannot read its memory");
	if (hotspot_layout_read(&vm->layout) &&
	    hotspot_layout_covers(&vm->layout, HOTSPOT_NAMING_FIELD_COUNT)) {
		uint64_t last = MAX(MAX(at[BLOB_NAME], at[BLOB_SIZE]),
				    MAX(at[NMETHOD_METHOD], at[NMETHOD_COMPILE_ID]));

		if (MAX(last, MAX(at[BLOCK_BYTES], at[BLOCK_IS_USED])) < MAX_HEAD_BYTES)
			vm->head_bytes =
				at[BLOCK_BYTES] + MAX(last, at[BLOCK_IS_USED]) + sizeof(void *);
	}
	if (!vm->head_bytes && !memory.errnum && clock_monotonic_ns() - vm->found_ns > START_UP_NS)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "this release describes itself in a new way");
	return NULL;
}

bool hotspot_has_readable_stacks(const struct hotspot *vm)
{
	return hotspot_layout_covers(&vm->layout, HOTSPOT_WALKING_FIELD_COUNT) &&
	       memory_u32(&(struct memory){ vm->layout.pid }, vm->layout.fields[VM_VERSION]) <=
		       HOTSPOT_NEWEST_VERSION;
}

struct sonde_error *hotspot_look(struct hotspot *vm, struct buffer *lines)
{
	struct code_heap heaps[HOTSPOT_MAX_HEAPS];

	if (!vm->head_bytes)
		TRY(learn_layout(vm));

	size_t count = vm->head_bytes ? hotspot_read_heaps(&vm->layout, heaps) : 0;

	for (size_t i = 0; i < count; i++)
		TRY(look_at_heap(vm, &heaps[i], lines));
	return buffer_check(lines);
}
