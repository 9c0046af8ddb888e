#include "capture/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/path.h"
#include "capture/image.h"
#include "os/process.h"

enum {
	/* Holding files must never starve the rest of the program of descriptors. */
	SPARE_DESCRIPTORS = 128,
	/* Copying must not keep the rings from being read, nor fill the memory. */
	MAX_COPY_BYTES = 32 << 20,
	MAX_COPIED_BYTES = 256 << 20,
};

#define RELEASE_INTERVAL_NS (100 * NS_PER_MS)

struct held_file {
	/* -1 once it has been let go. */
	int fd;
	struct timespec modified;
	/* The latest process to map it, if it is to be held only as long as that lives. Else 0. */
	pid_t user;
};

/* By files_identity(). */
DEFINE_MAP(held_map, uint64_t, struct held_file, hash_u64, equal_u64)

struct files {
	pthread_mutex_t lock;
	struct held_map held;
	rlim_t descriptor_limit;
	uint64_t copied_bytes;
	uint64_t released_ns;
};

static bool names_a_file(const struct mmap_record *mapping)
{
	return mapping->path[0] == '/' && (mapping->build_id.size || mapping->inode);
}

/* Devices are not compared, because overlayfs and btrfs give stat() another than the mapping. */
static int open_if_same(const char *path, const struct mmap_record *mapping)
{
	CLEANUP(closep) int fd = -1;
	struct stat status;

	if (error_discard(path_open_regular(&(struct path_request){ path }, &fd, &status)))
		return -1;
	if (!mapping->build_id.size)
		return status.st_ino == mapping->inode ? take_fd(&fd) : -1;

	struct build_id id = image_build_id(fd);
	return build_id_equal(&id, &mapping->build_id) ? take_fd(&fd) : -1;
}

int files_open_mapped(const struct mmap_record *mapping)
{
	char path[PATH_MAX + 32];

	if (!names_a_file(mapping))
		return -1;
	snprintf(path, sizeof(path), "/proc/%d/root%s", mapping->tid, mapping->path);
	int fd = open_if_same(path, mapping);
	if (fd < 0) {
		/* Reaches any deleted file, but takes privileges. */
		snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
			 mapping->tid, mapping->start, mapping->start + mapping->size_bytes);
		fd = open_if_same(path, mapping);
	}
	if (fd < 0) {
		snprintf(path, sizeof(path), "/proc/%d/exe", mapping->tid);
		fd = open_if_same(path, mapping);
	}
	return fd >= 0 ? fd : open_if_same(mapping->path, mapping);
}

uint64_t files_identity(const struct mmap_record *mapping)
{
	if (mapping->build_id.size)
		return hash_bytes(mapping->build_id.bytes, mapping->build_id.size);
	uint64_t device = (uint64_t)mapping->device_major << 32 | mapping->device_minor;

	return hash_combine(hash_combine(hash_u64(device), mapping->inode),
			    mapping->inode_generation);
}

/* Descriptors are handed out lowest first, so a high one means that few are left. */
static bool can_keep(const struct files *files, int fd)
{
	return fd >= 0 && (rlim_t)fd + SPARE_DESCRIPTORS < files->descriptor_limit;
}

static bool is_unchanged(const struct held_file *file)
{
	struct stat status;

	return fstat(file->fd, &status) == 0 && status.st_mtim.tv_sec == file->modified.tv_sec &&
	       status.st_mtim.tv_nsec == file->modified.tv_nsec;
}

/* Before Linux 5.8, all files seem to be on one mount. */
static uint64_t mount_of(int folder_fd, const char *path)
{
	struct statx status = { 0 };

	statx(folder_fd, path, AT_EMPTY_PATH, STATX_MNT_ID, &status);
	return status.stx_mnt_id;
}

/* An open file keeps its mount busy, which harms nobody if something else does that too. */
static bool may_be_unmounted(int fd, pid_t pid)
{
	uint64_t mount = mount_of(fd, "");
	char root[PROCESS_PATH_BYTES];
	const char *const busy[] = { "/", "/usr", ".", "/proc/self/exe",
				     process_root(pid, root) ?: "/" };

	for (size_t i = 0; i < ARRAY_SIZE(busy); i++)
		if (mount_of(AT_FDCWD, busy[i]) == mount)
			return false;
	return true;
}

