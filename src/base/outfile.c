#include "base/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"

#define OWN_DESCRIPTORS "/proc/self/fd"

/* The time is in it because containers that share a folder have the same process IDs. */
static char *make_temporary_path(const struct outfile *file)
{
	char *path;

	return asprintf(&path, "%s.%d-%" PRIx64 ".tmp", file->final_path, (int)gettid(),
			clock_monotonic_ns()) < 0
		       ? NULL
		       : path;
}

/* Such a file vanishes however the process ends. Not every file system has them. */
static int create_nameless(const struct outfile *file, mode_t mode)
{
	CLEANUP(freep) char *path = strdup(file->final_path);

	if (!path || access(OWN_DESCRIPTORS, X_OK) < 0)
		return -1;
	return open(dirname(path), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
}

static int create_named(struct outfile *file, mode_t mode)
{
	CLEANUP(freep) char *path = make_temporary_path(file);
	int fd = path ? open(path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode) : -1;

	if (fd >= 0)
		file->temporary_path = TAKE(path);
	return fd;
}

static bool give_name(struct outfile *file)
{
	CLEANUP(freep) char *path = make_temporary_path(file);
	char link[sizeof(OWN_DESCRIPTORS "/-2147483648")];

	snprintf(link, sizeof(link), OWN_DESCRIPTORS "/%d", fileno(file->stream));
	if (!path || linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) < 0)
		return false;
	file->temporary_path = TAKE(path);
	return true;
}

static struct sonde_error *open_replacement(struct outfile *file, const struct stat *existing,
					    mode_t allowed)
{
	/* A symbolic link stays, and leads to the new file. */
	file->final_path = existing ? realpath(file->path, NULL) : strdup(file->path);
	if (!file->final_path || (existing && access(file->path, W_OK) < 0))
		return error_os(errno, "cannot replace %s", file->path);

	mode_t mode = (existing ? existing->st_mode : DEFFILEMODE) & allowed;
	CLEANUP(closep) int fd = create_nameless(file, mode);

	if (fd < 0)
		fd = create_named(file, mode);
	if (fd < 0)
		return error_os(errno, "cannot create %s", file->path);
	if (existing && fchmod(fd, mode) < 0)
		return error_os(errno, "cannot keep the permissions of %s", file->path);
	file->stream = fdopen(fd, "w");
	if (!file->stream)
		return error_no_memory();
	take_fd(&fd);
	return NULL;
}

/* Appends, since behind /dev/stdout may be a log that the shell opened with >>. */
static struct sonde_error *open_in_place(struct outfile *file, mode_t allowed)
{
	CLEANUP(closep)
	int fd = open(file->path, O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY | O_CLOEXEC,
		      DEFFILEMODE & allowed);

	file->stream = fd < 0 ? NULL : fdopen(fd, "a");
	if (!file->stream)
		return error_os(errno, "cannot open %s", file->path);
	take_fd(&fd);
	return NULL;
}

static bool names_a_descriptor(const char *path)
{
	return text_starts_with(path, "/dev/std") || text_starts_with(path, "/dev/fd/") ||
	       text_starts_with(path, "/proc/");
}

static struct sonde_error *open_allowing(struct outfile *file, const char *path, mode_t allowed)
{
	struct stat status;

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
	if (lstat(path, &status) < 0)
		return errno == ENOENT ? open_replacement(file, NULL, allowed)
				       : error_os(errno, "cannot create %s", path);
	if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && !names_a_descriptor(path))
		return open_replacement(file, &status, allowed);
	return open_in_place(file, allowed);
}

struct sonde_error *outfile_open(struct outfile *file, const char *path)
{
	return open_allowing(file, path, ACCESSPERMS);
}

struct sonde_error *outfile_open_private(struct outfile *file, const char *path)
{
	return open_allowing(file, path, S_IRWXU);
}

struct sonde_error *outfile_commit(struct outfile *file)
{
	const char *name = file->path ? file->path : "standard output";

	if (fflush(file->stream) != 0 || ferror(file->stream))
		return error_os(errno, "cannot write %s", name);
	if (!file->final_path)
		return NULL;
	if ((!file->temporary_path && !give_name(file)) || fclose(TAKE(file->stream)) != 0 ||
	    rename(file->temporary_path, file->final_path) < 0)
		return error_os(errno, "cannot write %s", name);
	free(TAKE(file->temporary_path));
	free(TAKE(file->final_path));
	return NULL;
}

void outfile_close(struct outfile *file)
{
	if (file->stream && file->stream != stdout)
		fclose(file->stream);
	if (file->temporary_path)
		unlink(file->temporary_path);
	free(file->temporary_path);
	free(file->final_path);
	free(file->path);
	*file = (struct outfile){ 0 };
}
