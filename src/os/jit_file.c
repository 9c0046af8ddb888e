#include "os/jit_file.h"

#include <errno.h>

#include "base/clock.h"
#include "os/process.h"

/* File times are coarse. */
#define CLOCK_SLACK_NS (100 * NS_PER_MS)

enum {
	MAX_MAP_BYTES = 1 << 30,
	/* A longer line is left out. */
	WINDOW_BYTES = 256 << 10,
};

bool jit_author_identify(pid_t pid, struct jit_author *author)
{
	struct process_stat stat;

	if (!process_stat_read(pid, &stat) || !process_user(pid, &author->user))
		return false;
	author->started_ns =
		clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) + stat.start_ns;
	return true;
}

/* A process may have made the file before it gave up being root. */
static struct sonde_error *check_owner(const struct stat *status, const struct jit_author *author)
{
	if (user_is_other(status->st_uid) && status->st_uid != author->user)
		return error_new(SONDE_ERROR_PERMISSION,
				 "it belongs to user %u, who is not known to have run the process",
				 status->st_uid);
	if (!user_is_other(status->st_uid) && status->st_nlink > 1)
		return error_new(SONDE_ERROR_PERMISSION, "it is a hard link");
	return NULL;
}

struct sonde_error *jit_file_open(struct path_request where, const struct jit_author *author,
				  int *fd)
{
	CLEANUP(closep) int opened = -1;
	struct stat status;

	where.author = author->user;
	CLEANUP(sonde_error_freep)
	struct sonde_error *error = path_open_regular(&where, &opened, &status);

	if (error)
		return sonde_error_errno(error) == ENOENT ? NULL : TAKE(error);
	if (clock_timespec_ns(status.st_mtim) + CLOCK_SLACK_NS < author->started_ns)
		return NULL;
	TRY(check_owner(&status, author));
	*fd = take_fd(&opened);
	return NULL;
}

bool jit_process_writes_names(pid_t pid)
{
	CLEANUP(buffer_free) struct buffer maps = { 0 };
	CLEANUP(closep) int fd = -1;
	struct jit_author author;
	char root[PROCESS_PATH_BYTES], path[32];

	snprintf(path, sizeof(path), JIT_MAP_FOLDER "/" JIT_MAP_NAME_FORMAT,
		 process_inner_pid(pid));
	if (jit_author_identify(pid, &author))
		error_discard(jit_file_open(
			(struct path_request){ path, .root = process_root(pid, root) }, &author,
			&fd));
	return fd >= 0 ||
	       (process_read_file(pid, "maps", &maps) && strstr(buffer_string(&maps), "/jit-"));
}

/* Takes the whole lines of the terminated @text, and returns how far they reach. */
static size_t take_lines(const char *text, size_t size_bytes, bool is_last, struct buffer *lines)
{
	size_t start = 0;

	while (start < size_bytes) {
		size_t length = strcspn(text + start, "\r\n");
		bool is_ended = start + length < size_bytes;

		if (!is_ended && !is_last)
			break;
		/* What a zero byte ends is the stump of a line that was cut off. */
		if (length && (!is_ended || text[start + length])) {
			buffer_append(lines, text + start, length);
			buffer_append_string(lines, "\n");
		}
		for (start += length; start < size_bytes && strchr("\r\n", text[start]);)
			start++;
	}
	return start;
}

struct sonde_error *jit_map_read(int fd, const char *name, bool may_grow, uint64_t *offset,
				 struct buffer *lines)
{
	CLEANUP(freep) char *window = malloc(WINDOW_BYTES + 1);
	struct stat status;

	if (!window)
		return error_no_memory();
	if (fstat(fd, &status) < 0)
		return error_os(errno, "cannot read %s", name);
	if (status.st_size > MAX_MAP_BYTES)
		return error_new(SONDE_ERROR_LIMIT, "%s is larger than 1 GiB", name);
	for (off_t data; (data = lseek(fd, *offset, SEEK_DATA)) >= 0 && data < status.st_size;) {
		ssize_t got = pread(fd, window, WINDOW_BYTES, data);

		if (got < 0)
			return error_os(errno, "cannot read %s", name);
		window[got] = '\0';

		size_t taken = take_lines(window, got, got < WINDOW_BYTES && !may_grow, lines);

		*offset = data + (taken || got < WINDOW_BYTES ? taken : WINDOW_BYTES);
		if (got < WINDOW_BYTES)
			break;
	}
	return buffer_check(lines);
}
