#include "protocol/wire.h"

enum {
	MAX_STRINGS = 1 << 20,
	MAX_ERROR_LENGTH = 4096
};

void wire_begin_reading(struct wire *wire, struct buffer *payload)
{
	buffer_free(&wire->bytes);
	wire->bytes = TAKE(*payload);
	wire->is_reading = true;
	wire->input = cursor_over(wire->bytes.bytes.items, wire->bytes.bytes.count);
}

struct sonde_error *wire_check(const struct wire *wire)
{
	TRY(buffer_check(&wire->bytes));
	return cursor_check(&wire->input, "a message");
}

bool wire_require(struct wire *wire, bool condition)
{
	if (wire->is_reading && !condition)
		cursor_fail(&wire->input);
	return !wire->input.failed && !wire->bytes.failed;
}

void wire_put(struct wire *wire, uint64_t number)
{
	uint8_t bytes[10];
	size_t count = 0;

	for (; number >= 0x80; number >>= 7)
		bytes[count++] = number | 0x80;
	bytes[count++] = number;
	buffer_append(&wire->bytes, bytes, count);
}

uint64_t wire_get(struct wire *wire)
{
	return cursor_uleb128(&wire->input);
}

size_t wire_count(struct wire *wire, size_t count, size_t limit)
{
	uint64_t number = count;

	WIRE_NUMBER(wire, number);
	return wire_require(wire, number <= limit && number <= cursor_left(&wire->input)) ? number
											  : 0;
}

void wire_put_bytes(struct wire *wire, const void *bytes, size_t size_bytes)
{
	wire_put(wire, size_bytes);
	buffer_append(&wire->bytes, bytes, size_bytes);
	buffer_append(&wire->bytes, "", 1);
}

void wire_bytes(struct wire *wire, const void **bytes, size_t *size_bytes)
{
	if (!wire->is_reading) {
		wire_put_bytes(wire, *bytes, *size_bytes);
		return;
	}
	size_t size = wire_count(wire, 0, SIZE_MAX);
	const char *found = cursor_bytes(&wire->input, size + 1);

	if (wire_require(wire, found && !found[size]) && wire->arena) {
		found = arena_copy(wire->arena, found, size + 1);
		wire->bytes.failed |= !found;
	}
	bool is_sound = wire_require(wire, true);
	*bytes = is_sound ? found : "";
	*size_bytes = is_sound ? size : 0;
}

void wire_struct(struct wire *wire, void *bytes, size_t size_bytes)
{
	size_t used_bytes = wire->is_reading ? 0 : size_bytes;

	while (used_bytes && !((const char *)bytes)[used_bytes - 1])
		used_bytes--;
	used_bytes = wire_count(wire, used_bytes, size_bytes);
	if (!wire->is_reading) {
		buffer_append(&wire->bytes, bytes, used_bytes);
		return;
	}
	memset(bytes, 0, size_bytes);
	if (used_bytes)
		memcpy(bytes, cursor_bytes(&wire->input, used_bytes), used_bytes);
}

void wire_string(struct wire *wire, const char **string)
{
	const void *bytes = wire->is_reading ? "" : *string;
	size_t length = strlen(bytes);

	wire_bytes(wire, &bytes, &length);
	if (wire->is_reading)
		*string = bytes;
}

void wire_optional_string(struct wire *wire, const char **string)
{
	bool is_present = *string;

	WIRE_NUMBER(wire, is_present);
	if (is_present)
		wire_string(wire, string);
}

void wire_strings(struct wire *wire, string_vec *strings)
{
	WIRE_VEC(wire, strings, MAX_STRINGS);
	vec_for_each (string, strings)
		wire_string(wire, string);
}

void wire_error(struct wire *wire, struct sonde_error **error)
{
	uint64_t code = *error ? sonde_error_code(*error) : 0;
	const char *message = *error ? sonde_error_message(*error) : "";

	WIRE_NUMBER(wire, code);
	wire_string(wire, &message);
	if (wire->is_reading && code)
		*error = error_new(MIN(code, SONDE_ERROR_OTHER), "%.*s", MAX_ERROR_LENGTH, message);
}
