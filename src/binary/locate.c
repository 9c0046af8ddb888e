/* Choosing the file whose code ran. Names from any other would be believable and wrong. */
#include <errno.h>
#include <link.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "base/apk.h"
#include "base/clock.h"
#include "base/file.h"
#include "binary/internal.h"

bool recorded_on_this_machine(const struct binary_options *options)
{
	struct utsname here;

	return options->live ||
	       (options->hostname && options->kernel_release && uname(&here) == 0 &&
		strcmp(options->hostname, here.nodename) == 0 &&
		strcmp(options->kernel_release, here.release) == 0);
}

bool recorded_elsewhere(const struct binary_options *options)
{
	struct utsname here;

	return options->hostname && uname(&here) == 0 &&
	       strcmp(options->hostname, here.nodename) != 0;
}

static struct sonde_error *adopt_file(struct binary *binary, struct found_file *found)
{
	TRY(elf_file_from_fd(found->fd, found->path, &binary->code));
	binary->found = TAKE(*found);
	return NULL;
}

struct sonde_error *locate_build(struct binary *binary, const char *path, bool offline)
{
	CLEANUP(found_file_close) struct found_file found = { 0 };
	struct file_search search = *binary_file_search(binary);

	search.offline |= offline;
	TRY(debug_file_find_binary(&search, &(struct wanted_binary){ path, binary->key.build_id },
				   &found));
	return adopt_file(binary, &found);
}

/* A linker unlinks its output first, so the new file often gets the old one's inode number. */
static bool has_generation(int fd, uint64_t generation)
{
	/* The request is declared to fill a long, but file systems fill an int. */
	uint32_t answer[2] = { 0 };

	return !generation || ioctl(fd, FS_IOC_GETVERSION, answer) != 0 || answer[0] == generation;
}

static bool is_same_inode(const struct binary_key *key, int fd, const struct stat *status)
{
	return key->inode == status->st_ino && has_generation(fd, key->inode_generation);
}

static uint64_t mapped_realtime_ns(const struct binary *binary)
{
	return clock_read_ns(CLOCK_REALTIME) - clock_monotonic_ns() + binary->key.time_ns;
}

/*
 * Whether the file came to its path after the mapping was made, but before the recording ended.
 * The samples' clock is close enough to CLOCK_MONOTONIC, and in another boot nothing fits.
 */
static bool came_during_recording(const struct binary *binary, const struct stat *status)
{
	uint64_t came_ns = clock_timespec_ns(status->st_ctim);

	return binary->key.time_ns && mapped_realtime_ns(binary) < came_ns &&
	       came_ns <= binary_get_options(binary)->ended_realtime_ns;
}

static bool was_overwritten(const struct binary *binary, const struct stat *status)
{
	return came_during_recording(binary, status) &&
	       clock_timespec_ns(status->st_mtim) > mapped_realtime_ns(binary);
}

/* With no build ID to go by: why the file at the recorded path is not the one that ran, or null. */
static const char *check_by_hints(const struct binary *binary, int fd, const struct stat *status)
{
	const struct binary_options *options = binary_get_options(binary);
	const struct binary_key *key = &binary->key;
	bool same_inode = is_same_inode(key, fd, status);
	uint64_t changed_ns = clock_timespec_ns(status->st_mtim);

	/* simpleperf does not name its machine. */
	if (!same_inode && (recorded_elsewhere(options) || binary->listed))
		return "the recording is from another machine; pass that machine's files with --symfs";
	/* The recorder numbers the later versions of a file in the upper half. */
	if ((key->inode && !same_inode) || key->inode_generation > UINT32_MAX)
		return "it was replaced after it started";
	if (options->ended_realtime_ns && changed_ns > options->ended_realtime_ns)
		return "it has changed since the recording";
	if (options->monotonic_times && was_overwritten(binary, status))
		return "it was overwritten during the recording";
	return NULL;
}

static const char *check_apk_by_hints(const struct binary *binary)
{
	struct apk_library library;
	struct stat status;
	CLEANUP(closep)
	int fd = apk_open(&(struct path_request){ binary->key.path }, &status, &library);

	return fd < 0 ? "its archive is gone" : check_by_hints(binary, fd, &status);
}

void locate_in_apk(const struct binary_options *options, const char *path, uint64_t *offset,
		   struct buffer *library_path)
{
	CLEANUP(buffer_free) struct buffer place = { 0 };
	CLEANUP(closep) int fd = -1;
	struct apk_library library;
	struct stat status;

	buffer_printf(&place, "%s%s", options->symfs ?: "", path);
	if (error_discard(path_open_regular(&(struct path_request){ buffer_string(&place) }, &fd,
					    &status)) ||
	    !apk_find_at(fd, *offset, &library))
		return;
	buffer_printf(library_path, "%s" APK_SEPARATOR "%s", path, library.name);
	*offset -= library.offset;
}

