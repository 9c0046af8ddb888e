#include "history/pushed.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/parse.h"
#include "base/text.h"
#include "base/words.h"

#define FOLDER_PREFIX "pushed-"
#define LIST_NAME "files"
#define NEW_LIST_NAME "files.new"
#define LOCK_NAME "lock"
#define SINCE_NAME "since"
#define MAGIC "sonde-pushed "
#define LIST_LIMIT_BYTES (64 << 20)

enum {
	VERSION = 1
};

static const char *const outcome_names[PUSHED_OUTCOMES] = {
	[PUSHED_DONE] = "done",
	[PUSHED_TOO_OLD] = "too-old",
};

/* The folder pushed-HOST. Its owner may be another user, so no link in it is followed. */
struct pushed_folder {
	struct buffer path;
	/* -1 if it is missing. */
	int fd;
	/* Of the folder of profiles. */
	struct stat parent;
};

static void pushed_folder_close(struct pushed_folder *place)
{
	buffer_free(&place->path);
	closep(&place->fd);
}

/* What root makes by hand must not lock out an exporter that runs as the folder's owner. */
static struct sonde_error *hand_over(const struct pushed_folder *place, int fd)
{
	if (!geteuid() && place->parent.st_uid &&
	    fchown(fd, place->parent.st_uid, place->parent.st_gid) < 0)
		return error_os(errno, "cannot set the owner of %s", buffer_string(&place->path));
	return NULL;
}

static struct sonde_error *pushed_folder_open(const char *folder, const struct layout_host *host,
					      bool creates, struct pushed_folder *place)
{
	buffer_printf(&place->path, "%s/" FOLDER_PREFIX "%s", folder, host->text);
	TRY(buffer_check(&place->path));

	const char *path = buffer_string(&place->path);
	bool is_new = creates && mkdir(path, 0750) == 0;

	if (creates && !is_new && errno != EEXIST)
		return error_os(errno, "cannot create %s", path);
	place->fd = open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (place->fd < 0 && errno == ENOENT && !creates)
		return NULL;
	if (place->fd < 0 || stat(folder, &place->parent) < 0)
		return error_os(errno, "cannot open %s", path);
	return is_new ? hand_over(place, place->fd) : NULL;
}

static struct sonde_error *open_or_create(const struct pushed_folder *place, const char *name,
					  int *fd)
{
	int flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

	*fd = openat(place->fd, name, flags | O_CREAT | O_EXCL, 0640);
	if (*fd >= 0)
		return hand_over(place, *fd);
	if (errno == EEXIST)
		*fd = openat(place->fd, name, flags);
	if (*fd < 0)
		return error_os(errno, "cannot open %s/%s", buffer_string(&place->path), name);
	return NULL;
}

static bool parse_run(char *line, struct pushed_run *run)
{
	const char *start = words_next(&line, " "), *count = words_next(&line, " ");

	if (!line || !parse_u64(start, &run->start_s) || !parse_u64(count, &run->count) ||
	    !run->count || run->count > (UINT64_MAX - run->start_s) / LAYOUT_FILE_SECONDS)
		return false;
	for (run->outcome = PUSHED_DONE; run->outcome < PUSHED_OUTCOMES; run->outcome++)
		if (equal_string(line, outcome_names[run->outcome]))
			return true;
	return false;
}

static struct sonde_error *damaged(void)
{
	return error_new(SONDE_ERROR_FORMAT,
			 "it is damaged\nremove it to push all of the host's files again");
}

static struct sonde_error *parse_list(char *rest, struct pushed *pushed)
{
	const char *header = words_next(&rest, "\n");
	uint64_t version;

	if (!header || !text_starts_with(header, MAGIC) ||
	    !parse_u64(header + strlen(MAGIC), &version))
		return damaged();
	if (version != VERSION)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "it is of version %" PRIu64 "\nuse a newer sonde", version);
	for (char *line; (line = words_next(&rest, "\n"));) {
		struct pushed_run run;

		if (*line)
			TRY(parse_run(line, &run) ? vec_push(&pushed->runs, run) : damaged());
	}
	return NULL;
}

