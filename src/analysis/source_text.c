#include "analysis/source_text.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

enum {
	MAX_SOURCE_BYTES = 64 << 20
};

/* The path comes from debug info, so it may name anything, such as a FIFO. */
static bool is_regular_file(const struct buffer *path, struct stat *status)
{
	return stat(buffer_string(path), status) == 0 && S_ISREG(status->st_mode);
}

static bool apply_map(const char *map, const char *path, struct buffer *mapped)
{
	const char *equals = strchr(map, '=');
	size_t length = equals - map;

	while (length && map[length - 1] == '/')
		length--;
	if (strncmp(path, map, length) != 0 || (path[length] && path[length] != '/'))
		return false;
	buffer_clear(mapped);
	buffer_printf(mapped, "%s%s", equals[1] ? equals + 1 : ".", path + length);
	return true;
}

static void apply_prefix(const struct source_paths *paths, const char *path, struct buffer *moved)
{
	path += strspn(path, "/");
	for (unsigned int i = 0; i < paths->strip_count && strchr(path, '/'); i++)
		path = strchr(path, '/') + 1;
	buffer_clear(moved);
	buffer_printf(moved, "%s/%s", paths->prefix ?: ".", path);
}

static bool locate(const struct source_paths *paths, const char *path, struct buffer *found,
		   struct stat *status)
{
	vec_for_each (map, &paths->maps)
		if (apply_map(*map, path, found) && is_regular_file(found, status))
			return true;
	if (paths->prefix || paths->strip_count) {
		apply_prefix(paths, path, found);
		if (is_regular_file(found, status))
			return true;
	}
	buffer_clear(found);
	buffer_append_string(found, path);
	return is_regular_file(found, status);
}

/* Compilers count "\n", "\r\n" and a lone "\r" each as one line end. */
static struct sonde_error *split_lines(char *text, const char *end, string_vec *lines)
{
	text += text_mark_bytes(text);
	while (text < end) {
		TRY(vec_push(lines, text));
		while (text < end && *text != '\n' && *text != '\r')
			text++;

		bool is_pair = text[0] == '\r' && text[1] == '\n';
		*text = '\0';
		text += 1 + is_pair;
	}
	return NULL;
}

static struct sonde_error *read_lines(struct source_texts *texts, const char *path,
				      uint64_t built_realtime_ns, string_vec *lines)
{
	CLEANUP(buffer_free) struct buffer found = { 0 }, content = { 0 };
	struct stat status;

	if (!locate(texts->paths, path, &found, &status)) {
		if (!texts->warned_of_missing)
			notes_warn(texts->notes,
				   "cannot find the source file %s\n"
				   "if the sources have moved, say where with --source-map OLD=NEW",
				   path);
		texts->warned_of_missing = true;
		return buffer_check(&found);
	}
	if (notes_demote(texts->notes,
			 file_read(buffer_string(&found), MAX_SOURCE_BYTES, &content)))
		return NULL;
	if (built_realtime_ns && clock_timespec_ns(status.st_mtim) > built_realtime_ns)
		notes_warn(texts->notes,
			   "%s is newer than its binary, so the text of its lines may be wrong",
			   buffer_string(&found));

	char *text = arena_strndup(&texts->arena, buffer_string(&content), content.bytes.count);
	return text ? split_lines(text, text + content.bytes.count, lines) : error_no_memory();
}

struct sonde_error *source_texts_line(struct source_texts *texts, const char *path, uint32_t number,
				      uint64_t built_realtime_ns, const char **line)
{
	const string_vec *lines = source_file_map_find(&texts->files, path);

	if (!lines) {
		const char *key = arena_strdup(&texts->arena, path);
		struct source_file_map_entry *file;

		if (!key)
			return error_no_memory();
		TRY(source_file_map_insert(&texts->files, key, &file, NULL));
		TRY(read_lines(texts, path, built_realtime_ns, &file->value));
		lines = &file->value;
	}
	*line = number && number <= lines->count ? lines->items[number - 1] : NULL;
	return NULL;
}

void source_texts_free(struct source_texts *texts)
{
	map_for_each (file, &texts->files)
		vec_free(&file->value);
	source_file_map_free(&texts->files);
	arena_free(&texts->arena);
}
