#include "share/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

/* How long a leader that has just been killed may take to let go of its name. */
#define PATIENCE_NS NS_PER_SECOND
#define RETRY_US 10000

static struct sonde_error *prepare_directory(const char *directory)
{
	struct stat status;

	if (stat(directory, &status) < 0) {
		TRY(directory_create(directory, 0755));
		/* Whatever the umask, the group has to get through. */
		if (chmod(directory, 0755) < 0 || stat(directory, &status) < 0)
			return error_os(errno, "cannot create %s", directory);
	}
	if (status.st_mode & S_IWOTH)
		return error_new(SONDE_ERROR_PERMISSION,
				 "anyone can write to %s, and so could pose as the leader",
				 directory);
	return NULL;
}

static struct sonde_error *open_lock(const char *name, int *fd)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };

	TRY(prepare_directory(share_directory()));
	buffer_printf(&path, "%s/%s.lock", share_directory(), name);
	TRY(buffer_check(&path));
	*fd = open(buffer_string(&path), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	return *fd < 0 ? error_os(errno, "cannot open %s", buffer_string(&path)) : NULL;
}

struct sonde_error *share_listener_claim(struct share_listener *listener, const char *name)
{
	uint64_t deadline_ns = clock_monotonic_ns() + PATIENCE_NS;
	CLEANUP(closep) int lock_fd = -1;

	TRY(share_address(name, &listener->address));

	struct sonde_error *error = open_lock(name, &lock_fd);
	if (error)
		return error_advise(error, "SONDE_SHARE_DIR chooses another folder");
	while (flock(lock_fd, LOCK_EX | LOCK_NB) < 0) {
		if (errno != EWOULDBLOCK)
			return error_os(errno, "cannot lock the name '%s'", name);
		if (clock_monotonic_ns() > deadline_ns)
			return error_new(SONDE_ERROR_OTHER,
					 "a leader called '%s' is running already\n"
					 "stop it, or choose another name with --name",
					 name);
		usleep(RETRY_US);
	}
	listener->lock_fd = take_fd(&lock_fd);
	unlink(listener->address.sun_path);
	return NULL;
}

struct sonde_error *share_listener_publish(struct share_listener *listener, gid_t group)
{
	const char *path = listener->address.sun_path;

	listener->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	/* The file takes the socket's mode, so at no moment is it open to all. */
	if (listener->fd < 0 || fchmod(listener->fd, 0600) < 0 ||
	    bind(listener->fd, (struct sockaddr *)&listener->address, sizeof(listener->address)) <
		    0 ||
	    listen(listener->fd, SOMAXCONN) < 0)
		return error_os(errno, "cannot listen at %s", path);
	if (group != SHARE_NO_GROUP && (chown(path, -1, group) < 0 || chmod(path, 0660) < 0))
		return error_os(errno, "cannot give %s to group %u", path, group);
	return NULL;
}

void share_listener_close(struct share_listener *listener)
{
	if (listener->fd >= 0)
		unlink(listener->address.sun_path);
	closep(&listener->fd);
	closep(&listener->lock_fd);
}
