#include "format/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

enum {
	DOCUMENT_VERSION = 1
};

/* JSON can spell control characters, so only bytes that are not UTF-8 are left to become \xNN. */
static const char *escape(char character)
{
	static const char controls[' '][sizeof("\\u0000")] = {
#define ROW(high)                                                                           \
	"\\u00" #high "0", "\\u00" #high "1", "\\u00" #high "2", "\\u00" #high "3",         \
		"\\u00" #high "4", "\\u00" #high "5", "\\u00" #high "6", "\\u00" #high "7", \
		"\\u00" #high "8", "\\u00" #high "9", "\\u00" #high "a", "\\u00" #high "b", \
		"\\u00" #high "c", "\\u00" #high "d", "\\u00" #high "e", "\\u00" #high "f"
		ROW(0), ROW(1)
#undef ROW
	};

	switch (character) {
	case '"':
		return "\\\"";
	case '\\':
		return "\\\\";
	case '\x7f':
		return "\\u007f";
	default:
		return character < ' ' ? controls[(unsigned char)character] : NULL;
	}
}

static void write_string(struct json *json, const char *text)
{
	putc_unlocked('"', json->stream);
	text_write_replacing(json->stream, text, escape);
	putc_unlocked('"', json->stream);
}

static void begin_value(struct json *json, const char *key, bool starts_line)
{
	if (json->needs_comma)
		putc_unlocked(',', json->stream);
	if (!json->compact && starts_line && json->depth)
		fprintf(json->stream, "\n%*s", (int)json->depth, "");
	else if (!json->compact && json->needs_comma)
		putc_unlocked(' ', json->stream);
	if (key) {
		write_string(json, key);
		fputs_unlocked(json->compact ? ":" : ": ", json->stream);
	}
	json->needs_comma = true;
}

static void begin_container(struct json *json, const char *key, char bracket)
{
	begin_value(json, key, bracket == '{');
	putc_unlocked(bracket, json->stream);
	json->depth++;
	json->needs_comma = false;
}

static void end_container(struct json *json, char bracket)
{
	putc_unlocked(bracket, json->stream);
	json->needs_comma = --json->depth > 0;
	if (!json->depth)
		putc_unlocked('\n', json->stream);
}

struct json json_begin_document(FILE *stream)
{
	struct json json = { .stream = stream };

	json_begin_object(&json, NULL);
	json_u64(&json, "version", DOCUMENT_VERSION);
	return json;
}

void json_begin_object(struct json *json, const char *key)
{
	begin_container(json, key, '{');
}

void json_end_object(struct json *json)
{
	end_container(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
	begin_container(json, key, '[');
}

void json_end_array(struct json *json)
{
	end_container(json, ']');
}

void json_string(struct json *json, const char *key, const char *value)
{
	begin_value(json, key, false);
	if (value)
		write_string(json, value);
	else
		fputs_unlocked("null", json->stream);
}

void json_u64(struct json *json, const char *key, uint64_t value)
{
	begin_value(json, key, false);
	fprintf(json->stream, "%" PRIu64, value);
}

void json_i64(struct json *json, const char *key, int64_t value)
{
	begin_value(json, key, false);
	fprintf(json->stream, "%" PRId64, value);
}

void json_double(struct json *json, const char *key, double value)
{
	if (!isfinite(value)) {
		json_null(json, key);
		return;
	}
	begin_value(json, key, false);
	fprintf(json->stream, "%.15g", value);
}

void json_bool(struct json *json, const char *key, bool value)
{
	begin_value(json, key, false);
	fputs_unlocked(value ? "true" : "false", json->stream);
}

void json_null(struct json *json, const char *key)
{
	json_string(json, key, NULL);
}

void json_address(struct json *json, const char *key, uint64_t address)
{
	begin_value(json, key, false);
	fprintf(json->stream, "\"0x%" PRIx64 "\"", address);
}
