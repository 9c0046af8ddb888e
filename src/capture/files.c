#include "capture/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/apk.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/parallel.h"
#include "base/path.h"
#include "base/text.h"
#include "capture/image.h"
#include "os/kcore.h"
#include "os/mapping_path.h"
#include "os/process.h"

enum {
	/* Holding files must never starve the rest of the program of descriptors. */
	SPARE_DESCRIPTORS = 128,
	/* Copying must not keep the rings from being read. */
	MAX_COPY_BYTES = 32 << 20,
};

#define RELEASE_INTERVAL_NS (100 * NS_PER_MS)

struct held_file {
	/* -1 once it has been let go. */
	int fd;
	struct timespec modified;
	/* The latest process to map it, if it is to be held only as long as that lives. Else 0. */
	pid_t user;
	/* Its size is 0 unless the file is an APK. */
	struct apk_library library;
	bool is_fetched;
};

/* What a file with no build ID was like when it was last mapped. */
struct version {
	uint64_t written_ns;
	off_t size_bytes;
	uint32_t number;
};

/* Stands for any version that was overwritten before its mapping was heard of. */
#define LOST_VERSION UINT32_MAX

/* Both are by files_identity(). */
DEFINE_MAP(version_map, uint64_t, struct version, hash_u64, equal_u64)
DEFINE_MAP(held_map, uint64_t, struct held_file, hash_u64, equal_u64)

struct files {
	pthread_mutex_t lock;
	struct held_map held;
	struct version_map versions;
	struct intern_table library_paths;
	rlim_t descriptor_limit;
	uint64_t copied_bytes, copies_limit_bytes;
	uint64_t released_ns;
};

static bool names_a_file(const struct mmap_record *mapping)
{
	return mapping->path[0] == '/' && (mapping->build_id.size || mapping->inode);
}

/* Devices are not compared, because overlayfs and btrfs give stat() another than the mapping. */
static int open_if_same(const char *path, const struct mmap_record *mapping,
			struct apk_library *library)
{
	CLEANUP(closep) int fd = -1;
	struct path_request request = { path };
	struct stat status;

	*library = (struct apk_library){ 0 };
	if (error_discard(path_open_regular(&request, &fd, &status)))
		fd = apk_open(&request, &status, library);
	if (fd < 0)
		return -1;
	if (!mapping->build_id.size)
		return status.st_ino == mapping->inode ? take_fd(&fd) : -1;

	struct build_id id = image_build_id_at(fd, library->offset);
	return build_id_equal(&id, &mapping->build_id) ? take_fd(&fd) : -1;
}

/* For a library in an APK, opens that and fills in @library. */
static int open_holder(const struct mmap_record *mapping, struct apk_library *library)
{
	char path[PATH_MAX + 32];

	if (!names_a_file(mapping))
		return -1;
	snprintf(path, sizeof(path), "/proc/%d/root%s", mapping->tid, mapping->path);
	int fd = open_if_same(path, mapping, library);
	if (fd < 0) {
		/* Reaches any deleted file, but takes privileges. */
		snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
			 mapping->tid, mapping->start, mapping->start + mapping->size_bytes);
		fd = open_if_same(path, mapping, library);
	}
	if (fd < 0) {
		snprintf(path, sizeof(path), "/proc/%d/exe", mapping->tid);
		fd = open_if_same(path, mapping, library);
	}
	return fd >= 0 ? fd : open_if_same(mapping->path, mapping, library);
}

/* Returns a new descriptor of the mapped file alone, or -1. */
static int take_out(int holder_fd, const struct apk_library *library)
{
	int fd = -1;

	if (!library->size_bytes)
		return fcntl(holder_fd, F_DUPFD_CLOEXEC, 0);
	error_discard(apk_extract(holder_fd, library, &fd));
	return fd;
}

int files_open_mapped(const struct mmap_record *mapping)
{
	struct apk_library library;
	CLEANUP(closep) int fd = open_holder(mapping, &library);

	return fd >= 0 && library.size_bytes ? take_out(fd, &library) : take_fd(&fd);
}

uint64_t files_identity(const struct mmap_record *mapping)
{
	if (mapping->build_id.size)
		return hash_bytes(mapping->build_id.bytes, mapping->build_id.size);
	uint64_t device = (uint64_t)mapping->device_major << 32 | mapping->device_minor;
	uint64_t file = hash_combine(hash_combine(hash_u64(device), mapping->inode),
				     mapping->inode_generation);
	const char *member = strstr(mapping->path, APK_SEPARATOR);

	return member ? hash_combine(file, hash_string(member)) : file;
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
	    files->copied_bytes + status->st_size > files->copies_limit_bytes)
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

/* A time in the future says only that some clock is wrong. */
static bool was_written_since(const struct stat *status, uint64_t mapped_ns)
{
	uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
	uint64_t written_ns = clock_timespec_ns(status->st_mtim);

	return mapped_ns && written_ns <= now_ns &&
	       now_ns - written_ns + mapped_ns < clock_monotonic_ns();
}