/* A script may run a program and unmount it at once, sooner than its end could be noticed. */
static bool replace_by_copy(struct files *files, int *fd, struct stat *status)
{
	if (status->st_size > MAX_COPY_BYTES ||
	    files->copied_bytes + status->st_size > MAX_COPIED_BYTES)
		return false;
	CLEANUP(closep) int copy = memfd_create("binary", MFD_CLOEXEC);

	if (error_discard(fd_copy(*fd, copy)) ||
	    (fchown(copy, status->st_uid, -1) < 0 && errno != EPERM) || fstat(copy, status) < 0)
		return false;
	files->copied_bytes += status->st_size;
	lseek(copy, 0, SEEK_SET);
	closep(fd);
	*fd = take_fd(&copy);
	return true;
}

static bool is_held(struct files *files, const struct mmap_record *mapping)
{
	struct held_file *held = held_map_find(&files->held, files_identity(mapping));

	if (held && held->user)
		held->user = mapping->pid;
	return held && held->fd >= 0;
}

static struct sonde_error *hold_file(struct files *files, const struct mmap_record *mapping,
				     bool is_new, struct build_id *build_id)
{
	struct mmap_record identified = *mapping;
	struct stat status;

	if (is_held(files, mapping))
		return NULL;
	CLEANUP(closep) int fd = files_open_mapped(mapping);
	if (fd < 0 || fstat(fd, &status) < 0)
		return NULL;
	if (!mapping->build_id.size)
		*build_id = identified.build_id = image_build_id(fd);
	if (!can_keep(files, fd) || is_held(files, &identified))
		return NULL;

	bool is_in_the_way = may_be_unmounted(fd, mapping->pid) &&
			     !(is_new && replace_by_copy(files, &fd, &status));

	TRY(held_map_set(
		&files->held, files_identity(&identified),
		(struct held_file){ fd, status.st_mtim, is_in_the_way ? mapping->pid : 0 }));
	take_fd(&fd);
	return NULL;
}

void files_release_idle(struct files *files)
{
	uint64_t now_ns = clock_monotonic_ns();

	LOCK_SCOPE(&files->lock);
	if (now_ns - files->released_ns < RELEASE_INTERVAL_NS)
		return;
	files->released_ns = now_ns;
	map_for_each (entry, &files->held)
		if (entry->value.user && entry->value.fd >= 0 && process_is_gone(entry->value.user))
			closep(&entry->value.fd);
}

struct sonde_error *files_hold(struct files *files, const struct mmap_record *mapping, bool is_new,
			       struct build_id *build_id)
{
	*build_id = mapping->build_id;
	if (!mapping->executable || mapping->in_kernel || !names_a_file(mapping))
		return NULL;

	LOCK_SCOPE(&files->lock);
	return hold_file(files, mapping, is_new, build_id);
}

static struct sonde_error *fetch_mapped(struct files *files, const struct mmap_record *mapping,
					int *fd)
{
	LOCK_SCOPE(&files->lock);
	const struct held_file *held = held_map_find(&files->held, files_identity(mapping));

	if (held && is_unchanged(held))
		*fd = fcntl(held->fd, F_DUPFD_CLOEXEC, 0);
	else if (held && held->fd >= 0 && !mapping->build_id.size)
		return error_new(SONDE_ERROR_NOT_FOUND, "it was overwritten after it was mapped");
	else
		*fd = files_open_mapped(mapping);
	if (*fd < 0)
		return error_new(SONDE_ERROR_NOT_FOUND,
				 "it was deleted or replaced, or may not be read");
	return NULL;
}

struct sonde_error *files_fetch(struct files *files, const struct file_request *request, int *fd)
{
	switch (request->kind) {
	case FILE_MAPPED:
		return fetch_mapped(files, &request->mapping, fd);
	case FILE_VDSO:
		return image_open_vdso(fd);
	case FILE_KERNEL_SYMBOLS:
		*fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
		return *fd < 0 ? error_os(errno, "cannot open /proc/kallsyms") : NULL;
	}
	return error_new(SONDE_ERROR_USAGE, "there is no file of kind %d", request->kind);
}

struct sonde_error *files_new(struct files **result)
{
	struct files *files = calloc(1, sizeof(*files));
	struct rlimit limit = { 0 };

	if (!files)
		return error_no_memory();
	pthread_mutex_init(&files->lock, NULL);
	getrlimit(RLIMIT_NOFILE, &limit);
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max }) == 0)
		limit.rlim_cur = limit.rlim_max;
	files->descriptor_limit = limit.rlim_cur;
	*result = files;
	return NULL;
}

void files_free(struct files *files)
{
	if (!files)
		return;
	map_for_each (entry, &files->held)
		closep(&entry->value.fd);
	held_map_free(&files->held);
	pthread_mutex_destroy(&files->lock);
	free(files);
}
