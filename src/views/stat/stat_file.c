#include "views/stat/stat_file.h"

#include <jansson.h>

#include "base/dynlib.h"
#include "base/file.h"
#include "base/text.h"

#define JANSSON_FUNCTIONS(X) \
	X(json_loadb)        \
	X(json_delete)       \
	X(json_object_get)   \
	X(json_array_size) X(json_array_get) X(json_string_value) X(json_number_value)

DEFINE_DYNLIB(jansson, JANSSON_FUNCTIONS, "libjansson.so.4", "libjansson4", "comparing counts")

#define LARGEST_COUNT 0x1p64

enum {
	MAX_FILE_BYTES = 64 << 20,
	KNOWN_VERSION = 1,
};

bool stat_file_recognize(const char *path)
{
	char start[256] = "";

	if (!file_is_regular(path))
		return false;

	CLEANUP(fclosep) FILE *stream = fopen(path, "re");
	if (!stream || !fread(start, 1, sizeof(start) - 1, stream))
		return false;

	const char *text = start + text_mark_bytes(start);
	return text[strspn(text, " \t\r\n")] == '{';
}

static void delete_document(json_t **document)
{
	if (*document)
		jansson.json_delete(*document);
}

/* The library's accessors take null and the wrong type, and then yield null or 0. */
static const json_t *member(const json_t *object, const char *key)
{
	return jansson.json_object_get(object, key);
}

static const char *text_member(const json_t *object, const char *key)
{
	return jansson.json_string_value(member(object, key));
}

/* Null stands for a run in which the event was not counted. */
static struct sonde_error *add_run(const json_t *value, double scale, struct spread *runs)
{
	double count = jansson.json_number_value(value);

	if (json_is_null(value))
		return NULL;
	if (!json_is_number(value) || !(count >= 0 && scale > 0 && count * scale <= LARGEST_COUNT))
		return error_new(SONDE_ERROR_FORMAT, "a value is missing, or is not a count");
	spread_add(runs, count * scale);
	return NULL;
}

/* Without -r there is only the one value. */
static struct sonde_error *add_runs(const json_t *values, const json_t *only_value, double scale,
				    struct spread *runs)
{
	if (!values)
		return add_run(only_value, scale, runs);
	if (!json_is_array(values))
		return error_new(SONDE_ERROR_FORMAT, "its values are not a list");
	for (size_t i = 0; i < jansson.json_array_size(values); i++)
		TRY(add_run(jansson.json_array_get(values, i), scale, runs));
	return NULL;
}

/* A thread's id is left out, because each run gives it another. */
static struct sonde_error *name_place(const json_t *counter, struct arena *arena,
				      const char **place)
{
	static const char *const keys[] = { "cgroup", "comm", "pmu" };
	CLEANUP(buffer_free) struct buffer text = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (text_member(counter, keys[i]))
			buffer_printf(&text, "%s%s", text.bytes.count ? ", " : "",
				      text_member(counter, keys[i]));
	if (member(counter, "cpu"))
		buffer_printf(&text, "%scpu %.0f", text.bytes.count ? ", " : "",
			      jansson.json_number_value(member(counter, "cpu")));
	*place = arena_strdup(arena, buffer_string(&text));
	return *place ? buffer_check(&text) : error_no_memory();
}

static struct sonde_error *read_counter(const json_t *counter, struct stat_file *file)
{
	const json_t *scale = member(counter, "scale");
	const char *event = text_member(counter, "event");

	if (!event)
		return error_new(SONDE_ERROR_FORMAT, "a counter names no event");

	struct stat_series series = {
		.event = arena_strdup(&file->arena, event),
		.unit = arena_strdup(&file->arena, text_member(counter, "unit") ?: ""),
	};
	if (!series.event || !series.unit)
		return error_no_memory();
	TRY(name_place(counter, &file->arena, &series.place));
	TRY_WRAP(add_runs(member(counter, "values"), member(counter, "value"),
			  scale ? jansson.json_number_value(scale) : 1, &series.runs),
		 "%s", event);
	return vec_push(&file->series, series);
}

static struct sonde_error *read_document(const json_t *document, struct stat_file *file)
{
	const json_t *counters = member(document, "counters"),
		     *warnings = member(document, "warnings");
	double version = jansson.json_number_value(member(document, "version"));
	double exit_status = jansson.json_number_value(member(document, "exit_status"));
	struct stat_series elapsed = { ELAPSED_EVENT, "", "ns" };

	if (!json_is_array(counters))
		return error_new(
			SONDE_ERROR_FORMAT,
			"it has no counters, so it is not from 'sonde stat --format json'\n"
			"to compare profiles, name the recordings themselves");
	if (!json_is_number(member(document, "version")))
		return error_new(SONDE_ERROR_FORMAT, "its version is missing, or not a number");
	if (version != KNOWN_VERSION)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "it is of version %g, and this sonde reads version %d", version,
				 KNOWN_VERSION);
	file->exit_status = (int)MIN(MAX(exit_status, 0), UINT8_MAX);
	TRY_WRAP(add_runs(member(document, "elapsed_values_ns"), member(document, "elapsed_ns"), 1,
			  &elapsed.runs),
		 "elapsed time");
	TRY(vec_push(&file->series, elapsed));
	for (size_t i = 0; i < jansson.json_array_size(counters); i++)
		TRY(read_counter(jansson.json_array_get(counters, i), file));
	for (size_t i = 0; i < jansson.json_array_size(warnings); i++) {
		const char *warning = arena_strdup(
			&file->arena,
			jansson.json_string_value(jansson.json_array_get(warnings, i)) ?: "");

		TRY(warning ? vec_push(&file->warnings, warning) : error_no_memory());
	}
	return NULL;
}

struct sonde_error *stat_file_read(const char *path, struct stat_file *file)
{
	CLEANUP(buffer_free) struct buffer content = { 0 };
	json_error_t failure;

	TRY(jansson_load());
	TRY(file_read(strcmp(path, "-") == 0 ? "/dev/stdin" : path, MAX_FILE_BYTES, &content));

	const char *start = buffer_string(&content), *text = start + text_mark_bytes(start);
	/* A count may be too large for the library's integers. */
	CLEANUP(delete_document)
	json_t *document = jansson.json_loadb(text, content.bytes.count - (text - start),
					      JSON_DECODE_INT_AS_REAL, &failure);
	if (!document)
		return error_new(SONDE_ERROR_FORMAT,
				 "%s:%d: %s\nwrite counts with 'sonde stat -r 10 -o FILE.json'",
				 path, failure.line, failure.text);
	TRY_WRAP(read_document(document, file), "%s", path);
	return NULL;
}

void stat_file_free(struct stat_file *file)
{
	vec_free(&file->series);
	vec_free(&file->warnings);
	arena_free(&file->arena);
}
