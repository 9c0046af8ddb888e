/*
 * Following paths that another user may have had a hand in: by making a link on the way, or by
 * writing the path into a file. There is one rule. A path leads only to what that user could have
 * reached alone, so that sonde never lends its rights, and least of all root's.
 */
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/error.h"

/* The author of a path that sonde's own user gave. */
#define PATH_OWN ((uid_t)0)

/* Where a path leads, with no link left on the way. A zeroed one can be closed. */
struct path_end {
	bool is_open;
	int folder_fd;
	char name[NAME_MAX + 1];
	/* If not, the folder still does. */
	bool exists;
	struct stat status;
	/* @name is a link of the kernel's to an open file, as behind /dev/stdout. */
	bool is_descriptor;
	/* The other user who has had a say in the way here, or PATH_OWN. */
	uid_t other;
};

struct path_request {
	const char *path;
	/* The user who chose the path. */
	uid_t author;
	bool for_writing;
	/* Null, or a folder that stands for "/", such as a process's root. */
	const char *root;
	/* Null, or the end of another path, in whose folder a relative one starts. */
	const struct path_end *from;
};

/* A path that breaks the rule is a SONDE_ERROR_PERMISSION. Messages do not repeat the path. */
MUST_CHECK struct sonde_error *path_follow(const struct path_request *request,
					   struct path_end *end);

/* To write to a device or a pipe. One that another user has laid out to catch it is refused. */
MUST_CHECK struct sonde_error *path_end_open_stream(const struct path_end *end, int *fd);

void path_end_close(struct path_end *end);

/* Opens a regular file for reading, and nothing else: opening a device can have effects. */
MUST_CHECK struct sonde_error *path_open_regular(const struct path_request *request, int *fd,
						 struct stat *status);

/* Whether @user is neither sonde's own nor root. */
static inline bool user_is_other(uid_t user)
{
	return user && user != geteuid();
}
