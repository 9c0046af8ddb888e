#include "runtime/v8/heap.h"

enum {
	MAP_TYPE = 12,
	MAX_MAPS = 4096,
	MAX_RANGE_BYTES = 16 << 20,
	MAX_SOURCE_LENGTH = 128 << 20,
	MAX_STRING_PARTS = 64,
};

/* The type of a string is made of these. */
enum {
	STRING_SEQUENTIAL = 0,
	STRING_CONS = 1,
	STRING_EXTERNAL = 2,
	STRING_SLICED = 3,
	STRING_THIN = 5,
	STRING_FORM_MASK = 7,
	STRING_ONE_BYTE = 1 << 3,
	/* Only a call of the embedder's code would tell where the characters are. */
	STRING_UNCACHED = 1 << 4,
	FIRST_OTHER_TYPE = 1 << 7,
};

/* After its length a string has its characters, or two words that lead to them. */
enum {
	STRING_LENGTH = 12,
	STRING_FIRST = 16,
	STRING_SECOND = 24,
};

void v8_heap_free(struct v8_heap *heap)
{
	index_map_free(&heap->types);
}

uint32_t v8_type_of_map(struct v8_heap *heap, uint64_t map)
{
	const uint32_t *known = index_map_find(&heap->types, map);
	struct memory memory = { heap->pid };

	if (known || !v8_is_pointer(map))
		return known ? *known : V8_NO_TYPE;

	uint64_t map_of_map = memory_u64(&memory, v8_address(map));

	if (!v8_is_pointer(map_of_map) ||
	    memory_u16(&memory, v8_address(map_of_map) + MAP_TYPE) != heap->layout->at[V8_TYPE_MAP])
		return V8_NO_TYPE;

	uint16_t type = memory_u16(&memory, v8_address(map) + MAP_TYPE);

	if (memory.errnum)
		return V8_NO_TYPE;
	if (heap->types.count == MAX_MAPS)
		index_map_free(&heap->types);
	error_discard(index_map_set(&heap->types, map, type));
	return type;
}

struct v8_object v8_read(struct v8_heap *heap, uint64_t pointer)
{
	struct v8_object object = { v8_address(pointer), V8_NO_TYPE };

	if (v8_is_pointer(pointer) &&
	    memory_read_some(&(struct memory){ heap->pid }, object.address, object.bytes,
			     sizeof(object.bytes)))
		object.type = v8_type_of_map(heap, v8_field(heap, &object, 0));
	return object;
}

uint64_t v8_field(const struct v8_heap *heap, const struct v8_object *object, uint64_t offset)
{
	uint64_t word;

	if (offset > sizeof(object->bytes) - sizeof(word))
		return memory_u64(&(struct memory){ heap->pid }, object->address + offset);
	memcpy(&word, object->bytes + offset, sizeof(word));
	return word;
}

uint64_t v8_item(const struct v8_heap *heap, const struct v8_object *array, uint64_t index)
{
	uint32_t length = v8_integer(v8_field(heap, array, V8_ARRAY_LENGTH));

	return array->type != V8_NO_TYPE && index < length
		       ? v8_field(heap, array, V8_ARRAY_ITEMS + index * V8_WORD_BYTES)
		       : 0;
}

static bool append_range(const struct v8_heap *heap, uint64_t address, size_t size_bytes,
			 struct buffer *buffer)
{
	struct memory memory = { heap->pid };

	if (error_discard(vec_reserve(&buffer->bytes, size_bytes + 1)))
		return false;
	memory_read(&memory, address, buffer->bytes.items + buffer->bytes.count, size_bytes);
	buffer->bytes.count += size_bytes;
	buffer->bytes.items[buffer->bytes.count] = '\0';
	return !memory.errnum;
}

bool v8_read_range(const struct v8_heap *heap, uint64_t address, uint64_t size_bytes,
		   struct buffer *bytes)
{
	buffer_clear(bytes);
	return size_bytes <= MAX_RANGE_BYTES && append_range(heap, address, size_bytes, bytes);
}

bool v8_read_byte_array(struct v8_heap *heap, uint64_t pointer, struct buffer *bytes)
{
	struct v8_object array = v8_read(heap, pointer);

	return (v8_is(heap, &array, V8_TYPE_BYTES) || v8_is(heap, &array, V8_TYPE_TRUSTED_BYTES)) &&
	       v8_read_range(heap, array.address + V8_ARRAY_ITEMS,
			     (uint32_t)v8_integer(v8_field(heap, &array, V8_ARRAY_LENGTH)), bytes);
}