static struct sonde_error *read_list(const struct pushed_folder *place, struct pushed *pushed)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	CLEANUP(closep)
	int fd = openat(place->fd, LIST_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return errno == ENOENT ? NULL : error_from_errno(errno);
	TRY(fd_read_all(fd, "it", LIST_LIMIT_BYTES, &text));
	return parse_list(text.bytes.count ? text.bytes.items : NULL, pushed);
}

static struct sonde_error *load(const struct pushed_folder *place, struct pushed *pushed)
{
	pushed->runs.count = 0;
	if (place->fd >= 0)
		TRY_WRAP(read_list(place, pushed), "%s/" LIST_NAME, buffer_string(&place->path));
	return NULL;
}

struct sonde_error *pushed_read(const char *folder, const struct layout_host *host,
				struct pushed *pushed)
{
	CLEANUP(pushed_folder_close) struct pushed_folder place = { .fd = -1 };

	TRY(pushed_folder_open(folder, host, false, &place));
	return load(&place, pushed);
}

void pushed_free(struct pushed *pushed)
{
	vec_free(&pushed->runs);
}

/* The start of the file that would come next. */
static uint64_t run_end_s(const struct pushed_run *run)
{
	return run->start_s + run->count * LAYOUT_FILE_SECONDS;
}

static struct pushed_run *find_run(const struct pushed *pushed, uint64_t start_s)
{
	vec_for_each (run, &pushed->runs)
		if (start_s >= run->start_s && start_s < run_end_s(run) &&
		    (start_s - run->start_s) % LAYOUT_FILE_SECONDS == 0)
			return run;
	return NULL;
}

enum pushed_outcome pushed_outcome_of(const struct pushed *pushed, uint64_t start_s)
{
	const struct pushed_run *run = find_run(pushed, start_s);

	return run ? run->outcome : PUSHED_NOT_YET;
}

/* Runs that could be joined come next to each other. */
static int compare_runs(const void *first, const void *second)
{
	const struct pushed_run *a = first, *b = second;

	return COMPARE(a->start_s % LAYOUT_FILE_SECONDS, b->start_s % LAYOUT_FILE_SECONDS)
		       ?: COMPARE(a->start_s, b->start_s);
}

/* Also drops those that are empty. */
static void join_runs(struct pushed *pushed)
{
	size_t kept = 0;

	vec_sort(&pushed->runs, compare_runs);
	vec_for_each (run, &pushed->runs) {
		struct pushed_run *last = kept ? &pushed->runs.items[kept - 1] : NULL;

		if (last && run_end_s(last) == run->start_s && last->outcome == run->outcome)
			last->count += run->count;
		else if (run->count)
			pushed->runs.items[kept++] = *run;
	}
	pushed->runs.count = kept;
}

/* Only under the lock. A list that a power cut had emptied would have everything sent again. */
static struct sonde_error *save(const struct pushed_folder *place, struct pushed *pushed)
{
	const char *path = buffer_string(&place->path);
	CLEANUP(buffer_free) struct buffer text = { 0 };
	CLEANUP(closep) int fd = -1;

	join_runs(pushed);
	buffer_printf(&text, MAGIC "%d\n", VERSION);
	vec_for_each (run, &pushed->runs)
		buffer_printf(&text, "%" PRIu64 " %" PRIu64 " %s\n", run->start_s, run->count,
			      outcome_names[run->outcome]);
	TRY(buffer_check(&text));
	unlinkat(place->fd, NEW_LIST_NAME, 0);
	TRY(open_or_create(place, NEW_LIST_NAME, &fd));
	TRY(fd_write_fully(fd, text.bytes.items, text.bytes.count, path));
	if (fdatasync(fd) < 0 || renameat(place->fd, NEW_LIST_NAME, place->fd, LIST_NAME) < 0)
		return error_os(errno, "cannot write %s/" LIST_NAME, path);
	return NULL;
}

static struct sonde_error *lock_and_load(const struct pushed_folder *place, int *lock_fd,
					 struct pushed *pushed)
{
	TRY(open_or_create(place, LOCK_NAME, lock_fd));
	/* A file system with no locks still serves a lone pusher. */
	flock(*lock_fd, LOCK_EX);
	return load(place, pushed);
}

struct receipts_name {
	char text[sizeof("18446744073709551615")];
};

static struct receipts_name receipts_name_of(const struct layout_file *file)
{
	struct receipts_name name;

