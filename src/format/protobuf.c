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

/* As encode(), with no branch to mispredict. It writes eight bytes whatever the length. */
static size_t encode_u32(char *bytes, uint64_t value)
{
	size_t length = (64 + 6 - __builtin_clzll(value | 1)) / 7;
	uint64_t groups = (value & 0x7f) | (value << 1 & 0x7f00) | (value << 2 & 0x7f0000) |
			  (value << 3 & 0x7f000000) | (value << 4 & 0x7f00000000);
	uint64_t encoded = htole64(groups | UINT64_C(0x80808080) >> 8 * (5 - length));

	memcpy(bytes, &encoded, sizeof(encoded));
	return length;
}

void protobuf_packed(struct buffer *out, unsigned int field, const uint32_t *values, size_t count)
{
	size_t start = protobuf_begin(out, field);

	if (error_discard(vec_reserve(&out->bytes, count * LONGEST_VARINT))) {
		out->failed = true;
		return;
	}

	char *bytes = out->bytes.items;
	size_t end = out->bytes.count;

	for (size_t i = 0; i < count; i++)
		end += encode_u32(bytes + end, values[i]);
	out->bytes.count = end;
	protobuf_end(out, start);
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
