#include "agent/run_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"

struct sonde_error *run_folder_write(int folder_fd, const char *name, int *fd)
{
	*fd = openat(folder_fd, name, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, DEFFILEMODE);
	if (*fd < 0)
		return error_os(errno, "cannot write the run's %s file", name);
	fchmod(*fd, DEFFILEMODE);
	return NULL;
}

struct sonde_error *run_folder_read(int folder_fd, const char *name, int *fd)
{
	*fd = openat(folder_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	return *fd < 0 ? error_os(errno, "cannot read the run's %s file", name) : NULL;
}

struct sonde_error *run_state_save(int folder_fd, const struct run_state *state)
{
	CLEANUP(closep) int fd = -1;

	TRY(run_folder_write(folder_fd, RUN_STATE, &fd));
	return fd_write_fully(fd, state, sizeof(*state), "the run's state");
}

struct sonde_error *run_state_load(int folder_fd, struct run_state *state)
{
	CLEANUP(closep) int fd = -1;
	size_t size_bytes;

	TRY(run_folder_read(folder_fd, RUN_STATE, &fd));
	TRY(fd_read_fully(fd, state, sizeof(*state), &size_bytes, "the run's state"));
	if (size_bytes < sizeof(*state) ||
	    memcmp(state->version, RUN_VERSION, sizeof(RUN_VERSION)) != 0)
		return error_new(SONDE_ERROR_FORMAT,
				 "it is damaged, or was started by another version of sonde");
	state->error_message[sizeof(state->error_message) - 1] = '\0';
	return NULL;
}

uint64_t run_boot_id(void)
{
	CLEANUP(buffer_free) struct buffer id = { 0 };

	error_discard(file_read_attribute(&id, "/proc/sys/kernel/random/boot_id"));
	return strtoull(buffer_string(&id), NULL, 16);
}

const char *run_copy_name(const struct mmap_record *mapping, char name[RUN_COPY_NAME_BYTES])
{
	snprintf(name, RUN_COPY_NAME_BYTES, "copy-%016" PRIx64, files_identity(mapping));
	return name;
}

int run_open_original(const struct mmap_record *mapping)
{
	struct mmap_record ownerless = *mapping;

	ownerless.pid = ownerless.tid = 0;
	return files_open_mapped(&ownerless);
}
