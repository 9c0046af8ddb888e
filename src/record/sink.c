#include "record/sink.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/file.h>

#include "base/temporary.h"
#include "perfdata/cpu_time.h"
#include "perfdata/file/reader.h"

enum {
	LEAST_ROOM_BYTES = 16 << 10,
	/* Leaves room in a name for any of the suffixes. */
	MAX_STEM_BYTES = NAME_MAX - 16,
};

enum worth {
	WORTH_NOTHING,
	WORTH_PARTIAL,
	/* A whole recording, or a file that is none of sonde's business. */
	WORTH_WHOLE,
};

/* Each is filled once, so however many runs fail, the two recordings before them stay. */
static const char *const spare_suffixes[] = { ".kept-1", ".kept-2" };

struct file_name {
	char text[NAME_MAX + 1];
};

static struct file_name sibling(const struct sink *sink, const char *suffix)
{
	struct file_name name;

	snprintf(name.text, sizeof(name.text), "%.*s%.15s", MAX_STEM_BYTES, sink->place.name,
		 suffix);
	return name;
}

static struct sonde_error *check_stream(struct sink *sink)
{
	sink->is_stream = true;
	if (sink->fd < 0)
		return error_os(errno, "cannot write to %s", sink->name);
	if (isatty(sink->fd))
		return error_new(SONDE_ERROR_USAGE,
				 "%s is a terminal, and a recording is not text\n"
				 "pipe it into 'sonde report -i -', or give -o a file's name",
				 sink->name);
	return NULL;
}

