#include "runtime/python/objects.h"

#include "base/cursor.h"
#include "base/hash.h"

enum {
	MAX_CHARACTERS = MANAGED_MAX_TEXT_BYTES,
	MAX_BYTES = 4 << 20,
	MAX_CLASSES = 32,
	MAX_ATTRIBUTES = 1024,
};

/* In the state of a str, above the bits that say whether it is interned. */
enum {
	STATE_WIDTH_MASK = 7,
	STATE_COMPACT = 1 << 3,
	STATE_ASCII = 1 << 4,
};

/* Offsets that 3.9 and 3.10 share. */
enum {
	OBJECT_TYPE = 8,
	OBJECT_SIZE = 16,
	TUPLE_ITEMS = 24,
	TYPE_DICT = 264,
	TYPE_MRO = 344,
	DICT_KEYS = 32,
	KEYS_SLOT_COUNT = 8,
	KEYS_ENTRY_COUNT = 32,
	KEYS_SLOTS = 40,
	CODE_ARGUMENT_COUNT = 16,
	/* Of the function in a classmethod or a property. */
	DESCRIPTOR_FUNCTION = 16,
};

/* In the keys of a dict, from 3.11. */
enum {
	NEW_KEYS_LOG2_SLOTS_BYTES = 9,
	NEW_KEYS_HAVE_NO_HASHES = 10,
	NEW_KEYS_SLOTS = 32,
};

/* Most objects are small, so one system call gets both the head and the content. */
struct object_start {
	struct memory *memory;
	uint64_t address;
	size_t size_bytes;
	uint8_t bytes[256];
};

static void object_start_open(struct object_start *object, struct memory *memory, uint64_t address)
{
	object->memory = memory;
	object->address = address;
	object->size_bytes =
		memory_read_some(memory, address, object->bytes, sizeof(object->bytes));
}

static void object_start_read(struct object_start *object, uint64_t offset, void *bytes,
			      size_t size_bytes)
{
	if (offset + size_bytes <= object->size_bytes)
		memcpy(bytes, object->bytes + offset, size_bytes);
	else
		memory_read(object->memory, object->address + offset, bytes, size_bytes);
}

DEFINE_TYPED_READ(object_start, u32, uint32_t)
DEFINE_TYPED_READ(object_start, u64, uint64_t)

/* A lone surrogate stands for a byte of a file's name that was not UTF-8. */
static void append_character(struct buffer *text, uint32_t character)
{
	size_t extra = (character > 0x7f) + (character > 0x7ff) + (character > 0xffff);
	uint8_t bytes[4] = { character };

	if (character >= 0xdc80 && character <= 0xdcff)
		extra = 0;
	if (extra)
		bytes[0] = (0xff80 >> extra) | character >> 6 * extra;
	for (size_t i = 1; i <= extra; i++)
		bytes[i] = 0x80 | (character >> 6 * (extra - i) & 0x3f);
	buffer_append(text, bytes, extra + 1);
}

bool python_read_string(const struct python_layout *layout, struct memory *memory, uint64_t string,
			struct buffer *text, struct python_characters *characters)
{
	const uint32_t *at = layout->at;
	uint8_t bytes[MAX_CHARACTERS * sizeof(uint32_t)];
	struct object_start object;

	object_start_open(&object, memory, string);

	uint64_t length = object_start_u64(&object, at[PY_STRING_LENGTH]);
	uint32_t state = object_start_u32(&object, at[PY_STRING_STATE]) >>
			 (layout->has_bytecode_copies ? 8 : 2);
	size_t width = state & STATE_WIDTH_MASK;
	/* Any other str has its UTF-8 form, and to 3.11 the length of its wide one, before it. */
	size_t head_bytes = at[PY_STRING_ASCII_DATA] + (state & STATE_ASCII  ? 0
							: layout->minor < 12 ? 24
									     : 16);

	if (!(state & STATE_COMPACT) || (width != 1 && width != 2 && width != 4))
		return false;

	size_t size_bytes = (MIN(length, MAX_CHARACTERS - 1) + 1) * width;

	object_start_read(&object, head_bytes, bytes, size_bytes);
	*characters = (struct python_characters){ string + head_bytes, size_bytes,
						  hash_bytes(bytes, size_bytes) };
	for (struct cursor rest = cursor_over(bytes, MIN(length, MAX_CHARACTERS) * width);
	     cursor_left(&rest);)
		append_character(text, width == 1   ? cursor_u8(&rest)
				       : width == 2 ? cursor_u16(&rest)
						    : cursor_u32(&rest));
	return !memory->errnum && !text->failed;
}

