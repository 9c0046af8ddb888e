#include "record/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
	LEAST_ROOM_BYTES = 16 << 10
};

static struct sonde_error *open_stream(struct destination *destination, const char *path)
{
	destination->is_stream = true;
	if (path)
		destination->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	else
		destination->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	if (destination->fd < 0)
		return error_os(errno, "cannot write to %s", destination->name);
	if (isatty(destination->fd))
		return error_new(SONDE_ERROR_USAGE,
				 "%s is a terminal, and a recording is not text\n"
				 "pipe it into 'sonde report -i -', or give -o a file's name",
				 destination->name);
	return NULL;
}

/* On a full disk, a second try would otherwise push the last good recording out of NAME.old. */
static struct sonde_error *check_room(const struct destination *destination)
{
	int errnum = posix_fallocate(destination->fd, 0, LEAST_ROOM_BYTES);

	if (!errnum && ftruncate(destination->fd, 0) < 0)
		errnum = errno;
	return errnum ? error_os(errnum, "cannot write %s", destination->name) : NULL;
}

struct sonde_error *destination_open(struct destination *destination, const char *path)
{
	struct stat status;
	char *temporary;

	if (!*path)
		return error_new(SONDE_ERROR_USAGE, "the output's name is empty");
	destination->name = strcmp(path, "-") == 0 ? "standard output" : path;
	if (destination->name != path)
		return open_stream(destination, NULL);
	bool exists = stat(path, &status) == 0;
	if (exists && !S_ISREG(status.st_mode))
		return open_stream(destination, path);

	/* A symbolic link stays, and leads to the new recording. */
	destination->path = exists ? realpath(path, NULL) : strdup(path);
	if (!destination->path)
		return error_os(errno, "cannot create %s", path);
	if (asprintf(&temporary, "%s.XXXXXX", destination->path) < 0)
		return error_no_memory();
	destination->fd = mkostemp(temporary, O_CLOEXEC);
	if (destination->fd < 0) {
		int errnum = errno;

		free(temporary);
		return error_os(errnum, "cannot create %s", path);
	}
	destination->temporary_path = temporary;
	return check_room(destination);
}

struct sonde_error *destination_install(struct destination *destination)
{
	CLEANUP(freep) char *old_path = NULL;
	struct stat status;

	if (destination->is_stream)
		return NULL;
	if (asprintf(&old_path, "%s.old", destination->path) < 0) {
		old_path = NULL;
		return error_no_memory();
	}
	if (stat(destination->path, &status) == 0 && status.st_size &&
	    rename(destination->path, old_path) < 0)
		return error_os(errno, "cannot keep %s as %s", destination->name, old_path);
	if (rename(destination->temporary_path, destination->path) < 0)
		return error_os(errno, "cannot create %s", destination->name);
	free(TAKE(destination->temporary_path));
	return NULL;
}

void destination_close(struct destination *destination)
{
	if (destination->temporary_path)
		unlink(destination->temporary_path);
	closep(&destination->fd);
	free(TAKE(destination->temporary_path));
	free(TAKE(destination->path));
}
