#include "capture/running.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>

#include "base/text.h"
#include "capture/files.h"
#include "capture/image.h"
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

/* One line of /proc/PID/maps, which @mmap then points into. */
static bool parse_mapping(char *line, struct mmap_record *mmap)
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

/* Returns the errno if the mappings cannot be read. A main thread that has exited shows none. */
static int describe_mappings(const struct builder *builder, int32_t pid, int32_t tid,
			     bool with_data, bool *found)
{
	CLEANUP(freep) char *line = NULL;
	size_t capacity = 0;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/maps", pid, tid);
	CLEANUP(fclosep) FILE *maps = fopen(path, "re");
	if (!maps)
		return errno;
	while (getline(&line, &capacity, maps) > 0) {
		struct mmap_record mmap = { .pid = pid, .tid = tid };

		*found = true;
		if (!parse_mapping(line, &mmap) || !(mmap.executable || with_data))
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

/*
 * The symbol at which the kernel's code starts. The list is sorted and slow to produce, so reading
 * stops there. The address is 0 if the kernel hides it.
 */
static uint64_t find_kernel_start(char symbol[static 16])
{
	CLEANUP(fclosep) FILE *symbols = fopen("/proc/kallsyms", "re");
	CLEANUP(freep) char *line = NULL;
	size_t capacity = 0;
	uint64_t address;

	while (symbols && getline(&line, &capacity, symbols) > 0)
		if (sscanf(line, "%" SCNx64 " %*c %15s", &address, symbol) == 2 &&
		    (strcmp(symbol, "_text") == 0 || strcmp(symbol, "_stext") == 0))
			return address;
	return 0;
}

/* Returns where the first module above @kernel_start begins. */
static uint64_t describe_modules(const struct builder *builder, uint64_t kernel_start)
{
	CLEANUP(fclosep) FILE *modules = fopen("/proc/modules", "re");
	CLEANUP(freep) char *line = NULL;
	uint64_t lowest = UINT64_MAX;
	size_t capacity = 0;

	while (modules && getline(&line, &capacity, modules) > 0) {
		char name[64], label[sizeof(name) + 2], notes[sizeof(name) + 64];
		struct mmap_record mmap = {
			.pid = NO_PID, .path = label, .in_kernel = true, .executable = true
		};

		if (sscanf(line, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64, name, &mmap.size_bytes,
			   &mmap.start) != 3 ||
		    !mmap.start)
			continue;
		snprintf(label, sizeof(label), "[%s]", name);
		snprintf(notes, sizeof(notes), "/sys/module/%s/notes/.note.gnu.build-id", name);
		mmap.build_id = image_build_id_of_notes(notes);
		build_mmap(builder, &mmap);
		if (mmap.start > kernel_start)
			lowest = MIN(lowest, mmap.start);
	}
	return lowest;
}

struct sonde_error *running_describe_kernel(const struct builder *builder, struct notes *notes)
{
	CLEANUP(buffer_free) struct buffer modules = { 0 };
	struct builder for_modules = *builder;
	char symbol[16], path[64];
	uint64_t start = find_kernel_start(symbol);

	if (!start) {
		notes_warn(notes, "the kernel hides its addresses, so its functions will have no "
				  "names\nrecord as root, or set kernel.kptr_restrict to 0");
		return NULL;
	}
	for_modules.out = &modules;
	uint64_t end = describe_modules(&for_modules, start);

	snprintf(path, sizeof(path), "[kernel.kallsyms]%s", symbol);
	build_mmap(builder, &(struct mmap_record){
				    .pid = NO_PID,
				    .start = start,
				    .size_bytes = end - start,
				    .file_offset = start,
				    .path = path,
				    .in_kernel = true,
				    .executable = true,
				    .build_id = image_build_id_of_notes("/sys/kernel/notes"),
			    });
	buffer_append(builder->out, modules.bytes.items, modules.bytes.count);
	TRY(buffer_check(&modules));
	return buffer_check(builder->out);
}
