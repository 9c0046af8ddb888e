#include "base/buffer.h"

/* Returns the place for @size_bytes more bytes, already terminated, or null. */
static char *extend(struct buffer *buffer, size_t size_bytes)
{
	if (buffer->failed || error_discard(vec_reserve(&buffer->bytes, size_bytes + 1))) {
		buffer->failed = true;
		return NULL;
	}

	char *place = buffer->bytes.items + buffer->bytes.count;
	buffer->bytes.count += size_bytes;
	place[size_bytes] = '\0';
	return place;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size_bytes)
{
	char *place = extend(buffer, size_bytes);

	if (place && size_bytes)
		memcpy(place, bytes, size_bytes);
}

void buffer_append_string(struct buffer *buffer, const char *string)
{
	buffer_append(buffer, string, strlen(string));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(buffer, format, arguments);
	va_end(arguments);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
	char *text;
	int length = vasprintf(&text, format, arguments);

	if (length < 0) {
		buffer->failed = true;
		return;
	}
	buffer_append(buffer, text, length);
	free(text);
}

void buffer_align(struct buffer *buffer, size_t alignment)
{
	size_t padding = ALIGN_UP(buffer->bytes.count, alignment) - buffer->bytes.count;
	char *place = extend(buffer, padding);

	if (place)
		memset(place, 0, padding);
}

void buffer_drop_front(struct buffer *buffer, size_t size_bytes)
{
	if (!size_bytes)
		return;
	buffer->bytes.count -= size_bytes;
	memmove(buffer->bytes.items, buffer->bytes.items + size_bytes, buffer->bytes.count);
	buffer->bytes.items[buffer->bytes.count] = '\0';
}

void buffer_free(struct buffer *buffer)
{
	vec_free(&buffer->bytes);
	buffer->failed = false;
}
