/* The text of source files, which may have moved since they were compiled. */
#pragma once

#include "base/notes.h"
#include "binary/dwarf/source.h"

/* Where to look before the path that the debug info gives. All may be left zero. */
struct source_paths {
	/* Each is "OLD=NEW", for paths in the folder OLD. */
	string_vec maps;
	/* Goes before the path, once its first @strip_count folders are taken off. */
	const char *prefix;
	unsigned int strip_count;
};

struct source_text {
	/* None if it cannot be read. */
	string_vec lines;
	/* Where it was found, and whether the user pointed there. */
	const char *path;
	bool is_chosen;
	/* Moving a file here counts as changing it, though it keeps the time of its writing. */
	uint64_t written_realtime_ns, changed_realtime_ns;
	uint8_t md5[SOURCE_MD5_BYTES];
};

DEFINE_MAP(source_file_map, const char *, struct source_text, hash_string, equal_string)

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
	/* Unless this is 0, a file that was written later may not be what was compiled. */
	uint64_t built_realtime_ns;
	/* The same for one that was changed later. */
	uint64_t recorded_realtime_ns;
	/* The text is known to disagree with the debug info. */
	bool is_misfit;
	/*
	 * Of the file as it was compiled. Unless it is all zero, it decides and the time does not.
	 */
	uint8_t md5[SOURCE_MD5_BYTES];
};

/* Yields the file @path, whatever version it is, until another is asked for. */
MUST_CHECK struct sonde_error *source_texts_get(struct source_texts *texts, const char *path,
						struct source_origin origin,
						const struct source_text **text);

/*
 * Yields line @number of the file @path, without its line end, or null if that is missing or is not
 * what @origin was compiled from. It lasts as @texts do.
 */
MUST_CHECK struct sonde_error *source_texts_line(struct source_texts *texts, const char *path,
						 uint32_t number, struct source_origin origin,
						 const char **line);

void source_texts_free(struct source_texts *texts);
