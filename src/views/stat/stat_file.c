#include "views/stat/stat_file.h"

#include "base/file.h"
#include "base/json/document.h"
#include "base/text.h"

#define LARGEST_COUNT 0x1p64

enum {
	KNOWN_VERSION = 1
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
		if (document_text(counter, keys[i]))
			buffer_printf(&text, "%s%s", text.bytes.count ? ", " : "",
				      document_text(counter, keys[i]));
	if (document_member(counter, "cpu"))
		buffer_printf(&text, "%scpu %.0f", text.bytes.count ? ", " : "",
			      jansson.json_number_value(document_member(counter, "cpu")));
	*place = arena_strdup(arena, buffer_string(&text));
	return *place ? buffer_check(&text) : error_no_memory();
}

static struct sonde_error *read_counter(const json_t *counter, struct stat_file *file)
{
	const json_t *scale = document_member(counter, "scale");
	const char *event = document_text(counter, "event");

	if (!event)
		return error_new(SONDE_ERROR_FORMAT, "a counter names no event");

	struct stat_series series = {
		.event = arena_strdup(&file->arena, event),
		.unit = arena_strdup(&file->arena, document_text(counter, "unit") ?: ""),
	};
	if (!series.event || !series.unit)
		return error_no_memory();
	TRY(name_place(counter, &file->arena, &series.place));
	TRY_WRAP(add_runs(document_member(counter, "values"), document_member(counter, "value"),
			  scale ? jansson.json_number_value(scale) : 1, &series.runs),
		 "%s", event);
	return vec_push(&file->series, series);
}

static struct sonde_error *read_document(const json_t *document, struct stat_file *file)
{
	const json_t *counters = document_member(document, "counters"),
		     *warnings = document_member(document, "warnings");
	double version = jansson.json_number_value(document_member(document, "version"));
	double exit_status = jansson.json_number_value(document_member(document, "exit_status"));
	struct stat_series elapsed = { ELAPSED_EVENT, "", "ns" };

	if (!json_is_array(counters))
		return error_new(
			SONDE_ERROR_FORMAT,
			"it has no counters, so it is not from 'sonde stat --format json'\n"
			"to compare profiles, name the recordings themselves");
	if (!json_is_number(document_member(document, "version")))
		return error_new(SONDE_ERROR_FORMAT, "its version is missing, or not a number");
	if (version != KNOWN_VERSION)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "it is of version %g, and this sonde reads version %d", version,
				 KNOWN_VERSION);
	file->exit_status = (int)MIN(MAX(exit_status, 0), UINT8_MAX);
	TRY_WRAP(add_runs(document_member(document, "elapsed_values_ns"),
			  document_member(document, "elapsed_ns"), 1, &elapsed.runs),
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
	CLEANUP(document_freep) json_t *document = NULL;
	struct sonde_error *error = document_read(path, &document);

	if (error && sonde_error_code(error) == SONDE_ERROR_FORMAT)
		return error_advise(error, "write counts with 'sonde stat -r 10 -o FILE.json'");
	TRY(error);
	TRY_WRAP(read_document(document, file), "%s", path);
	return NULL;
}

void stat_file_free(struct stat_file *file)
{
	vec_free(&file->series);
	vec_free(&file->warnings);
	arena_free(&file->arena);
}
