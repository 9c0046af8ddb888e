#include "capture/running.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>

#include "base/text.h"
#include "capture/files.h"
#include "capture/image.h"
#include "os/mapping_path.h"
#include "os/process.h"

struct sonde_error *running_describe_thread(const struct builder *builder, int32_t pid, int32_t tid)
{
	struct task_record task = { .pid = pid, .parent_pid = pid, .tid = tid, .parent_tid = pid };
	struct process_stat stat;

	if (!thread_stat_read(pid, tid, &stat))
		return NULL;
	if (tid == pid)
		task.parent_pid = task.parent_tid = stat.parent;
	build_fork(builder, &task);
	build_comm(builder, &(struct comm_record){ .pid = pid, .tid = tid, .name = stat.name });
	return buffer_check(builder->out);
}

bool running_parse_mapping(char *line, struct mmap_record *mmap)
{
	char permissions[5];
	uint64_t end;
	int path_offset = 0;

	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &mmap->start, &end, permissions, &mmap->file_offset, &mmap->device_major,
		   &mmap->device_minor, &mmap->inode, &path_offset) != 7)
		return false;
	mmap->size_bytes = end - mmap->start;
	mmap->executable = strchr(permissions, 'x');
	mmap->shared = strchr(permissions, 's');
	mmap->path = line + path_offset;
	if (!*mmap->path || text_starts_with(mmap->path, "[anon:"))
		mmap->path = "//anon";
	return strlen(mmap->path) < PATH_MAX;
}

/* The anonymous code since the last mapping of a file, whose inode is given. */
struct anonymous_code {
	uint64_t start, end, inode_below;
};

/*
 * Anonymous code in the place of a loaded file's own is a copy of that, as when a program has moved
 * itself to huge pages. The mapping @above it says where that place is.
 */
static void describe_copy(const struct builder *builder, struct anonymous_code anonymous,
			  const struct mmap_record *above)
{
	/* In a small file every segment starts on the first page, so this may be the lowest. */
	if (!anonymous.end || (!above->file_offset && above->inode != anonymous.inode_below))
		return;

	CLEANUP(closep) int fd = files_open_mapped(above);
	struct mmap_record copy = *above;
	struct image_code code;

	if (fd < 0 ||
	    !image_find_code(fd, above->start, above->file_offset, above->executable, &code) ||
	    code.start >= anonymous.end || code.end <= anonymous.start)
		return;
	copy.start = MAX(anonymous.start, code.start);
	copy.size_bytes = MIN(anonymous.end, code.end) - copy.start;
	copy.file_offset = code.file_offset + copy.start - code.start;
	copy.executable = true;
	copy.build_id = image_build_id(fd);
	build_mmap(builder, &copy);
}

static void follow_copies(const struct builder *builder, struct anonymous_code *anonymous,
			  const struct mmap_record *mmap)
{
	if (!binary_path_is_anonymous(mmap->path)) {
		describe_copy(builder, *anonymous, mmap);
		*anonymous = (struct anonymous_code){ .inode_below = mmap->inode };
	} else if (mmap->executable) {
		anonymous->start = anonymous->start ?: mmap->start;
		anonymous->end = mmap->start + mmap->size_bytes;
	}
}

/* Returns the errno if the mappings cannot be read. A main thread that has exited shows none. */
static int describe_mappings(const struct builder *builder, int32_t pid, int32_t tid,
			     bool with_data, bool *found)
{
	CLEANUP(freep) char *line = NULL;
	struct anonymous_code anonymous = { 0 };
	size_t capacity = 0;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/maps", pid, tid);
	CLEANUP(fclosep) FILE *maps = fopen(path, "re");
	if (!maps)
		return errno;
	while (getline(&line, &capacity, maps) > 0) {
		struct mmap_record mmap = { .pid = pid, .tid = tid };

		*found = true;
		if (!running_parse_mapping(line, &mmap))
			continue;
		/* The loader leaves a file mapped with no access between its segments. */
		if (!strstr(line, " ---p "))
			follow_copies(builder, &anonymous, &mmap);
		if (!mmap.executable && !with_data)
			continue;
		CLEANUP(closep) int fd = mmap.executable ? files_open_mapped(&mmap) : -1;
		if (fd >= 0)
			mmap.build_id = image_build_id(fd);
		build_mmap(builder, &mmap);
	}
	return 0;
}

struct sonde_error *running_describe_process(const struct builder *builder, int32_t pid,
					     bool with_data, struct notes *notes)
{
	bool has_mappings = false;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	CLEANUP(closedirp) DIR *threads = opendir(path);
	if (!threads && (errno == ENOENT || errno == ESRCH))
		return NULL;
	if (!threads)
		return error_os(errno, "cannot list the threads of process %d", pid);

	for (int32_t tid; (tid = process_next_in(threads)) >= 0;) {
		TRY(running_describe_thread(builder, pid, tid));
		if (has_mappings)
			continue;
		int errnum = describe_mappings(builder, pid, tid, with_data, &has_mappings);
		if (errnum == EACCES || errnum == EPERM)
			notes_warn(notes,
				   "the mappings of some processes may not be read, so their "
				   "code will have no names\nrecord as root to name it");
		else if (errnum && errnum != ENOENT && errnum != ESRCH)
			return error_os(errnum, "cannot read the mappings of process %d", pid);
	}
	return buffer_check(builder->out);
}

struct sonde_error *running_describe_all(const struct builder *builder, bool with_data,
					 struct notes *notes)
{
	CLEANUP(closedirp) DIR *processes = opendir("/proc");

	if (!processes)
		return error_os(errno, "cannot list the processes in /proc");
	for (int32_t pid; (pid = process_next_in(processes)) >= 0;)
		notes_demote(notes, running_describe_process(builder, pid, with_data, notes));
	return buffer_check(builder->out);
}