static int open_sibling(const struct sink *sink, const char *name, int flags)
{
	return openat(sink->place.folder_fd, name,
		      flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

/* Where a file system has no locks, nothing is ever seen to be in use. */
static bool is_in_use(int fd, int lock)
{
	return flock(fd, lock | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

/* Locks @fd, and says whether it is still the file that is called @name. */
static bool holds(const struct sink *sink, int fd, const char *name)
{
	struct stat opened, named;

	return !is_in_use(fd, LOCK_EX) && fstat(fd, &opened) == 0 &&
	       fstatat(sink->place.folder_fd, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	       named.st_ino == opened.st_ino;
}

static struct sonde_error *refuse_overlap(const struct sink *sink)
{
	return error_new(SONDE_ERROR_OTHER,
			 "another recorder is writing %s\nname a file for this one with -o",
			 sink->name);
}

/* A draft that nobody holds was left by a recorder that was killed, or put there as a trap. */
static struct sonde_error *remove_stale(const struct sink *sink, const char *draft)
{
	CLEANUP(closep) int fd = open_sibling(sink, draft, O_RDWR);

	if (fd >= 0 && !holds(sink, fd, draft))
		return refuse_overlap(sink);
	unlinkat(sink->place.folder_fd, draft, 0);
	return NULL;
}

/*
 * Every recorder to one path starts with the same draft, and its lock stays with the file when that
 * is renamed. So between them, the two names show a rival at any stage.
 */
static struct sonde_error *claim(struct sink *sink)
{
	struct file_name draft = sibling(sink, ".sonde-draft");
	int *fd = &sink->fd;

	*fd = open_sibling(sink, draft.text, O_RDWR | O_CREAT | O_EXCL);
	if (*fd < 0 && errno == EEXIST) {
		TRY(remove_stale(sink, draft.text));
		*fd = open_sibling(sink, draft.text, O_RDWR | O_CREAT | O_EXCL);
	}
	if (*fd < 0)
		return error_os(errno, "cannot create %s", sink->name);
	if (!holds(sink, *fd, draft.text))
		return refuse_overlap(sink);
	memcpy(sink->draft_name, draft.text, sizeof(draft.text));

	CLEANUP(closep) int current = open_sibling(sink, sink->place.name, O_RDONLY);

	return current >= 0 && is_in_use(current, LOCK_SH) ? refuse_overlap(sink) : NULL;
}

/* Better refused before the command has run than after. */
static struct sonde_error *check_room(const struct sink *sink)
{
	int errnum = posix_fallocate(sink->fd, 0, LEAST_ROOM_BYTES);

	if (!errnum && ftruncate(sink->fd, 0) < 0)
		errnum = errno;
	return errnum ? error_os(errnum, "cannot write %s", sink->name) : NULL;
}

static struct sonde_error *open_descriptor(struct sink *sink, int fd)
{
	struct stat status;

	sink->name = TEMPORARY_NAME;
	sink->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (sink->fd < 0 || fstat(fd, &status) < 0)
		return error_os(errno, "cannot write to %s", sink->name);
	sink->is_stream = !S_ISREG(status.st_mode);
	return NULL;
}

struct sonde_error *sink_open(struct sink *sink, const struct sink_options *options)
{
	struct path_end *place = &sink->place;
	const char *path = options->path;

	if (!path)
		return open_descriptor(sink, options->fd);
	if (!*path)
		return error_new(SONDE_ERROR_USAGE, "the output's name is empty");
	sink->name = strcmp(path, "-") == 0 ? "standard output" : path;
	if (sink->name != path) {
		sink->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
		return check_stream(sink);
	}
	TRY_WRAP(path_follow(&(struct path_request){ path, .for_writing = true }, place),
		 "cannot create %s", path);
	if (place->exists && (place->is_descriptor || !S_ISREG(place->status.st_mode))) {
		TRY_WRAP(path_end_open_stream(place, &sink->fd), "cannot write to %s", path);
		return check_stream(sink);
	}
	TRY(claim(sink));
	return check_room(sink);
}

struct sonde_error *sink_open_unnamed(struct sink *sink, const char *path)
{
	struct file_name draft;

	sink->name = path;
	TRY_WRAP(path_follow(&(struct path_request){ path, .for_writing = true }, &sink->place),
		 "cannot create a file beside %s", path);
	snprintf(draft.text, sizeof(draft.text), ".sonde-draft-%d", getpid());
	TRY(remove_stale(sink, draft.text));
	sink->fd = open_sibling(sink, draft.text, O_RDWR | O_CREAT | O_EXCL);
	if (sink->fd < 0)
		return error_os(errno, "cannot create a file beside %s", path);
	if (!holds(sink, sink->fd, draft.text))
		return refuse_overlap(sink);
	memcpy(sink->draft_name, draft.text, sizeof(draft.text));
	return NULL;
}

static enum worth appraise(const struct sink *sink, const char *name)
{
	CLEANUP(reader_closep) struct reader *reader = NULL;
	struct record record;
	struct stat status;

	if (fstatat(sink->place.folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !status.st_size)
		return WORTH_NOTHING;
	if (!S_ISREG(status.st_mode) ||
	    error_discard(reader_open_fd(open_sibling(sink, name, O_RDONLY), name, NULL, &reader)))
		return WORTH_WHOLE;
	do {
		if (error_discard(reader_next(reader, &record)))
			return WORTH_WHOLE;
	} while (record.bytes && record.type != PERF_RECORD_SAMPLE &&
		 record.type != RECORD_AUXTRACE);
	if (!meta_fact(reader_meta(reader), FACT_RECORDING_ID))
		return WORTH_WHOLE;
	if (!record.bytes || equal_string(meta_fact(reader_meta(reader), FACT_SAMPLED) ?: "", "0"))
		return WORTH_NOTHING;
	return reader_is_partial(reader) ? WORTH_PARTIAL : WORTH_WHOLE;
}

static struct sonde_error *keep_as(const struct sink *sink, const char *name, const char *suffix)
{
	int folder_fd = sink->place.folder_fd;
	struct file_name kept = sibling(sink, suffix);

	if (renameat(folder_fd, name, folder_fd, kept.text) < 0)
		return error_os(errno, "cannot keep %s as %s", name, kept.text);
	return NULL;
}

static struct sonde_error *keep_as_spare(const struct sink *sink, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(spare_suffixes); i++)
		if (appraise(sink, sibling(sink, spare_suffixes[i]).text) == WORTH_NOTHING)
			return keep_as(sink, name, spare_suffixes[i]);
	return NULL;
}

static struct sonde_error *move_aside(const struct sink *sink)
{
	const char *name = sink->place.name;
	struct file_name old = sibling(sink, ".old");
	enum worth worth = appraise(sink, name);

	if (worth == WORTH_NOTHING)
		return NULL;
	if (worth == WORTH_PARTIAL)
		return keep_as(sink, name, ".partial");
	if (appraise(sink, old.text) != WORTH_NOTHING)
		TRY(keep_as_spare(sink, old.text));
	return keep_as(sink, name, ".old");
}

struct sonde_error *sink_install(struct sink *sink)
{
	const struct path_end *place = &sink->place;

	if (!sink->draft_name[0])
		return NULL;
	TRY(move_aside(sink));
	if (renameat(place->folder_fd, sink->draft_name, place->folder_fd, place->name) < 0)
		return error_os(errno, "cannot create %s", sink->name);
	sink->draft_name[0] = '\0';
	return NULL;
}

/* Some file systems, NFS among them, do not know the flag. */
static bool rename_unless_taken(int folder_fd, const char *from, const char *to)
{
	if (renameat2(folder_fd, from, folder_fd, to, RENAME_NOREPLACE) == 0)
		return true;
	return errno == EINVAL && linkat(folder_fd, from, folder_fd, to, 0) == 0 &&
	       unlinkat(folder_fd, from, 0) == 0;
}

struct sonde_error *sink_rename(struct sink *sink, const char *name, bool *is_taken)
{
	const char *own = sink->draft_name[0] ? sink->draft_name : sink->place.name;

	if (!holds(sink, sink->fd, own))
		return error_new(SONDE_ERROR_NOT_FOUND,
				 "%s was moved or removed while it was written", sink->name);
	*is_taken = !rename_unless_taken(sink->place.folder_fd, own, name);
	if (*is_taken)
		return errno == EEXIST ? NULL : error_os(errno, "cannot create %s", name);
	sink->draft_name[0] = '\0';
	return NULL;
}

void sink_announce(const char *name, const char *suffix, uint64_t samples, uint64_t size_bytes,
		   const char *remark, struct notes *notes)
{
	bool is_small = size_bytes < 1000000;

	notes_inform(notes, "wrote %" PRIu64 " sample%s to %s%s (%.1f %s)%s%s", samples,
		     samples == 1 ? "" : "s", strcmp(name, "-") == 0 ? "standard output" : name,
		     suffix, size_bytes / (is_small ? 1e3 : 1e6), is_small ? "kB" : "MB",
		     *remark ? "; " : "", remark);
}

void sink_confirm(const struct sink *sink)
{
	for (size_t i = 0;
	     sink->place.is_open && !sink->is_stream && i < ARRAY_SIZE(spare_suffixes); i++)
		unlinkat(sink->place.folder_fd, sibling(sink, spare_suffixes[i]).text, 0);
}

void sink_close(struct sink *sink)
{
	if (sink->draft_name[0])
		unlinkat(sink->place.folder_fd, sink->draft_name, 0);
	closep(&sink->fd);
	path_end_close(&sink->place);
	*sink = (struct sink){ -1, sink->name, sink->is_stream };
}
