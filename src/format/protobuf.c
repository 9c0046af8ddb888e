#include "format/protobuf.h"

#include <endian.h>

#include "base/text.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_LENGTH = 2,
};

enum {
	LONGEST_VARINT = 10
};

static size_t encode(char *bytes, uint64_t value)
{
	size_t length = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[length++] = (char)(value | 0x80);
	bytes[length] = (char)value;
	return length + 1;
}

static void put_varint(struct buffer *out, uint64_t value)
{
	if (unlikely(out->bytes.capacity - out->bytes.count < LONGEST_VARINT) &&
	    error_discard(vec_grow(&out->bytes, 1, LONGEST_VARINT)))
		out->failed = true;
	else
		out->bytes.count += encode(out->bytes.items + out->bytes.count, value);
}

void protobuf_varint(struct buffer *out, unsigned int field, uint64_t value)
{
	put_varint(out, field << 3 | WIRE_VARINT);
	put_varint(out, value);
}

void protobuf_varints(struct buffer *out, unsigned int field, const uint32_t *values, size_t count)
{
	if (error_discard(vec_reserve(&out->bytes, count * 2 * LONGEST_VARINT))) {
		out->failed = true;
		return;
	}

	char *bytes = out->bytes.items;
	size_t end = out->bytes.count;

	for (size_t i = 0; i < count; i++) {
		end += encode(bytes + end, field << 3 | WIRE_VARINT);
		end += encode(bytes + end, values[i]);
	}
	out->bytes.count = end;
}

void protobuf_fixed64(struct buffer *out, unsigned int field, uint64_t value)
{
	value = htole64(value);
	put_varint(out, field << 3 | WIRE_FIXED64);
	buffer_append(out, &value, sizeof(value));
}

void protobuf_string(struct buffer *out, unsigned int field, const char *text)
{
	size_t start = protobuf_begin(out, field);

	while (*text) {
		size_t length = text_printable_length(text);

		if (length)
			buffer_append(out, text, length);
		else
			buffer_printf(out, "\\x%02x", (unsigned char)*text);
		text += length ?: 1;
	}
	protobuf_end(out, start);
}

size_t protobuf_begin(struct buffer *out, unsigned int field)
{
	put_varint(out, field << 3 | WIRE_LENGTH);
	/* Room for the length of a short message, which most are. */
	put_varint(out, 0);
	return out->bytes.count;
}

void protobuf_end(struct buffer *out, size_t start)
{
	char length[LONGEST_VARINT];
	size_t size_bytes = encode(length, out->bytes.count - start);

	if (unlikely(out->failed))
		return;
	if (likely(size_bytes == 1))
		out->bytes.items[start - 1] = length[0];
	else
		out->failed =
			error_discard(vec_splice(&out->bytes, start - 1, 1, length, size_bytes));
}
