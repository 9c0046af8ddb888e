#include "history/prune.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "history/pushed.h"
#include "perfdata/format.h"

enum {
	/* The two clocks are read one after the other, in whole seconds. */
	STEP_SECONDS = 5,
	/* A file that is named for a time this far ahead was written by another clock. */
	FUTURE_SECONDS = 2 * LAYOUT_FILE_SECONDS,
};

struct prune_window prune_clock_update(struct prune_clock *clock, uint64_t retention_s,
				       uint64_t wall_s, uint64_t boot_s)
{
	int64_t offset_s = (int64_t)(wall_s - boot_s);

	if (!clock->has_begun)
		*clock = (struct prune_clock){ true, offset_s, offset_s, boot_s };
	if (llabs(offset_s - clock->offset_s) > STEP_SECONDS)
		clock->steady_since_s = boot_s;
	clock->offset_s = offset_s;

	/* If so, whatever another clock has named is older than the retention. */
	bool is_believed = boot_s - clock->steady_since_s >= retention_s;

	clock->least_offset_s = is_believed ? offset_s : MIN(clock->least_offset_s, offset_s);

	uint64_t earliest_s = boot_s + clock->least_offset_s;

	return (struct prune_window){ earliest_s - MIN(earliest_s, retention_s),
				      is_believed ? wall_s + FUTURE_SECONDS : UINT64_MAX };
}

struct pruner {
	const struct prune_request *request;
	struct prune_tally *tally;
	struct pushed pushed;
	layout_file_vec files;
	/* One file that cannot be removed spares no other. */
	struct sonde_error *failure;
};

static void pruner_free(struct pruner *pruner)
{
	pushed_free(&pruner->pushed);
	vec_free(&pruner->files);
	sonde_error_free(pruner->failure);
}

/* If the list of pushed files is damaged, all count as waiting. */
static struct sonde_error *list_files(struct pruner *pruner, uint64_t start_s, uint64_t end_s)
{
	const struct prune_request *request = pruner->request;

	TRY(layout_list(request->folder,
			&(struct layout_query){ start_s, end_s, request->host.text },
			&pruner->files));
	if (request->awaits_pushing && pruner->files.count)
		pruner->failure =
			error_first(pruner->failure,
				    pushed_read(request->folder, &request->host, &pruner->pushed));
	return NULL;
}

static bool awaits_pushing(const struct pruner *pruner, const struct layout_file *file)
{
	return pruner->request->awaits_pushing &&
	       pushed_outcome_of(&pruner->pushed, file->start_s) == PUSHED_NOT_YET;
}

/* A loss of power can leave a file empty, or with zeros in place of its content. */
static bool is_recording(int fd)
{
	uint64_t magic = 0;

	return pread(fd, &magic, sizeof(magic), 0) >= 0 && (!magic || magic == PERFDATA_MAGIC);
}

/* Yields the room that has been freed, which is 0 if the file is not to be removed. */
static struct sonde_error *unlink_file(const char *folder, const struct layout_file *file,
				       uint64_t *freed_bytes)
{
	struct layout_name name = layout_name_of(file);
	const char *last_part = strrchr(name.text, '/') + 1;
	CLEANUP(closep) int hour_fd = -1;
	struct stat status;

	TRY(layout_open_hour(folder, file->start_s, false, &hour_fd));

	CLEANUP(closep)
	int fd = openat(hour_fd, last_part, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_os(errno, "cannot open %s/%s", folder, name.text);
	if (!S_ISREG(status.st_mode) || !is_recording(fd) || layout_file_is_growing(fd))
		return NULL;
	/* On NFS, a file that is still open would only be renamed. */
	closep(&fd);
	if (unlinkat(hour_fd, last_part, 0) < 0)
		return error_os(errno, "cannot remove %s/%s", folder, name.text);
	*freed_bytes = layout_room_bytes(MAX(status.st_size, 1));
	layout_tidy_hour(folder, file->start_s);
	return NULL;
}

static uint64_t remove_file(struct pruner *pruner, const struct layout_file *file)
{
	uint64_t freed_bytes = 0;
	struct sonde_error *error = unlink_file(pruner->request->folder, file, &freed_bytes);

	if (error && sonde_error_code(error) == SONDE_ERROR_NOT_FOUND)
		sonde_error_free(error);
	else
		pruner->failure = error_first(pruner->failure, error);
	if (!freed_bytes)
		return 0;
	pruner->tally->removed_files++;
	pruner->tally->removed_bytes += freed_bytes;
	pruner->tally->unpushed_files += awaits_pushing(pruner, file);
	return freed_bytes;
}

struct sonde_error *prune_expired(const struct prune_request *request, struct prune_window window,
				  struct prune_tally *tally)
{
	CLEANUP(pruner_free) struct pruner pruner = { request, tally };

	TRY(list_files(&pruner, 0, layout_minute_s(window.from_s)));
	if (window.until_s != UINT64_MAX)
		TRY(list_files(&pruner, ALIGN_UP(window.until_s, LAYOUT_FILE_SECONDS), UINT64_MAX));
	vec_for_each (file, &pruner.files)
		if (!awaits_pushing(&pruner, file))
			remove_file(&pruner, file);
	return TAKE(pruner.failure);
}

static struct sonde_error *measure(const char *folder, const struct layout_file *files,
				   size_t count, uint64_t *room_bytes)
{
	CLEANUP(closep) int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (fd < 0)
		return error_os(errno, "cannot open %s", folder);
	for (size_t i = 0; i < count; i++)
		if (fstatat(fd, layout_name_of(&files[i]).text, &status, AT_SYMLINK_NOFOLLOW) == 0)
			*room_bytes += layout_room_bytes(MAX(status.st_size, 1));
	return NULL;
}

/* Some of the listed files, oldest first. */
struct era {
	size_t next, end;
	uint64_t room_bytes;
};

/*
 * Once the clock has been set back, the newest files have the oldest names. So those that are named
 * for the future go first, for as long as they take more room than the others.
 */
struct sonde_error *prune_to_size(const struct prune_request *request, uint64_t limit_bytes,
				  uint64_t wall_s, struct prune_tally *tally, uint64_t *kept_bytes)
{
	CLEANUP(pruner_free) struct pruner pruner = { request, tally };

	TRY(list_files(&pruner, 0, UINT64_MAX));

	const struct layout_file *files = pruner.files.items;
	size_t count = pruner.files.count;
	size_t split = PARTITION_POINT(i, count, files[i].start_s < wall_s + FUTURE_SECONDS);
	struct era past = { 0, split }, future = { split, count };

	if (count) {
		TRY(measure(request->folder, files, split, &past.room_bytes));
		TRY(measure(request->folder, files + split, count - split, &future.room_bytes));
	}
	while (past.room_bytes + future.room_bytes > limit_bytes) {
		bool prefers_future =
			future.next < future.end && future.room_bytes > past.room_bytes;
		struct era *era = prefers_future || past.next == past.end ? &future : &past;

		if (era->next == era->end)
			break;

		uint64_t freed_bytes = remove_file(&pruner, &files[era->next++]);

		era->room_bytes -= MIN(freed_bytes, era->room_bytes);
	}
	*kept_bytes = past.room_bytes + future.room_bytes;
	return TAKE(pruner.failure);
}