bool python_read_bytes(const struct python_layout *layout, struct memory *memory, uint64_t bytes,
		       struct buffer *content)
{
	struct object_start object;

	object_start_open(&object, memory, bytes);

	uint64_t size_bytes = object_start_u64(&object, layout->at[PY_BYTES_SIZE]);

	if (size_bytes > MAX_BYTES || error_discard(vec_resize(&content->bytes, size_bytes)))
		return false;
	if (size_bytes)
		object_start_read(&object, layout->at[PY_BYTES_DATA], content->bytes.items,
				  size_bytes);
	return !memory->errnum;
}

/* For walks that try things, where a failed read just means no. */
static uint64_t peek(pid_t pid, uint64_t address)
{
	return memory_u64(&(struct memory){ pid }, address);
}

/* To 3.10. Each has a hash, a key and a value. */
static uint64_t find_entries(pid_t pid, uint64_t keys)
{
	uint64_t slots = peek(pid, keys + KEYS_SLOT_COUNT);

	return keys + KEYS_SLOTS + slots * (slots > UINT8_MAX ? 2 : 1);
}

static uint64_t find_first_value(const struct python_layout *layout, pid_t pid, uint64_t dict)
{
	/* The head of an object is longer in a free-threaded build. */
	uint64_t keys = peek(pid, dict + DICT_KEYS + layout->at[PY_BYTES_SIZE] - OBJECT_SIZE);

	if (layout->minor < 11)
		return peek(pid, find_entries(pid, keys) + 2 * sizeof(keys));

	uint64_t slots_bytes = UINT64_C(1) << peek(pid, keys + NEW_KEYS_LOG2_SLOTS_BYTES) % 64;
	size_t words_before = (uint8_t)peek(pid, keys + NEW_KEYS_HAVE_NO_HASHES) ? 1 : 2;

	return peek(pid, keys + NEW_KEYS_SLOTS + slots_bytes + words_before * sizeof(keys));
}

bool python_read_module_name(const struct python_layout *layout, pid_t pid, uint64_t frame,
			     struct buffer *name)
{
	uint64_t globals_at = layout->minor < 11 ? 48 : layout->minor == 11 ? 8 : 24;

	return python_read_string(layout, &(struct memory){ pid },
				  find_first_value(layout, pid, peek(pid, frame + globals_at)),
				  name, &(struct python_characters){ 0 });
}

/* Names are interned, so the same name is the same object. */
static uint64_t find_attribute(pid_t pid, uint64_t class, uint64_t name)
{
	struct {
		uint64_t hash, key, value;
	} entries[MAX_ATTRIBUTES];
	uint64_t keys = peek(pid, peek(pid, class + TYPE_DICT) + DICT_KEYS);
	uint64_t count = peek(pid, keys + KEYS_ENTRY_COUNT);

	count = MIN(count, MAX_ATTRIBUTES);
	memory_read(&(struct memory){ pid }, find_entries(pid, keys), entries,
		    count * sizeof(*entries));
	for (size_t i = 0; i < count; i++)
		if (entries[i].key == name)
			return entries[i].value;
	return 0;
}

static uint64_t search_classes(const struct python_layout *layout, pid_t pid, uint64_t class,
			       uint64_t code)
{
	const uint64_t code_at = layout->minor == 9 ? 16 : 48,
		       name_at = layout->minor == 9 ? 104 : 40;
	uint64_t name = peek(pid, code + layout->at[PY_CODE_NAME]);
	uint64_t order = peek(pid, class + TYPE_MRO), count = peek(pid, order + OBJECT_SIZE);

	for (uint64_t i = 0; i < count && count <= MAX_CLASSES; i++) {
		uint64_t function = find_attribute(
			pid, peek(pid, order + TUPLE_ITEMS + i * sizeof(class)), name);

		if (function && peek(pid, function + code_at) != code)
			function = peek(pid, function + DESCRIPTOR_FUNCTION);
		if (function && peek(pid, function + code_at) == code)
			return peek(pid, function + name_at);
	}
	return 0;
}

uint64_t python_find_method_name(const struct python_layout *layout, pid_t pid, uint64_t frame)
{
	uint64_t code = peek(pid, frame + layout->at[PY_FRAME_CODE]);
	uint64_t self = peek(pid, frame + (layout->minor == 9 ? 360 : 352));

	if (!self || !(uint32_t)peek(pid, code + CODE_ARGUMENT_COUNT))
		return 0;
	return search_classes(layout, pid, peek(pid, self + OBJECT_TYPE), code)
		       ?: search_classes(layout, pid, self, code);
}
