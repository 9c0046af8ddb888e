#include "record/file_series.h"

#include <errno.h>

#include "base/clock.h"

#define STEP_NS (10 * NS_PER_MS)

enum {
	/* Leaves room in a name for the suffix. */
	MAX_STEM_BYTES = NAME_MAX - 24
};

struct series_file {
	char name[NAME_MAX + 1];
	struct stat status;
};

/* Names sort by age, even if the clock is set back. */
static void take_next_name(struct file_series *series, const struct sink *sink,
			   struct series_file *file)
{
	series->stamp_ns = MAX(clock_read_ns(CLOCK_REALTIME), series->stamp_ns + STEP_NS);

	time_t seconds = (time_t)(series->stamp_ns / NS_PER_SECOND);
	struct tm local = { 0 };

	localtime_r(&seconds, &local);

	size_t length = strftime(series->suffix, sizeof(series->suffix), ".%Y%m%d%H%M%S", &local);

	snprintf(series->suffix + length, sizeof(series->suffix) - length, "%02u",
		 (unsigned int)(series->stamp_ns % NS_PER_SECOND / STEP_NS));
	snprintf(file->name, sizeof(file->name), "%.*s%s", MAX_STEM_BYTES, sink->place.name,
		 series->suffix);
}

/* What the user has since put under that name, or changed, is no longer the run's to remove. */
static void remove_if_own(int folder_fd, const struct series_file *file)
{
	struct stat now;

	if (fstatat(folder_fd, file->name, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
	    now.st_dev == file->status.st_dev && now.st_ino == file->status.st_ino &&
	    clock_timespec_ns(now.st_mtim) == clock_timespec_ns(file->status.st_mtim))
		unlinkat(folder_fd, file->name, 0);
}

struct sonde_error *file_series_add(struct file_series *series, struct sink *sink)
{
	struct series_file file;

	for (bool is_taken = true; is_taken;) {
		take_next_name(series, sink, &file);
		TRY(sink_rename(sink, file.name, &is_taken));
	}
	if (!series->max_files)
		return NULL;
	if (fstat(sink->fd, &file.status) < 0)
		return error_os(errno, "cannot examine %s", file.name);
	TRY(vec_push(&series->files, file));
	if (series->files.count <= series->max_files)
		return NULL;
	remove_if_own(sink->place.folder_fd, &series->files.items[0]);
	return vec_splice(&series->files, 0, 1, &file, 0);
}

void file_series_free(struct file_series *series)
{
	vec_free(&series->files);
}