static bool is_at_path(const struct stat *status, const char *path)
{
	struct stat there;

	return stat(path, &there) == 0 && there.st_dev == status->st_dev &&
	       there.st_ino == status->st_ino;
}

bool locate_is_original(const struct binary *binary)
{
	return is_at_path(&binary->code->status, binary->key.path);
}

struct store_key locate_store_key(const struct binary *binary)
{
	const struct binary_key *key = &binary->key;

	if (key->build_id.size)
		return store_key_binary(&key->build_id);

	/* The vdso has no inode, and 32-bit processes have one of their own. */
	uint64_t inode = binary->kind == BINARY_VDSO ? key->start > UINT32_MAX : key->inode;

	return store_key_unidentified(binary_get_options(binary)->recording_id, key->path, inode,
				      key->inode_generation);
}

static struct sonde_error *locate_unidentified(struct binary *binary)
{
	const struct binary_options *options = binary_get_options(binary);
	const struct binary_key *key = &binary->key;
	struct store_key saved = locate_store_key(binary);
	struct wanted_binary wanted = { key->path, .saved = &saved };
	CLEANUP(found_file_close) struct found_file found = { 0 };
	struct stat status;

	TRY(debug_file_find_binary(binary_file_search(binary), &wanted, &found));
	if (fstat(found.fd, &status) != 0)
		return error_os(errno, "cannot read %s", found.path);

	const char *objection = NULL;

	if (!options->symfs && found.is_from_apk)
		objection = check_apk_by_hints(binary);
	else if (!options->symfs && is_at_path(&status, key->path))
		objection = check_by_hints(binary, found.fd, &status);
	if (objection)
		return error_new(SONDE_ERROR_NOT_FOUND,
				 "no names for %s, which has no build ID in the recording: %s",
				 key->path, objection);
	return adopt_file(binary, &found);
}

/*
 * Unless asked for --buildid-mmap, perf reads the IDs at the end, from what is then at each path.
 */
static bool has_successors_id(const struct binary *binary)
{
	const struct binary_options *options = binary_get_options(binary);
	const struct elf_file *code = binary->code;

	return binary->key.inode && !options->recording_id && !recorded_elsewhere(options) &&
	       is_at_path(&code->status, binary->key.path) &&
	       !is_same_inode(&binary->key, binary->found.fd, &code->status) &&
	       came_during_recording(binary, &code->status);
}

static struct sonde_error *locate_identified(struct binary *binary)
{
	TRY(locate_build(binary, binary->key.path, false));
	if (!has_successors_id(binary))
		return NULL;
	elf_file_close(TAKE(binary->code));
	found_file_close(&binary->found);
	return error_new(SONDE_ERROR_NOT_FOUND,
			 "no names for %s: it was replaced during the recording", binary->key.path);
}

struct sonde_error *locate_file(struct binary *binary)
{
	const struct binary_options *options = binary_get_options(binary);

	TRY(binary->key.build_id.size ? locate_identified(binary) : locate_unidentified(binary));
	/* perf's clock drifts from ours, so a file that was built just before can look the same. */
	if (binary->key.inode && !options->recording_id && !recorded_elsewhere(options) &&
	    locate_is_original(binary) && was_overwritten(binary, &binary->code->status))
		notes_warn(
			options->notes,
			"%s seems to have been overwritten after it was loaded, so its earlier samples may have the last version's names\n"
			"'sonde record' keeps each version",
			binary->key.path);
	return NULL;
}

/* As a file, so that its debug info can be looked for like any other's. */
static struct sonde_error *copy_own_vdso(struct found_file *copy)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return error_new(SONDE_ERROR_NOT_FOUND, "this process has no vdso");

	size_t size_bytes = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	CLEANUP(closep) int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (fd < 0)
		return error_os(errno, "cannot copy the vdso");
	TRY(fd_write_fully(fd, header, size_bytes, "the vdso"));
	copy->path = strdup("[vdso]");
	if (!copy->path)
		return error_no_memory();
	copy->fd = take_fd(&fd);
	return NULL;
}

static bool is_recorded_vdso(const struct binary *binary, const struct elf_file *own)
{
	if (binary->key.build_id.size)
		return build_id_equal(&binary->key.build_id, &own->build_id);
	return recorded_on_this_machine(binary_get_options(binary)) &&
	       own->is_64_bit == (binary->key.start > UINT32_MAX);
}

struct sonde_error *locate_vdso(struct binary *binary)
{
	CLEANUP(found_file_close) struct found_file copy = { 0 };
	CLEANUP(elf_file_closep) struct elf_file *own = NULL;

	if (!error_discard(copy_own_vdso(&copy) ?: elf_file_from_fd(copy.fd, copy.path, &own)) &&
	    is_recorded_vdso(binary, own))
		return adopt_file(binary, &copy);
	return binary->key.build_id.size ? locate_build(binary, binary->key.path, false)
					 : locate_unidentified(binary);
}
