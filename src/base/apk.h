/*
 * Libraries that are mapped straight from an APK, or from any other zip archive. Such a member is
 * stored as it is, so only its place has to be found. Its path is spelt as Android's loader and
 * simpleperf do: "/data/app/base.apk!/lib/arm64-v8a/libgame.so".
 */
#pragma once

#include "base/path.h"

#define APK_SEPARATOR "!/"

struct apk_library {
	/* In the archive. */
	uint64_t offset, size_bytes;
	char name[NAME_MAX + 1];
};

/* Whether @fd is an archive, and its byte at @offset is in a library. */
bool apk_find_at(int fd, uint64_t offset, struct apk_library *library);

/* Opens the archive of a library's path, as path_open_regular() does. -1 if there is neither. */
int apk_open(const struct path_request *request, struct stat *status, struct apk_library *library);

/* Yields a file in memory that holds only the library, with the archive's owner and times. */
MUST_CHECK struct sonde_error *apk_extract(int fd, const struct apk_library *library, int *copy);
