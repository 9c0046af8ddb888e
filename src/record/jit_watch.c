#include "record/jit_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/parallel.h"
#include "binary/jit_table.h"
#include "binary/mapping_path.h"
#include "binary/symbol_list.h"

enum {
	/* How closely the time of a line is known. */
	TICK_NS = 4 * NS_PER_MS,
	/* Most anonymous code never gets a map, so those without one are looked at less often. */
	TICKS_PER_SLOW_LOOK = 25,
	/* File times are coarse. */
	CLOCK_SLACK_NS = 100 * NS_PER_MS,
	MAX_PROC_FILE_BYTES = 64 << 20,
	OVERLAP_BYTES = 64,
	START_TIME_FIELD = 22,
	REMEMBERED_FORKS = 256,
};

/* Where a process writes its map: in its own /tmp, under the PID that it knows itself by. */
struct map_place {
	int folder_fd;
	char name[32];
	uid_t owner;
	/* Wall-clock time. An older file is some earlier process's. */
	uint64_t started_ns;
};

struct watched {
	uint32_t pid;
	/* Its folder is closed once the process has ended. */
	struct map_place place;
	int dump_fd;

	/* The map's whole lines so far, with time marks among them. */
	struct buffer text;
	uint64_t read_bytes;
	/* How much of the end of @text is also the end of what was read from the file. */
	size_t overlap_bytes;
	struct stat seen;
	uint64_t looked_ns;
};

struct fork {
	uint32_t parent_pid, child_pid;
};

struct jit_watch {
	struct jit_sink *sink;
	struct notes *notes;
	uint64_t started_realtime_ns;

	pthread_mutex_t lock;
	pthread_cond_t stop_requested;
	pthread_t thread;
	bool running;
	VEC(struct watched) processes;
	struct index_map index_of_pid;
	/*
	 * Each CPU has its own ring, so a fork may be heard of before the mapping that it copies.
	 */
	struct fork early_forks[REMEMBERED_FORKS];
	size_t early_fork_count;
};

static bool read_proc_file(uint32_t pid, const char *name, struct buffer *content)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/%s", pid, name);
	return !error_discard(file_read(path, MAX_PROC_FILE_BYTES, content));
}

static uint32_t innermost_pid(uint32_t pid)
{
	CLEANUP(buffer_free) struct buffer status = { 0 };
	const char *line = read_proc_file(pid, "status", &status)
				   ? strstr(buffer_string(&status), "\nNSpid:\t")
				   : NULL;

	if (!line)
		return pid;
	return strtoul(memrchr(line, '\t', 1 + strcspn(line + 1, "\n")), NULL, 10);
}

/* 0 if the process is gone. */
static uint64_t start_realtime_ns(uint32_t pid)
{
	CLEANUP(buffer_free) struct buffer stat = { 0 };
	const char *field =
		read_proc_file(pid, "stat", &stat) ? strrchr(buffer_string(&stat), ')') : NULL;

	for (int number = 2; field && number < START_TIME_FIELD; number++)
		field = strchr(field + 1, ' ');
	if (!field)
		return 0;
	return clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) +
	       strtoull(field, NULL, 10) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

/* Opens @path as @pid sees it, or as we do once the process is gone. */
static int open_in_process(uint32_t pid, const char *path, int flags)
{
	char inside[PATH_MAX + 32];

	snprintf(inside, sizeof(inside), "/proc/%" PRIu32 "/root%s", pid, path);

	int fd = open(inside, flags | O_CLOEXEC);

	return fd >= 0 ? fd : open(path, flags | O_CLOEXEC);
}

static struct map_place find_place(uint32_t pid, uint64_t assumed_start_ns)
{
	struct map_place place = { open_in_process(pid, "/tmp", O_PATH | O_DIRECTORY),
				   .started_ns = start_realtime_ns(pid) ?: assumed_start_ns };
	struct stat process;

	snprintf(place.name, sizeof(place.name), "/proc/%" PRIu32, pid);
	place.owner = stat(place.name, &process) == 0 ? process.st_uid : geteuid();
	snprintf(place.name, sizeof(place.name), "perf-%" PRIu32 ".map", innermost_pid(pid));
	return place;
}

