#include "os/local_socket.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

typedef int socket_call(int fd, __CONST_SOCKADDR_ARG address, socklen_t size_bytes);

static int open_named(const char *name, socket_call *call)
{
	CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { AF_UNIX };

	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s", name);
	if (fd < 0 ||
	    call(fd, (struct sockaddr *)&address,
		 offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1)) < 0)
		return -1;
	return take_fd(&fd);
}

int local_socket_listen(const char *name)
{
	CLEANUP(closep) int fd = open_named(name, bind);

	return fd < 0 || listen(fd, SOMAXCONN) < 0 ? -1 : take_fd(&fd);
}

int local_socket_connect(const char *name)
{
	return open_named(name, connect);
}

int local_socket_accept(int listener_fd)
{
	return accept4(listener_fd, NULL, NULL, SOCK_CLOEXEC);
}

uid_t local_socket_peer(int fd)
{
	struct ucred peer;
	socklen_t size_bytes = sizeof(peer);

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size_bytes) < 0 ? (uid_t)-1
									       : peer.uid;
}

bool local_socket_send(int fd, const struct buffer *message)
{
	return !message->failed && TEMP_FAILURE_RETRY(send(fd, message->bytes.items,
							   message->bytes.count, MSG_NOSIGNAL)) > 0;
}

bool local_socket_receive(int fd, int timeout_ms, struct buffer *message)
{
	buffer_free(message);
	if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN }, 1, timeout_ms)) <= 0)
		return false;

	ssize_t size_bytes = recv(fd, NULL, 0, MSG_PEEK | MSG_TRUNC);

	return size_bytes > 0 && !error_discard(vec_resize(&message->bytes, size_bytes)) &&
	       recv(fd, message->bytes.items, size_bytes, 0) == size_bytes;
}
