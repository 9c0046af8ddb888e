/*
 * Finding the file that a recording means, and the file that holds its debug info. A namesake from
 * another build is never used. When nothing matches, the error is SONDE_ERROR_NOT_FOUND and says
 * what was looked for and where, for the caller to make a warning of. Any thread may call these.
 */
#pragma once

#include "base/notes.h"
#include "store/file_set.h"

/* Where to look, besides the usual places. Every field may be null. */
struct file_search {
	/* The root of a copy of the recorded machine's files, or a folder of its binaries. */
	const char *symfs;
	struct store *store;
	/* For the progress and the failures of downloads. */
	struct notes *notes;
	/* Never ask debuginfod: for work that must not wait. */
	bool offline;
	/* Collects the debug files that are found. */
	struct file_set *files_used;
};

struct found_file {
	int fd;
	/* For messages. Null when there is no file, so a zeroed found_file needs no closing. */
	char *path;
	/* It is a copy of a library in the archive that @path names. */
	bool is_from_apk;
};

void found_file_close(struct found_file *file);

/* What a recording says about a mapped file. */
struct wanted_binary {
	const char *path;
	/* Zeroed if unknown. Then the file is taken on its path, unless @saved finds a copy. */
	struct build_id build_id;
	/* Optional: the key of the copy that was saved of a binary with no build ID. */
	const struct store_key *saved;
};

/* Looks in --symfs, the recorded path, the store, perf's cache, and last asks debuginfod. */
MUST_CHECK struct sonde_error *debug_file_find_binary(const struct file_search *search,
						      const struct wanted_binary *wanted,
						      struct found_file *binary);

/* What the caller wants a debug file for. */
enum debug_content {
	/* A .symtab section. */
	DEBUG_SYMBOLS,
	/* A .debug_info section. */
	DEBUG_DWARF,
};

/*
 * Finds a file with @content for the ELF file @binary_fd, which was recorded at @path: the binary
 * itself, an unstripped twin, or a separate file by build ID or by .gnu_debuglink and its CRC. A
 * separate file has the binary's section addresses but not its code or its file offsets. If all
 * that was there is a damaged debug file or another build's, the error is SONDE_ERROR_FORMAT.
 */
MUST_CHECK struct sonde_error *debug_file_find(const struct file_search *search, int binary_fd,
					       const char *path, enum debug_content content,
					       struct found_file *debug);

/* Finds the file in which dwz put what @debug shares with others, from @debug's link to it. */
MUST_CHECK struct sonde_error *debug_file_find_shared(const struct file_search *search,
						      const struct found_file *debug,
						      const char *link, const struct build_id *id,
						      struct found_file *shared);
