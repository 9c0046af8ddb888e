#include "base/outfile.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"

#define OWN_DESCRIPTORS "/proc/self/fd"

/* The time is in it because containers that share a folder have the same process IDs. */
static const char *choose_temporary_name(struct outfile *file)
{
	snprintf(file->temporary_name, sizeof(file->temporary_name), ".sonde-%d-%" PRIx64 ".tmp",
		 (int)gettid(), clock_monotonic_ns());
	return file->temporary_name;
}

/* Such a file vanishes however the process ends. Not every file system has them. */
static int create_nameless(const struct outfile *file, mode_t mode)
{
	if (access(OWN_DESCRIPTORS, X_OK) < 0)
		return -1;
	return openat(file->place.folder_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
}

static int create_named(struct outfile *file, mode_t mode)
{
	return openat(file->place.folder_fd, choose_temporary_name(file),
		      O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
}

/* The one way to name such a file that takes no privilege. */
static bool give_name(struct outfile *file)
{
	char link[sizeof(OWN_DESCRIPTORS "/-2147483648")];

	snprintf(link, sizeof(link), OWN_DESCRIPTORS "/%d", fileno(file->stream));
	return linkat(AT_FDCWD, link, file->place.folder_fd, choose_temporary_name(file),
		      AT_SYMLINK_FOLLOW) == 0;
}

static struct sonde_error *create_replacement(struct outfile *file, mode_t allowed, int *fd)
{
	const struct path_end *place = &file->place;
	mode_t mode = (place->exists ? place->status.st_mode : DEFFILEMODE) & allowed;

	if (place->exists && faccessat(place->folder_fd, place->name, W_OK, 0) < 0)
		return error_os(errno, "cannot replace %s", file->path);
	*fd = create_nameless(file, mode);
	if (*fd < 0)
		*fd = create_named(file, mode);
	if (*fd < 0)
		return error_os(errno, "cannot create %s", file->path);
	/* Another user's file may narrow the permissions, but has no say over the umask. */
	if (place->exists && !user_is_other(place->status.st_uid) && fchmod(*fd, mode) < 0)
		return error_os(errno, "cannot keep the permissions of %s", file->path);
	return NULL;
}

static struct sonde_error *open_allowing(struct outfile *file, const char *path, mode_t allowed,
					 bool appends)
{
	struct path_end *place = &file->place;
	CLEANUP(closep) int fd = -1;

	*file = (struct outfile){ 0 };
	if (!path || strcmp(path, "-") == 0) {
		file->stream = stdout;
		return NULL;
	}
	if (!*path)
		return error_new(SONDE_ERROR_USAGE, "the output's name is empty");
	file->path = strdup(path);
	if (!file->path)
		return error_no_memory();
	TRY_WRAP(path_follow(&(struct path_request){ path, .for_writing = true }, place),
		 "cannot create %s", path);
	if (place->exists && (appends || place->is_descriptor || !S_ISREG(place->status.st_mode))) {
		TRY_WRAP(path_end_open_stream(place, &fd), "cannot open %s", path);
		path_end_close(place);
	} else {
		TRY(create_replacement(file, allowed, &fd));
	}
	file->stream = fdopen(fd, "w");
	if (!file->stream)
		return error_no_memory();
	take_fd(&fd);
	return NULL;
}

struct sonde_error *outfile_open(struct outfile *file, const char *path)
{
	return open_allowing(file, path, ACCESSPERMS, false);
}

struct sonde_error *outfile_open_private(struct outfile *file, const char *path)
{
	return open_allowing(file, path, S_IRWXU, false);
}

struct sonde_error *outfile_open_to_append(struct outfile *file, const char *path)
{
	return open_allowing(file, path, ACCESSPERMS, true);
}

bool stream_is_abandoned(FILE *stream)
{
	struct pollfd end = { fileno(stream) };
	struct stat status;

	return fstat(end.fd, &status) == 0 &&
	       (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) && poll(&end, 1, 0) > 0;
}

struct sonde_error *stream_flush(FILE *stream, const char *name)
{
	if (fflush(stream) == 0 && !ferror(stream))
		return NULL;

	int errnum = errno;

	return stream_is_abandoned(stream) ? NULL : error_os(errnum, "cannot write %s", name);
}

struct sonde_error *outfile_commit(struct outfile *file)
{
	const char *name = file->path ? file->path : "standard output";
	struct path_end *place = &file->place;

	TRY(stream_flush(file->stream, name));
	if (!place->is_open)
		return NULL;
	/* Network file systems report a failed write only when a descriptor is closed. */
	if (close(dup(fileno(file->stream))) < 0 || (!*file->temporary_name && !give_name(file)) ||
	    renameat(place->folder_fd, file->temporary_name, place->folder_fd, place->name) < 0)
		return error_os(errno, "cannot write %s", name);
	path_end_close(place);
	return NULL;
}

void outfile_close(struct outfile *file)
{
	if (file->stream && file->stream != stdout)
		fclose(file->stream);
	if (file->place.is_open && *file->temporary_name)
		unlinkat(file->place.folder_fd, file->temporary_name, 0);
	path_end_close(&file->place);
	free(file->path);
	*file = (struct outfile){ 0 };
}
