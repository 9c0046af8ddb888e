#include "agent/control.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "agent/family.h"
#include "agent/run_folder.h"
#include "base/file.h"
#include "base/parallel.h"
#include "os/local_socket.h"

enum {
	NAME_BYTES = 32,
	ANSWER_PATIENCE_MS = 10000
};

/* A run and its caller are each root, or the user whose private folder the run is in. */
static bool is_trusted(int folder_fd, int fd)
{
	uid_t peer = local_socket_peer(fd);
	struct stat home;

	return peer == 0 || peer == geteuid() ||
	       (fstatat(folder_fd, "../..", &home, 0) == 0 && peer == home.st_uid);
}

/* False once the caller has gone. */
static bool answer(const struct control *control, int fd)
{
	CLEANUP(steering_free) struct steering steering = { 0 };
	CLEANUP(buffer_free) struct buffer message = { 0 };
	CLEANUP(wire_free) struct wire request = { 0 };
	CLEANUP(wire_free) struct wire reply = { 0 };
	enum window_state state = WINDOW_OPEN;

	if (!local_socket_receive(fd, 0, &message))
		return false;
	if (message.bytes.items[0] == STEER_STOP) {
		family_signal(SIGINT);
		return true;
	}
	wire_begin_reading(&request, &message);
	wire_steering(&request, &steering);
	CLEANUP(sonde_error_freep)
	struct sonde_error *error =
		wire_check(&request) ?: window_steer(control->window, &steering, &state);

	wire_put(&reply, state);
	wire_error(&reply, &error);
	return local_socket_send(fd, &reply.bytes);
}

typedef VEC(struct pollfd) pollfd_vec;

static void admit(const struct control *control, pollfd_vec *polls)
{
	CLEANUP(closep) int fd = local_socket_accept(control->listener_fd);

	if (fd >= 0 && is_trusted(control->folder_fd, fd) &&
	    !error_discard(vec_push(polls, (struct pollfd){ fd, POLLIN })))
		take_fd(&fd);
}

static void *serve_callers(void *context)
{
	const struct control *control = context;
	CLEANUP(vec_free) pollfd_vec polls = { 0 };

	if (error_discard(vec_push(&polls, (struct pollfd){ control->listener_fd, POLLIN })))
		return NULL;
	while (TEMP_FAILURE_RETRY(poll(polls.items, polls.count, -1)) > 0) {
		for (size_t i = polls.count - 1; i > 0; i--) {
			if (!polls.items[i].revents || answer(control, polls.items[i].fd))
				continue;
			close(polls.items[i].fd);
			polls.items[i] = polls.items[--polls.count];
		}
		if (polls.items[0].revents)
			admit(control, &polls);
	}
	return NULL;
}

struct sonde_error *control_serve(struct control *control)
{
	CLEANUP(closep) int fd = -1;
	char name[NAME_BYTES];
	pthread_t thread;
	uint64_t number;

	/* No other user can take a name first that nobody can guess. */
	if (getrandom(&number, sizeof(number), 0) < 0)
		return error_os(errno, "cannot name the run's socket");
	snprintf(name, sizeof(name), "sonde-run-%016" PRIx64, number);
	control->listener_fd = local_socket_listen(name);
	if (control->listener_fd < 0)
		return error_os(errno, "cannot make the run's socket");
	TRY(run_folder_write(control->folder_fd, RUN_SOCKET_NAME, &fd));
	TRY(fd_write_fully(fd, name, strlen(name), "the name of the run's socket"));
	return thread_start_deaf(&thread, serve_callers, control);
}

int control_connect(int folder_fd)
{
	CLEANUP(closep) int name_fd = -1;
	char name[NAME_BYTES] = { 0 };

	if (error_discard(run_folder_read(folder_fd, RUN_SOCKET_NAME, &name_fd)))
		return openat(folder_fd, RUN_FIFO, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	if (read(name_fd, name, sizeof(name) - 1) <= 0)
		return -1;

	CLEANUP(closep) int fd = local_socket_connect(name);

	return fd >= 0 && is_trusted(folder_fd, fd) ? take_fd(&fd) : -1;
}

bool control_interrupt(int fd)
{
	return write(fd, &(char){ STEER_STOP }, 1) == 1;
}

void control_send(int fd, const struct steering *steering)
{
	CLEANUP(wire_free) struct wire request = { 0 };

	wire_steering(&request, &(struct steering){ steering->action, .phase = steering->phase });
	local_socket_send(fd, &request.bytes);
}

struct sonde_error *control_receive(int fd, enum window_state *state)
{
	CLEANUP(buffer_free) struct buffer message = { 0 };
	CLEANUP(wire_free) struct wire reply = { 0 };
	struct sonde_error *error = NULL;

	if (fd < 0)
		return error_new(SONDE_ERROR_OTHER, "it has ended");
	if (local_socket_peer(fd) == (uid_t)-1)
		return error_new(SONDE_ERROR_UNSUPPORTED, "it was started by an older sonde");
	if (!local_socket_receive(fd, ANSWER_PATIENCE_MS, &message))
		return error_new(SONDE_ERROR_OTHER, "it has ended, or does not answer");
	wire_begin_reading(&reply, &message);
	*state = wire_get(&reply);
	wire_error(&reply, &error);
	return error_first(error, wire_check(&reply));
}
