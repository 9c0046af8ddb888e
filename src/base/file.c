#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

enum {
	ATTRIBUTE_LIMIT_BYTES = 1 << 20,
	COPY_STEP_BYTES = 1 << 30,
};

struct sonde_error *file_open_input(const char *path, int *fd, const char **name)
{
	bool is_stdin = strcmp(path, "-") == 0;

	*name = is_stdin ? "standard input" : path;
	*fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
	return *fd < 0 ? error_os(errno, "cannot open %s", *name) : NULL;
}

struct sonde_error *fd_read_fully(int fd, void *bytes, size_t size_bytes, size_t *read_bytes,
				  const char *name)
{
	*read_bytes = 0;
	while (*read_bytes < size_bytes) {
		ssize_t got = TEMP_FAILURE_RETRY(
			read(fd, (char *)bytes + *read_bytes, size_bytes - *read_bytes));

		if (got < 0)
			return error_os(errno, "cannot read %s", name);
		if (got == 0)
			break;
		*read_bytes += got;
	}
	return NULL;
}

struct sonde_error *fd_write_fully(int fd, const void *bytes, size_t size_bytes, const char *name)
{
	for (size_t done = 0; done < size_bytes;) {
		ssize_t written = TEMP_FAILURE_RETRY(
			write(fd, (const char *)bytes + done, size_bytes - done));

		if (written < 0)
			return error_os(errno, "cannot write %s", name);
		done += written;
	}
	return NULL;
}

struct sonde_error *fd_copy(int from, int to)
{
	struct stat status;

	if (ioctl(to, FICLONE, from) == 0)
		return NULL;
	if (fstat(from, &status) < 0)
		return error_os(errno, "the copy failed");
	/* Unlike copy_file_range(), this works from one file system to another. */
	for (off_t offset = 0; offset < status.st_size;) {
		ssize_t sent = TEMP_FAILURE_RETRY(
			sendfile(to, from, &offset, MIN(status.st_size - offset, COPY_STEP_BYTES)));

		if (sent < 0)
			return error_os(errno, "the copy failed");
		if (sent == 0)
			return error_new(SONDE_ERROR_OTHER, "it shrank during the copy");
	}
	return NULL;
}

static struct sonde_error *too_large(const char *name, size_t limit_bytes)
{
	bool is_small = limit_bytes < 1 << 20;

	return error_new(SONDE_ERROR_LIMIT, "%s is larger than the limit of %g %s", name,
			 (double)limit_bytes / (1 << (is_small ? 10 : 20)),
			 is_small ? "KiB" : "MiB");
}

struct sonde_error *fd_read_all(int fd, const char *name, size_t limit_bytes,
				struct buffer *content)
{
	char chunk[1 << 15];
	size_t total = 0, got;

	do {
		TRY(fd_read_fully(fd, chunk, sizeof(chunk), &got, name));
		if (got > limit_bytes - total)
			return too_large(name, limit_bytes);
		total += got;
		buffer_append(content, chunk, got);
		TRY(buffer_check(content));
	} while (got == sizeof(chunk));
	return NULL;
}

struct sonde_error *file_read(const char *path, size_t limit_bytes, struct buffer *content)
{
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_os(errno, "cannot open %s", path);
	return fd_read_all(fd, path, limit_bytes, content);
}

static struct sonde_error *read_trimmed(const char *path, struct buffer *value)
{
	buffer_clear(value);
	TRY(file_read(path, ATTRIBUTE_LIMIT_BYTES, value));
	while (value->bytes.count && isspace((unsigned char)*vec_last(&value->bytes)))
		value->bytes.items[--value->bytes.count] = '\0';
	return NULL;
}

struct sonde_error *file_read_attribute(struct buffer *value, const char *path_format, ...)
{
	char path[PATH_MAX + 1];
	va_list arguments;

	/* A path that is cut here is still too long for open(), which then says so. */
	va_start(arguments, path_format);
	vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);
	return read_trimmed(path, value);
}

bool file_is_regular(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

struct sonde_error *directory_create(const char *path, mode_t mode)
{
	CLEANUP(freep) char *prefix = strdup(path);

	if (!prefix)
		return error_no_memory();
	for (char *end = prefix; *end;) {
		end = strchrnul(end + 1, '/');

		char separator = TAKE(*end);
		if (mkdir(prefix, mode) < 0 && errno != EEXIST)
			return error_os(errno, "cannot create the folder %s", prefix);
		*end = separator;
	}
	return NULL;
}

bool path_is_standard_output(const char *path)
{
	struct stat named, output;

	if (strcmp(path, "-") == 0)
		return true;
	return stat(path, &named) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
	       named.st_dev == output.st_dev && named.st_ino == output.st_ino &&
	       !S_ISCHR(named.st_mode);
}
