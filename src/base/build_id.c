#include "base/build_id.h"

#include <elf.h>

#include "base/cursor.h"

struct build_id build_id_from_bytes(const void *bytes, size_t size)
{
	struct build_id id = { .size = MIN(size, (size_t)BUILD_ID_MAX_BYTES) };

	memcpy(id.bytes, bytes, id.size);
	return id;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

const char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_BYTES])
{
	text[0] = '\0';
	for (size_t i = 0; i < id->size; i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}

struct build_id build_id_from_notes(const void *notes, size_t size_bytes, bool swap)
{
	struct cursor cursor = cursor_over(notes, size_bytes);

	cursor.swap = swap;
	while (cursor_left(&cursor)) {
		uint64_t name_size = cursor_u32(&cursor);
		uint64_t content_size = cursor_u32(&cursor);
		uint32_t type = cursor_u32(&cursor);
		const char *name = cursor_bytes(&cursor, ALIGN_UP(name_size, 4));
		const void *content = cursor_bytes(&cursor, ALIGN_UP(content_size, 4));

		if (name && content && type == NT_GNU_BUILD_ID &&
		    name_size == sizeof(ELF_NOTE_GNU) && memcmp(name, ELF_NOTE_GNU, name_size) == 0)
			return build_id_from_bytes(content, content_size);
	}
	return (struct build_id){ 0 };
}
