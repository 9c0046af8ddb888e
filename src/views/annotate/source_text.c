#include "views/annotate/source_text.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

enum {
	MAX_SOURCE_BYTES = 64 << 20
};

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

/* Says whether it is somewhere that the user has pointed to. If not, @found is @path itself. */
static bool find_moved(const struct source_paths *paths, const char *path, struct buffer *found)
{
	vec_for_each (map, &paths->maps)
		if (apply_map(*map, path, found) && file_is_regular(buffer_string(found)))
			return true;
	if (paths->prefix || paths->strip_count) {
		apply_prefix(paths, path, found);
		if (file_is_regular(buffer_string(found)))
			return true;
	}
	buffer_clear(found);
	buffer_append_string(found, path);
	return false;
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

static struct sonde_error *read_source(const struct path_request *request, struct buffer *content,
				       struct stat *status)
{
	CLEANUP(closep) int fd = -1;
	struct sonde_error *error = path_open_regular(request, &fd, status);

	if (error)
		return error_advise(
			error_wrap(error, "cannot show %s", request->path),
			"--source-map OLD=NEW names a folder of sources that you trust");
	return fd_read_all(fd, request->path, MAX_SOURCE_BYTES, content);
}

static struct sonde_error *read_lines(struct source_texts *texts, const char *path,
				      struct source_origin origin, string_vec *lines)
{
	CLEANUP(buffer_free) struct buffer found = { 0 }, content = { 0 };
	bool is_chosen = find_moved(texts->paths, path, &found) && !strstr(path, "../");
	struct path_request request = { buffer_string(&found),
					is_chosen ? PATH_OWN : origin.author };
	struct stat status = { 0 };

	if (!file_is_regular(request.path)) {
		if (!texts->warned_of_missing)
			notes_warn(texts->notes,
				   "cannot find the source file %s\n"
				   "if the sources have moved, say where with --source-map OLD=NEW",
				   path);
		texts->warned_of_missing = true;
		return buffer_check(&found);
	}
	if (notes_demote(texts->notes, read_source(&request, &content, &status)))
		return NULL;
	if (origin.built_realtime_ns &&
	    clock_timespec_ns(status.st_mtim) > origin.built_realtime_ns)
		notes_warn(texts->notes,
			   "%s is newer than its binary, so the text of its lines may be wrong",
			   request.path);

	char *text = arena_strndup(&texts->arena, buffer_string(&content), content.bytes.count);
	return text ? split_lines(text, text + content.bytes.count, lines) : error_no_memory();
}

struct sonde_error *source_texts_line(struct source_texts *texts, const char *path, uint32_t number,
				      struct source_origin origin, const char **line)
{
	const string_vec *lines = source_file_map_find(&texts->files, path);

	if (!lines) {
		const char *key = arena_strdup(&texts->arena, path);
		struct source_file_map_entry *file;

		if (!key)
			return error_no_memory();
		TRY(source_file_map_insert(&texts->files, key, &file, NULL));
		TRY(read_lines(texts, path, origin, &file->value));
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
