#include "remote/control_master.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>

#include "base/hash.h"
#include "os/local_socket.h"
#include "remote/detach.h"

enum {
	NAME_BYTES = 64,
	REQUEST_PATIENCE_MS = 1000,
	/* How often it looks for runs that have ended by themselves. */
	REVIEW_MS = 10000,
};

/* All that decides which device and which runs @target means goes into the name. */
static const char *name_socket(const struct target_address *target, const char *app,
			       char name[NAME_BYTES])
{
	static const char *const settings[] = {
		"PATH",
		"HOME",
		"SONDE_SSH",
		"SONDE_REMOTE_DIR",
		"ANDROID_SERIAL",
		"ANDROID_ADB_SERVER_ADDRESS",
		"ADB_SERVER_SOCKET",
		"ANDROID_ADB_SERVER_PORT",
	};
	uint64_t hash = hash_bytes(target->url, strlen(target->url));
	char folder[PATH_MAX];

	if (app)
		hash = hash_combine(hash, hash_bytes(app, strlen(app)));
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		const char *value = getenv(settings[i]) ?: "";

		hash = hash_combine(hash, hash_bytes(value, strlen(value)));
	}
	/* A command of the user's may have relative paths. */
	if ((target->kind == TARGET_COMMAND || getenv("SONDE_SSH")) &&
	    getcwd(folder, sizeof(folder)))
		hash = hash_combine(hash, hash_bytes(folder, strlen(folder)));
	snprintf(name, NAME_BYTES, "sonde-master-" PROTOCOL_VERSION "-%u-%016" PRIx64, geteuid(),
		 hash);
	return name;
}

int control_master_listen(const struct target_address *target, const char *app)
{
	char name[NAME_BYTES];

	return target->kind == TARGET_SOCKET ? -1
					     : local_socket_listen(name_socket(target, app, name));
}

static bool is_needed(struct connection *connection)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	CLEANUP(vec_free) detached_state_vec runs = { 0 };

	if (error_discard(detach_list(connection, &arena, &runs)))
		return false;
	vec_for_each (run, &runs)
		if (run->phase == DETACHED_RUNNING)
			return true;
	return false;
}

static bool may_end_master(enum steering_action action)
{
	return action == STEER_STOP || action == STEER_ASK;
}

/* Says whether to go on. With the connection lost it gives no answer, and the caller logs in. */
static bool answer(int fd, struct connection *connection)
{
	CLEANUP(steering_free) struct steering steering = { 0 };
	CLEANUP(sonde_error_freep) struct sonde_error *error = NULL;
	CLEANUP(buffer_free) struct buffer message = { 0 };
	CLEANUP(wire_free) struct wire request = { 0 };
	CLEANUP(wire_free) struct wire reply = { 0 };

	if (local_socket_peer(fd) != geteuid() ||
	    !local_socket_receive(fd, REQUEST_PATIENCE_MS, &message))
		return true;
	wire_begin_reading(&request, &message);
	wire_steering(&request, &steering);
	error = wire_check(&request);
	if (!error && steering.action != STEER_ASK)
		error = detach_steer(connection, &steering);
	if (error_discard(connection_check(connection)))
		return false;
	wire_error(&reply, &error);
	local_socket_send(fd, &reply.bytes);
	return !may_end_master(steering.action) || is_needed(connection);
}

void control_master_serve(int listener_fd, struct connection *connection)
{
	for (bool goes_on = true; goes_on;) {
		if (poll(&(struct pollfd){ listener_fd, POLLIN }, 1, REVIEW_MS) <= 0) {
			goes_on = is_needed(connection);
			continue;
		}

		int fd = local_socket_accept(listener_fd);

		goes_on = fd >= 0 && answer(fd, connection);
		/* The last caller's stays open, and so it waits until this process has logged out.
		 */
		if (goes_on)
			close(fd);
	}
	close(listener_fd);
}

struct sonde_error *control_master_steer(const struct target_address *target, const char *app,
					 const struct steering *steering, bool *was_served)
{
	CLEANUP(buffer_free) struct buffer message = { 0 };
	CLEANUP(wire_free) struct wire wire = { 0 };
	struct sonde_error *error = NULL;
	char name[NAME_BYTES];
	CLEANUP(closep) int fd = local_socket_connect(name_socket(target, app, name));

	wire_steering(&wire, (struct steering *)steering);
	*was_served = fd >= 0 && local_socket_peer(fd) == geteuid() &&
		      local_socket_send(fd, &wire.bytes) && local_socket_receive(fd, -1, &message);
	if (!*was_served)
		return NULL;
	wire_begin_reading(&wire, &message);
	wire_error(&wire, &error);
	if (may_end_master(steering->action))
		local_socket_receive(fd, -1, &message);
	return error_first(error, wire_check(&wire));
}

void control_master_dismiss(const struct target_address *target, const char *app)
{
	error_discard(control_master_steer(target, app, &(struct steering){ STEER_ASK },
					   &(bool){ false }));
}