uint32_t v8_string_length(const struct v8_object *string)
{
	uint32_t length;

	memcpy(&length, string->bytes + STRING_LENGTH, sizeof(length));
	return string->type < FIRST_OTHER_TYPE ? length : 0;
}

struct string_reader {
	struct v8_heap *heap;
	struct buffer *out;
	/* Takes one unit of UTF-16. */
	void (*append)(struct buffer *out, uint16_t unit);
	bool keeps_bytes;
	unsigned int part_count;
};

static bool read_characters(struct string_reader *reader, uint64_t address, bool is_one_byte,
			    uint64_t first, uint32_t count)
{
	size_t unit_bytes = is_one_byte ? 1 : 2;
	CLEANUP(buffer_free) struct buffer units = { 0 };

	if (is_one_byte && reader->keeps_bytes)
		return append_range(reader->heap, address + first, count, reader->out);
	if (!append_range(reader->heap, address + first * unit_bytes, count * unit_bytes, &units))
		return false;

	struct cursor cursor = cursor_over(units.bytes.items, units.bytes.count);

	while (cursor_left(&cursor))
		reader->append(reader->out, is_one_byte ? cursor_u8(&cursor) : cursor_u16(&cursor));
	return !reader->out->failed;
}

static bool read_part(struct string_reader *reader, const struct v8_object *string, uint64_t first,
		      uint32_t count)
{
	struct v8_heap *heap = reader->heap;
	uint64_t second = v8_field(heap, string, STRING_SECOND);
	bool is_one_byte = string->type & STRING_ONE_BYTE;
	unsigned int form = string->type & STRING_FORM_MASK;

	if (!count)
		return true;
	if (first + count > v8_string_length(string) || ++reader->part_count > MAX_STRING_PARTS)
		return false;
	if (form == STRING_SEQUENTIAL)
		return read_characters(reader, string->address + STRING_FIRST, is_one_byte, first,
				       count);
	if (form == STRING_EXTERNAL)
		return !(string->type & STRING_UNCACHED) &&
		       read_characters(reader, second, is_one_byte, first, count);

	struct v8_object inner = v8_read(heap, v8_field(heap, string, STRING_FIRST));
	uint32_t length = v8_string_length(&inner);

	if (form == STRING_SLICED)
		return read_part(reader, &inner, first + (uint32_t)v8_integer(second), count);
	if (form == STRING_THIN || first + count <= length)
		return read_part(reader, &inner, first, count);

	struct v8_object rest = v8_read(heap, second);
	uint32_t inner_count = first < length ? length - first : 0;

	return form == STRING_CONS && read_part(reader, &inner, first, inner_count) &&
	       read_part(reader, &rest, first + inner_count - length, count - inner_count);
}

/* A high surrogate is written as if it were followed by the first low one, and then corrected. */
static void append_utf8(struct buffer *out, uint16_t unit)
{
	bool is_high = unit >> 10 == 0xd800 >> 10, is_low = unit >> 10 == 0xdc00 >> 10;
	uint32_t point = is_high ? 0x10000 + ((unit & 0x3ff) << 10) : unit;
	size_t count = 1 + (point >= 0x80) + (point >= 0x800) + is_high;
	uint8_t bytes[4];

	if (is_low && out->bytes.count >= sizeof(bytes)) {
		uint8_t *end = (uint8_t *)out->bytes.items + out->bytes.count;

		end[-2] |= unit >> 6 & 0xf;
		end[-1] |= unit & 0x3f;
		return;
	}
	for (size_t i = count; --i; point >>= 6)
		bytes[i] = 0x80 | (point & 0x3f);
	bytes[0] = (count > 1 ? 0xff00 >> count : 0) | point;
	buffer_append(out, bytes, count);
}

bool v8_read_text(struct v8_heap *heap, const struct v8_object *string, uint32_t limit,
		  struct buffer *text)
{
	return read_part(&(struct string_reader){ heap, text, append_utf8 }, string, 0,
			 MIN(v8_string_length(string), limit));
}

static void append_narrowed(struct buffer *out, uint16_t unit)
{
	bool is_line_break = unit == 0x2028 || unit == 0x2029;

	out->failed |= error_discard(
		vec_push(&out->bytes, (char)(is_line_break ? '\n' : MIN(unit, UINT8_MAX))));
}

bool v8_read_source(struct v8_heap *heap, const struct v8_object *string, struct buffer *source)
{
	uint32_t length = v8_string_length(string);

	return length && length <= MAX_SOURCE_LENGTH &&
	       read_part(&(struct string_reader){ heap, source, append_narrowed, true }, string, 0,
			 length);
}