	snprintf(name.text, sizeof(name.text), "%" PRIu64, file->start_s);
	return name;
}

struct sonde_error *pushed_record(const char *folder, const struct layout_file *file,
				  enum pushed_outcome outcome)
{
	CLEANUP(pushed_folder_close) struct pushed_folder place = { .fd = -1 };
	CLEANUP(pushed_free) struct pushed pushed = { 0 };
	CLEANUP(closep) int lock_fd = -1;

	TRY(pushed_folder_open(folder, &file->host, true, &place));
	TRY(lock_and_load(&place, &lock_fd, &pushed));

	struct pushed_run *around = find_run(&pushed, file->start_s);

	if (around) {
		uint64_t before = (file->start_s - around->start_s) / LAYOUT_FILE_SECONDS;
		struct pushed_run after = { file->start_s + LAYOUT_FILE_SECONDS,
					    around->count - before - 1, around->outcome };

		around->count = before;
		TRY(vec_push(&pushed.runs, after));
	}
	TRY(vec_push(&pushed.runs, (struct pushed_run){ file->start_s, 1, outcome }));
	TRY(save(&place, &pushed));
	if (outcome == PUSHED_DONE)
		unlinkat(place.fd, receipts_name_of(file).text, 0);
	return NULL;
}

struct sonde_error *pushed_since(const char *folder, const struct layout_host *host, uint64_t now_s,
				 uint64_t *since_s)
{
	CLEANUP(pushed_folder_close) struct pushed_folder place = { .fd = -1 };
	CLEANUP(buffer_free) struct buffer text = { 0 };
	CLEANUP(closep) int fd = -1;

	TRY(pushed_folder_open(folder, host, true, &place));
	TRY(open_or_create(&place, SINCE_NAME, &fd));
	flock(fd, LOCK_EX);
	TRY(fd_read_all(fd, SINCE_NAME, LIST_LIMIT_BYTES, &text));
	if (!text.bytes.count) {
		buffer_printf(&text, "%" PRIu64 "\n", now_s);
		TRY(buffer_check(&text));
		TRY(fd_write_fully(fd, text.bytes.items, text.bytes.count, SINCE_NAME));
	}
	if (!parse_u64(words_trim(text.bytes.items), since_s))
		return error_new(SONDE_ERROR_FORMAT, "%s/" SINCE_NAME " is damaged",
				 buffer_string(&place.path));
	return NULL;
}

struct sonde_error *pushed_open_receipts(const char *folder, const struct layout_file *file,
					 int *fd)
{
	CLEANUP(pushed_folder_close) struct pushed_folder place = { .fd = -1 };

	TRY(pushed_folder_open(folder, &file->host, true, &place));
	return open_or_create(&place, receipts_name_of(file).text, fd);
}

static void remove_receipts_before(const struct pushed_folder *place, uint64_t oldest_s)
{
	CLEANUP(closedirp) DIR *names = opendir(buffer_string(&place->path));
	uint64_t start_s;

	for (const struct dirent *entry; names && (entry = readdir(names));)
		if (parse_u64(entry->d_name, &start_s) && start_s < oldest_s)
			unlinkat(place->fd, entry->d_name, 0);
}

struct sonde_error *pushed_tidy(const char *folder, const struct layout_host *host)
{
	CLEANUP(pushed_folder_close) struct pushed_folder place = { .fd = -1 };
	CLEANUP(pushed_free) struct pushed pushed = { 0 };
	CLEANUP(vec_free) layout_file_vec files = { 0 };
	CLEANUP(closep) int lock_fd = -1;
	bool has_changed = false;

	TRY(pushed_folder_open(folder, host, false, &place));
	TRY(layout_list(folder, &(struct layout_query){ 0, UINT64_MAX, host->text, .enough = 1 },
			&files));
	if (place.fd < 0 || !files.count)
		return NULL;
	remove_receipts_before(&place, files.items->start_s);
	TRY(lock_and_load(&place, &lock_fd, &pushed));
	vec_for_each (run, &pushed.runs) {
		if (run_end_s(run) <= files.items->start_s) {
			run->count = 0;
			has_changed = true;
		}
	}
	return has_changed ? save(&place, &pushed) : NULL;
}
