#include "views/annotate/source_text.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

enum {
	MAX_SOURCE_BYTES = 64 << 20
};

/* libiberty has this, but not every system installs its header. */
void *md5_buffer(const char *bytes, size_t size_bytes, void *digest);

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
				      struct source_origin origin, struct source_text *file)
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
	file->path = arena_strdup(&texts->arena, request.path);
	file->is_chosen = strcmp(request.path, path) != 0 || is_chosen;
	file->written_realtime_ns = clock_timespec_ns(status.st_mtim);
	file->changed_realtime_ns = clock_timespec_ns(status.st_ctim);
	md5_buffer(buffer_string(&content), content.bytes.count, file->md5);

	char *text = arena_strndup(&texts->arena, buffer_string(&content), content.bytes.count);
	if (!text || !file->path)
		return error_no_memory();
	return split_lines(text, text + content.bytes.count, &file->lines);
}

/* The GNU assembler takes a checksum for a number, and so may turn its bytes round. */
static bool is_same_md5(const uint8_t *a, const uint8_t *b)
{
	bool is_reversed = true;

	for (size_t i = 0; i < SOURCE_MD5_BYTES; i++)
		is_reversed &= a[i] == b[SOURCE_MD5_BYTES - 1 - i];
	return is_reversed || memcmp(a, b, SOURCE_MD5_BYTES) == 0;
}

/* With no checksum to go by: why the file is not what was compiled, or null. */
static const char *check_by_hints(const struct source_text *file, struct source_origin origin)
{
	if (origin.built_realtime_ns && file->written_realtime_ns > origin.built_realtime_ns)
		return "is newer than the code that ran";
	if (origin.is_misfit)
		return "does not fit the lines in its binary's debug info";
	if (!file->is_chosen && origin.recorded_realtime_ns &&
	    file->changed_realtime_ns > origin.recorded_realtime_ns)
		return "was changed or replaced after the recording";
	return NULL;
}

static bool may_be_shown(const struct source_text *file, struct source_origin origin,
			 struct notes *notes)
{
	static const uint8_t no_md5[SOURCE_MD5_BYTES];

	if (!is_same_md5(origin.md5, no_md5)) {
		if (is_same_md5(origin.md5, file->md5))
			return true;
		notes_warn(notes,
			   "%s is not the text that was compiled, so it is not shown\n"
			   "--source-map OLD=NEW names a folder with the right version",
			   file->path);
		return false;
	}

	const char *objection = check_by_hints(file, origin);

	if (!objection)
		return true;
	/* Any fresh checkout is newer, so there only the user can know. */
	if (file->is_chosen)
		notes_warn(notes, "%s %s, so the text of its lines may be wrong", file->path,
			   objection);
	else
		notes_warn(
			notes,
			"%s %s, so its text is not shown\n"
			"--source-map OLD=NEW names a folder with the right version, even the same one",
			file->path, objection);
	return file->is_chosen;
}

struct sonde_error *source_texts_get(struct source_texts *texts, const char *path,
				     struct source_origin origin, const struct source_text **text)
{
	*text = source_file_map_find(&texts->files, path);
	if (!*text) {
		const char *key = arena_strdup(&texts->arena, path);
		struct source_file_map_entry *file;

		if (!key)
			return error_no_memory();
		TRY(source_file_map_insert(&texts->files, key, &file, NULL));
		TRY(read_lines(texts, path, origin, &file->value));
		*text = &file->value;
	}
	return NULL;
}

struct sonde_error *source_texts_line(struct source_texts *texts, const char *path, uint32_t number,
				      struct source_origin origin, const char **line)
{
	const struct source_text *text;

	TRY(source_texts_get(texts, path, origin, &text));
	*line = NULL;
	if (text->path && may_be_shown(text, origin, texts->notes) && number &&
	    number <= text->lines.count)
		*line = text->lines.items[number - 1];
	return NULL;
}

void source_texts_free(struct source_texts *texts)
{
	map_for_each (file, &texts->files)
		vec_free(&file->value.lines);
	source_file_map_free(&texts->files);
	arena_free(&texts->arena);
}