/* Overwriting a file keeps its inode, so nothing in the kernel's record tells versions apart. */
static struct sonde_error *number_version(struct files *files, struct mmap_record *mapping,
					  const struct stat *status, uint64_t mapped_ns)
{
	struct version now = { clock_timespec_ns(status->st_mtim), status->st_size };
	struct version_map_entry *last;
	bool is_first;

	TRY(version_map_insert(&files->versions, files_identity(mapping), &last, &is_first));
	now.number = last->value.number;
	if (!is_first &&
	    (now.written_ns != last->value.written_ns || now.size_bytes != last->value.size_bytes))
		now.number++;
	last->value = now;
	mapping->inode_generation |=
		(uint64_t)(was_written_since(status, mapped_ns) ? LOST_VERSION : now.number) << 32;
	return NULL;
}

static bool is_lost(const struct mmap_record *mapping)
{
	return !mapping->build_id.size && mapping->inode_generation >> 32 == LOST_VERSION;
}

static struct sonde_error *narrow_to_library(struct files *files, struct mmap_record *mapping,
					     const struct apk_library *library)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };
	size_t length = strlen(mapping->path);

	if (text_ends_with(mapping->path, MAPPING_DELETED))
		length -= strlen(MAPPING_DELETED);
	buffer_printf(&path, "%.*s" APK_SEPARATOR "%s", (int)length, mapping->path, library->name);
	TRY(buffer_check(&path));
	mapping->file_offset -= library->offset;
	return intern_string(&files->library_paths, buffer_string(&path), &mapping->path);
}

static struct sonde_error *hold_file(struct files *files, struct mmap_record *mapping,
				     uint64_t mapped_ns)
{
	struct apk_library library, member;
	struct stat status;

	if (mapping->build_id.size && is_held(files, mapping))
		return NULL;
	CLEANUP(closep) int fd = open_holder(mapping, &library);
	if (fd < 0 || fstat(fd, &status) < 0)
		return NULL;
	if (!mapping->build_id.size && apk_find_at(fd, mapping->file_offset, &member)) {
		library = member;
		TRY(narrow_to_library(files, mapping, &library));
	}
	if (!mapping->build_id.size)
		mapping->build_id = image_build_id_at(fd, library.offset);
	if (!mapping->build_id.size)
		TRY(number_version(files, mapping, &status, mapped_ns));
	if (is_lost(mapping) || !can_keep(files, fd) || is_held(files, mapping))
		return NULL;

	bool is_in_the_way = may_be_unmounted(fd, mapping->pid);

	/* With no build ID, a version that is overwritten can be found nowhere else. */
	if (mapped_ns && (is_in_the_way || !mapping->build_id.size) &&
	    replace_by_copy(files, &fd, &status))
		is_in_the_way = false;

	struct held_map_entry *entry;

	TRY(held_map_insert(&files->held, files_identity(mapping), &entry, NULL));
	entry->value =
		(struct held_file){ take_fd(&fd), status.st_mtim, is_in_the_way ? mapping->pid : 0,
				    library, entry->value.is_fetched };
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

bool files_are_a_burden(struct files *files)
{
	LOCK_SCOPE(&files->lock);

	map_for_each (entry, &files->held)
		if (entry->value.is_fetched && entry->value.fd < 0)
			return true;
	return files->copied_bytes > files->copies_limit_bytes / 2;
}

struct sonde_error *files_hold(struct files *files, struct mmap_record *mapping, uint64_t mapped_ns)
{
	if (!mapping->executable || mapping->in_kernel || !names_a_file(mapping))
		return NULL;

	LOCK_SCOPE(&files->lock);
	return hold_file(files, mapping, mapped_ns);
}

static struct sonde_error *fetch_mapped(struct files *files, const struct mmap_record *mapping,
					int *fd)
{
	LOCK_SCOPE(&files->lock);
	struct held_file *held = held_map_find(&files->held, files_identity(mapping));

	if (held)
		held->is_fetched = true;
	if (held && is_unchanged(held))
		*fd = take_out(held->fd, &held->library);
	else if (is_lost(mapping) || (held && held->fd >= 0 && !mapping->build_id.size))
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
	case FILE_KERNEL_CODE:
		return kcore_copy_code(fd);
	}
	return error_new(SONDE_ERROR_USAGE, "there is no file of kind %d", request->kind);
}

struct sonde_error *files_new(uint64_t copies_bytes, struct files **result)
{
	struct files *files = calloc(1, sizeof(*files));
	struct rlimit limit = { 0 };

	if (!files)
		return error_no_memory();
	pthread_mutex_init(&files->lock, NULL);
	files->copies_limit_bytes = copies_bytes;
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
	version_map_free(&files->versions);
	intern_table_free(&files->library_paths);
	pthread_mutex_destroy(&files->lock);
	free(files);
}
