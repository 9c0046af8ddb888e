#include "base/json/document.h"

#include "base/file.h"
#include "base/text.h"

IMPLEMENT_DYNLIB(jansson, JANSSON_FUNCTIONS, "libjansson.so.4", "libjansson4",
		 "comparing counts, or reading vendors' tables")

enum {
	MAX_FILE_BYTES = 64 << 20
};

struct sonde_error *document_read(const char *path, json_t **document)
{
	CLEANUP(buffer_free) struct buffer content = { 0 };
	json_error_t failure;

	TRY(jansson_load());
	TRY(file_read(strcmp(path, "-") == 0 ? "/dev/stdin" : path, MAX_FILE_BYTES, &content));

	const char *start = buffer_string(&content), *text = start + text_mark_bytes(start);
	/* A count may be too large for the library's integers. */
	*document = jansson.json_loadb(text, content.bytes.count - (text - start),
				       JSON_DECODE_INT_AS_REAL, &failure);
	if (!*document)
		return error_new(SONDE_ERROR_FORMAT, "%s:%d: %s", path, failure.line, failure.text);
	return NULL;
}

void document_free(json_t *document)
{
	jansson.json_delete(document);
}
