/*
 * A folder of continuous profiles. Beside the marker, it holds YYYY-MM-DD/HH/MMSS-HOST.data, named
 * in UTC. A file has samples of one minute of the wall clock only, so a range is found by listing
 * its hours. The seconds are those of the file's start, or the next that were free.
 *
 * Times are seconds since 1970. A clock that is set back gives files that are older by name than
 * some that were written before them.
 */
#pragma once

#include "base/buffer.h"

#define LAYOUT_MARKER "sonde-profiles"

enum {
	LAYOUT_VERSION = 1,
	LAYOUT_FILE_SECONDS = 60,
	LAYOUT_HOST_BYTES = 65,
	LAYOUT_BLOCK_BYTES = 4096,
};

/* A node's name as its files have it. */
struct layout_host {
	char text[LAYOUT_HOST_BYTES];
};

/* A file's path below the folder. */
struct layout_name {
	char text[sizeof("YYYY-MM-DD/HH/MMSS-.data") + LAYOUT_HOST_BYTES];
};

struct layout_file {
	uint64_t start_s;
	struct layout_host host;
};

typedef VEC(struct layout_file) layout_file_vec;

/* Whatever is not a letter, a digit, '.' or '-' becomes '_'. */
struct layout_host layout_host_of(const char *node_name);

/* The start of the minute that a file of @time_s belongs to. */
static inline uint64_t layout_minute_s(uint64_t time_s)
{
	return time_s - time_s % LAYOUT_FILE_SECONDS;
}

struct layout_name layout_name_of(const struct layout_file *file);

/* False unless @name is just what layout_name_of() makes. */
bool layout_parse_name(const char *name, struct layout_file *file);

/* Appends the file's whole path. */
void layout_path(const char *folder, const struct layout_file *file, struct buffer *path);

struct layout_query {
	/* The files whose minutes overlap [start_s, end_s). UINT64_MAX is no end. */
	uint64_t start_s, end_s;
	/* Null for all. */
	const char *host;
	/* 0, or else the listing stops with the first hour that makes it this long. */
	size_t enough;
	/* It looks at the latest hours first. */
	bool from_the_end;
};

/*
 * Appends regular files in the order of their starts, and then of their hosts. Links are not
 * followed, and other names are passed over. A file may be gone by the time that it is opened.
 */
MUST_CHECK struct sonde_error *layout_list(const char *folder, const struct layout_query *query,
					   layout_file_vec *files);

/* Whether its writer has ended it. If not, it is still growing, or its writer has crashed. */
bool layout_file_is_finished(int fd);

/* Whether a writer has it open now. One that is neither this nor finished will not change again. */
bool layout_file_is_growing(int fd);

/* For the writer: makes the file count as growing until @fd is closed. */
void layout_file_hold(int fd);

/* What a file takes on a usual disk. */
static inline uint64_t layout_room_bytes(uint64_t size_bytes)
{
	return ALIGN_UP(size_bytes, LAYOUT_BLOCK_BYTES);
}

/* Opens the folder of the hour of @time_s, by way of no link below @folder. */
MUST_CHECK struct sonde_error *layout_open_hour(const char *folder, uint64_t time_s, bool creates,
						int *fd);

/* Removes that folder, and then its day's, if they are empty and the hour is not the present. */
void layout_tidy_hour(const char *folder, uint64_t time_s);

/* For as long as @fd is open, nobody else gets to write the files of @host. */
MUST_CHECK struct sonde_error *layout_lock(const char *folder, const struct layout_host *host,
					   int *fd);

/* Whether there is a marker, of any version. */
bool layout_is_folder(const char *folder);

/* An error unless there is a marker, of a version that can be read. */
MUST_CHECK struct sonde_error *layout_check(const char *folder);

/* Makes the folder and its marker where they are missing, and then checks the marker. */
MUST_CHECK struct sonde_error *layout_create(const char *folder);
