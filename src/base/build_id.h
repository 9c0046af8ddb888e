/* The GNU build ID, which tells one build of a binary from every other. */
#pragma once

#include "base/macros.h"

/* perf.data has room for 20 bytes, so longer IDs are compared by their first 20 everywhere. */
enum {
	BUILD_ID_MAX_BYTES = 20,
	BUILD_ID_TEXT_BYTES = 2 * BUILD_ID_MAX_BYTES + 1
};

/* A zeroed one means unknown. The bytes past @size are zero. */
struct build_id {
	uint8_t size;
	uint8_t bytes[BUILD_ID_MAX_BYTES];
};

struct build_id build_id_from_bytes(const void *bytes, size_t size);

/* Ignores trailing zeros, because old recordings pad every ID to 20 bytes and give no size. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);

/* Writes lower-case hexadecimal and returns @text. */
const char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_BYTES]);

/* Finds the ID in the content of an ELF note segment, or of /sys/kernel/notes. */
struct build_id build_id_from_notes(const void *notes, size_t size_bytes, bool swap);