static bool stat_map(const struct map_place *place, struct stat *status)
{
	return fstatat(place->folder_fd, place->name, status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISREG(status->st_mode) &&
	       (status->st_uid == place->owner || status->st_uid == geteuid() || !status->st_uid) &&
	       clock_timespec_ns(status->st_mtim) + CLOCK_SLACK_NS >= place->started_ns;
}

bool jit_process_writes_names(uint32_t pid)
{
	CLEANUP(buffer_free) struct buffer maps = { 0 };
	struct map_place place = find_place(pid, 0);
	struct stat status;
	bool has_map = stat_map(&place, &status);

	closep(&place.folder_fd);
	return has_map ||
	       (read_proc_file(pid, "maps", &maps) && strstr(buffer_string(&maps), "/jit-"));
}

/* Whether the file still has what was last read from it, and has not been written afresh. */
static bool only_grew(const struct watched *process, int fd)
{
	size_t length = MIN(process->overlap_bytes, OVERLAP_BYTES);
	char there[OVERLAP_BYTES];

	return length &&
	       pread(fd, there, length, process->read_bytes - length) == (ssize_t)length &&
	       !memcmp(there, vec_last(&process->text.bytes) + 1 - length, length);
}

static struct sonde_error *read_new_lines(struct watched *process, uint64_t since_ns)
{
	const struct map_place *place = &process->place;
	CLEANUP(buffer_free) struct buffer lines = { 0 };
	CLEANUP(closep)
	int fd = openat(place->folder_fd, place->name,
			O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (fd >= 0 && !only_grew(process, fd))
		process->read_bytes = process->overlap_bytes = 0;
	if (fd < 0 || lseek(fd, process->read_bytes, SEEK_SET) < 0)
		return error_os(errno, "cannot read /tmp/%s", place->name);
	TRY(symbol_list_read(fd, place->name, &lines));
	while (lines.bytes.count && *vec_last(&lines.bytes) != '\n')
		lines.bytes.count--;
	if (!lines.bytes.count)
		return NULL;
	buffer_printf(&process->text, JIT_MAP_TIME_MARK " %" PRIx64 "\n", since_ns);
	buffer_append(&process->text, lines.bytes.items, lines.bytes.count);
	TRY(buffer_check(&process->text));
	process->read_bytes += lines.bytes.count;
	process->overlap_bytes = lines.bytes.count;
	return NULL;
}

static void look_at_map(struct jit_watch *watch, struct watched *process)
{
	uint64_t since_ns = process->looked_ns;
	struct stat status;

	process->looked_ns = clock_monotonic_ns();
	if (!stat_map(&process->place, &status) ||
	    (status.st_size == process->seen.st_size &&
	     clock_timespec_ns(status.st_mtim) == clock_timespec_ns(process->seen.st_mtim)))
		return;
	process->seen = status;
	notes_demote(watch->notes, read_new_lines(process, since_ns));
}

static bool has_ended(uint32_t pid)
{
	return kill(pid, 0) != 0 && errno == ESRCH;
}

static void look_at_all(struct jit_watch *watch, bool thorough)
{
	vec_for_each (process, &watch->processes) {
		if (process->place.folder_fd < 0 || !(thorough || process->seen.st_size))
			continue;

		bool ended = thorough && has_ended(process->pid);

		look_at_map(watch, process);
		if (ended)
			closep(&process->place.folder_fd);
	}
}

static void *keep_looking(void *context)
{
	struct jit_watch *watch = context;
	LOCK_SCOPE(&watch->lock);

	for (unsigned int tick = 0; watch->running; tick++) {
		look_at_all(watch, tick % TICKS_PER_SLOW_LOOK == 0);

		uint64_t next_ns = clock_monotonic_ns() + TICK_NS;
		struct timespec next = { next_ns / NS_PER_SECOND, next_ns % NS_PER_SECOND };

		pthread_cond_clockwait(&watch->stop_requested, &watch->lock, CLOCK_MONOTONIC,
				       &next);
	}
	return NULL;
}

static struct sonde_error *watch_process(struct jit_watch *watch, uint32_t pid,
					 struct watched **process)
{
	struct index_map_entry *entry;
	bool added;

	TRY(vec_reserve(&watch->processes, 1));
	TRY(index_map_insert(&watch->index_of_pid, pid, &entry, &added));
	if (added) {
		entry->value = watch->processes.count++;
		watch->processes.items[entry->value] =
			(struct watched){ pid, .place.folder_fd = -1, .dump_fd = -1 };
	}
	/*
	 * If the PID is in use again, the new process's lines follow the old one's, with their
	 * times.
	 */
	*process = &watch->processes.items[entry->value];
	if ((*process)->place.folder_fd < 0) {
		(*process)->place = find_place(pid, watch->started_realtime_ns);
		look_at_map(watch, *process);
	}
	if (watch->running)
		return NULL;

	int failure = pthread_create(&watch->thread, NULL, keep_looking, watch);

	watch->running = !failure;
	return failure ? error_os(failure, "cannot start a thread") : NULL;
}

struct sonde_error *jit_watch_new(struct jit_sink *sink, struct notes *notes,
				  struct jit_watch **watch)
{
	*watch = malloc(sizeof(**watch));
	if (!*watch)
		return error_no_memory();
	**watch = (struct jit_watch){ sink, notes, clock_read_ns(CLOCK_REALTIME),
				      PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };
	return NULL;
}

struct sonde_error *jit_watch_add_mapping(struct jit_watch *watch, uint32_t pid, const char *path)
{
	bool is_dump = binary_path_is_jitdump(path);
	struct watched *process;

	if (!is_dump && !binary_path_is_anonymous(path))
		return NULL;

	LOCK_SCOPE(&watch->lock);

	TRY(watch_process(watch, pid, &process));
	if (is_dump && process->dump_fd < 0)
		process->dump_fd = open_in_process(pid, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
	for (size_t i = 0; i < MIN(watch->early_fork_count, REMEMBERED_FORKS); i++)
		if (watch->early_forks[i].child_pid && watch->early_forks[i].parent_pid == pid)
			TRY(watch_process(watch, TAKE(watch->early_forks[i]).child_pid, &process));
	return NULL;
}

struct sonde_error *jit_watch_add_fork(struct jit_watch *watch, uint32_t parent_pid,
				       uint32_t child_pid)
{
	LOCK_SCOPE(&watch->lock);
	struct watched *child;

	if (index_map_find(&watch->index_of_pid, parent_pid))
		return watch_process(watch, child_pid, &child);
	watch->early_forks[watch->early_fork_count++ % REMEMBERED_FORKS] =
		(struct fork){ parent_pid, child_pid };
	return NULL;
}

static void stop_looking(struct jit_watch *watch)
{
	pthread_mutex_lock(&watch->lock);

	bool was_running = watch->running;

	watch->running = false;
	pthread_cond_signal(&watch->stop_requested);
	pthread_mutex_unlock(&watch->lock);
	if (was_running)
		pthread_join(watch->thread, NULL);
}

static struct sonde_error *save_process(struct jit_watch *watch, const struct watched *process,
					bool remove)
{
	struct jit_sink *sink = watch->sink;
	char path[64];
	struct stat status;

	if (process->dump_fd >= 0)
		TRY(sink->save(
			sink, &(struct jit_file){ JIT_FILE_DUMP, process->pid, process->dump_fd }));
	if (!process->text.bytes.count)
		return NULL;
	CLEANUP(closep) int fd = memfd_create("map", MFD_CLOEXEC);

	snprintf(path, sizeof(path), "/tmp/%s", process->place.name);
	if (fd < 0)
		return error_os(errno, "cannot save %s", path);
	TRY(fd_write_fully(fd, process->text.bytes.items, process->text.bytes.count, path));
	TRY(sink->save(sink, &(struct jit_file){ JIT_FILE_MAP, process->pid, fd }));
	if (remove && has_ended(process->pid) && lstat(path, &status) == 0 &&
	    status.st_dev == process->seen.st_dev && status.st_ino == process->seen.st_ino)
		unlink(path);
	return NULL;
}

void jit_watch_finish(struct jit_watch *watch, bool remove)
{
	stop_looking(watch);
	look_at_all(watch, true);
	vec_for_each (process, &watch->processes)
		notes_demote(watch->notes, save_process(watch, process, remove));
}

void jit_watch_free(struct jit_watch *watch)
{
	if (!watch)
		return;
	stop_looking(watch);
	vec_for_each (process, &watch->processes) {
		closep(&process->place.folder_fd);
		closep(&process->dump_fd);
		buffer_free(&process->text);
	}
	vec_free(&watch->processes);
	index_map_free(&watch->index_of_pid);
	free(watch);
}
