#include "capture/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/parallel.h"
#include "capture/image.h"

enum {
	/* Holding files must never starve the rest of the program of descriptors. */
	SPARE_DESCRIPTORS = 128
};

struct held_file {
	int fd;
	struct timespec modified;
};

/* By files_identity(). */
DEFINE_MAP(held_map, uint64_t, struct held_file, hash_u64, equal_u64)

struct files {
	pthread_mutex_t lock;
	struct held_map held;
	rlim_t descriptor_limit;
};

static bool names_a_file(const struct mmap_record *mapping)
{
	return mapping->path[0] == '/' && (mapping->build_id.size || mapping->inode);
}

/* Devices are not compared, because overlayfs and btrfs give stat() another than the mapping. */
static int open_if_same(const char *path, const struct mmap_record *mapping)
{
	struct stat status;

	/* Opening a device or a FIFO that has taken the name could block, or have effects. */
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return -1;
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || fstat(fd, &status) < 0)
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

static struct sonde_error *hold_file(struct files *files, const struct mmap_record *mapping,
				     struct build_id *build_id)
{
	struct mmap_record identified = *mapping;
	struct stat status;

	if (held_map_find(&files->held, files_identity(mapping)))
		return NULL;
	CLEANUP(closep) int fd = files_open_mapped(mapping);
	if (fd < 0 || fstat(fd, &status) < 0)
		return NULL;
	if (!mapping->build_id.size)
		*build_id = identified.build_id = image_build_id(fd);

	uint64_t identity = files_identity(&identified);
	if (!can_keep(files, fd) || held_map_find(&files->held, identity))
		return NULL;
	TRY(held_map_set(&files->held, identity, (struct held_file){ fd, status.st_mtim }));
	take_fd(&fd);
	return NULL;
}

struct sonde_error *files_hold(struct files *files, const struct mmap_record *mapping,
			       struct build_id *build_id)
{
	*build_id = mapping->build_id;
	if (!mapping->executable || mapping->in_kernel || !names_a_file(mapping))
		return NULL;

	LOCK_SCOPE(&files->lock);
	return hold_file(files, mapping, build_id);
}

static struct sonde_error *fetch_mapped(struct files *files, const struct mmap_record *mapping,
					int *fd)
{
	LOCK_SCOPE(&files->lock);
	const struct held_file *held = held_map_find(&files->held, files_identity(mapping));

	if (held && is_unchanged(held))
		*fd = fcntl(held->fd, F_DUPFD_CLOEXEC, 0);
	else if (held && !mapping->build_id.size)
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
		close(entry->value.fd);
	held_map_free(&files->held);
	pthread_mutex_destroy(&files->lock);
	free(files);
}
