/* The text of source files, which may have moved since they were compiled. */
#pragma once

#include "base/notes.h"

/* Where to look before the path that the debug info gives. All may be left zero. */
struct source_paths {
	/* Each is "OLD=NEW", for paths in the folder OLD. */
	string_vec maps;
	/* Goes before the path, once its first @strip_count folders are taken off. */
	const char *prefix;
	unsigned int strip_count;
};

DEFINE_MAP(source_file_map, const char *, string_vec, hash_string, equal_string)

/* Reads each file once. Set @paths and @notes in a zeroed one. */
struct source_texts {
	const struct source_paths *paths;
	struct notes *notes;
	struct source_file_map files;
	struct arena arena;
	bool warned_of_missing;
};

/* The binary whose debug info names a file. */
struct source_origin {
	/* Its owner. A path in debug info can be anything, so it gets that user's reach alone. */
	uid_t author;
	/* Unless this is 0, a file that changed later costs a warning. */
	uint64_t built_realtime_ns;
};

/* Yields line @number of the file @path, without its line end, or null. It lasts as @texts do. */
MUST_CHECK struct sonde_error *source_texts_line(struct source_texts *texts, const char *path,
						 uint32_t number, struct source_origin origin,
						 const char **line);

void source_texts_free(struct source_texts *texts);
