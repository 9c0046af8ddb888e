#include "share/client.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>

/* A leader that has been stopped must not hang its readers. */
#define PATIENCE_SECONDS 5

struct descriptors {
	int fds[SHARE_FD_COUNT];
};

static void descriptors_close(struct descriptors *descriptors)
{
	for (int i = 0; i < SHARE_FD_COUNT; i++)
		closep(&descriptors->fds[i]);
}

static size_t accounts_size(const struct share_board *board)
{
	return (SHARE_CPU_ACCOUNTS + board->cpu_count) * share_account_size(board->event_count);
}

static size_t seats_size(const struct share_board *board)
{
	return SHARE_THREAD_LIMIT * share_seat_size(board->event_count);
}

void share_client_free(struct share_client *client)
{
	if (client->seats)
		munmap((void *)client->seats, seats_size(client->board));
	if (client->accounts)
		munmap((void *)client->accounts, accounts_size(client->board));
	if (client->board)
		munmap((void *)client->board, sizeof(*client->board));
	closep(&client->socket_fd);
	closep(&client->flush_fd);
	free(client);
}

static struct sonde_error *connection_failure(int errnum)
{
	if (errnum == EAGAIN)
		return error_new(SONDE_ERROR_OTHER, "the leader has not answered in %d seconds",
				 PATIENCE_SECONDS);
	if (errnum == EPIPE || errnum == ECONNRESET)
		return error_new(SONDE_ERROR_NOT_FOUND, "the leader has ended");
	return error_os(errnum, "cannot talk to the leader");
}

static struct sonde_error *send_request(struct share_client *client, struct share_request request)
{
	request.id = ++client->last_request_id;
	if (TEMP_FAILURE_RETRY(send(client->socket_fd, &request, sizeof(request), MSG_NOSIGNAL)) <
	    0)
		return connection_failure(errno);
	return NULL;
}

static struct sonde_error *version_mismatch(void)
{
	return error_new(SONDE_ERROR_FORMAT, "the leader is of another version of sonde");
}

/* @descriptors may be null. */
static struct sonde_error *receive_reply(struct share_client *client, struct share_reply *reply,
					 struct descriptors *descriptors)
{
	union share_control control = { 0 };
	struct iovec data = { reply, sizeof(*reply) };
	struct msghdr message = { .msg_iov = &data,
				  .msg_iovlen = 1,
				  .msg_control = descriptors ? &control : NULL,
				  .msg_controllen = descriptors ? sizeof(control) : 0 };

	do {
		ssize_t size =
			TEMP_FAILURE_RETRY(recvmsg(client->socket_fd, &message, MSG_CMSG_CLOEXEC));

		if (size <= 0)
			return connection_failure(size ? errno : ECONNRESET);
		if (descriptors && control.header.cmsg_len > CMSG_LEN(0))
			memcpy(descriptors->fds, control.bytes + CMSG_LEN(0),
			       MIN(control.header.cmsg_len - CMSG_LEN(0),
				   sizeof(descriptors->fds)));
		if (size != sizeof(*reply))
			return version_mismatch();
	} while (reply->id != client->last_request_id);

	reply->message[sizeof(reply->message) - 1] = '\0';
	return reply->error_code ? error_new(reply->error_code, "%s", reply->message) : NULL;
}

struct sonde_error *share_client_ask(struct share_client *client, struct share_request request,
				     struct share_reply *reply)
{
	TRY(send_request(client, request));
	return receive_reply(client, reply, NULL);
}

void share_client_unwatch(struct share_client *client, uint64_t handle)
{
	error_discard(send_request(
		client, (struct share_request){ .kind = SHARE_UNWATCH, .handle = handle }));
}

void share_client_ask_for_notice(struct share_client *client)
{
	error_discard(share_client_ask(client,
				       (struct share_request){ .kind = SHARE_ASK_FOR_NOTICE },
				       &(struct share_reply){ 0 }));
}

bool share_client_must_leave(const struct share_client *client)
{
	return !share_client_is_alive(client) ||
	       poll(&(struct pollfd){ client->socket_fd, POLLRDHUP }, 1, 0) > 0;
}

static const void *map_for_reading(int fd, size_t size_bytes)
{
	void *memory = mmap(NULL, size_bytes, PROT_READ, MAP_SHARED, fd, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static struct sonde_error *greet(struct share_client *client)
{
	CLEANUP(descriptors_close) struct descriptors received;
	struct share_reply reply;

	memset(&received, -1, sizeof(received));
	TRY(send_request(client, (struct share_request){ .kind = SHARE_HELLO }));
	TRY(receive_reply(client, &reply, &received));
	if (received.fds[SHARE_FD_COUNT - 1] < 0)
		return error_os(EMFILE, "cannot receive the leader's descriptors");
	client->flush_fd = take_fd(&received.fds[SHARE_FD_FLUSH]);

	const struct share_board *board = client->board =
		map_for_reading(received.fds[SHARE_FD_BOARD], sizeof(*board));
	if (board && board->version != SHARE_PROTOCOL_VERSION)
		return version_mismatch();
	if (board) {
		client->accounts =
			map_for_reading(received.fds[SHARE_FD_ACCOUNTS], accounts_size(board));
		client->seats = map_for_reading(received.fds[SHARE_FD_SEATS], seats_size(board));
	}
	if (!client->accounts || !client->seats)
		return error_os(errno, "cannot map the shared counters");
	return NULL;
}

static void limit_waiting(int socket_fd)
{
	struct timeval patience = { PATIENCE_SECONDS };

	setsockopt(socket_fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(socket_fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
}

struct sonde_error *share_client_adopt(int socket_fd, struct share_client **client)
{
	CLEANUP(share_client_freep) struct share_client *made = malloc(sizeof(*made));

	if (!made) {
		close(socket_fd);
		return error_no_memory();
	}
	*made = (struct share_client){ .socket_fd = socket_fd, .flush_fd = -1 };
	limit_waiting(socket_fd);
	TRY(greet(made));
	*client = TAKE(made);
	return NULL;
}

static struct sonde_error *explain_no_connection(int errnum, const char *name, const char *path)
{
	if (errnum == ENOENT || errnum == ECONNREFUSED)
		return name ? error_new(SONDE_ERROR_NOT_FOUND, "no leader called '%s' is running",
					name)
			    : error_new(SONDE_ERROR_NOT_FOUND,
					"no 'sonde share' leader is running");

	struct sonde_error *error = error_os(errnum, "cannot reach the leader at %s", path);
	if (errnum != EACCES)
		return error;
	return error_advise(error, "start it with --group and one of this user's groups");
}

struct sonde_error *share_client_connect(const char *name, struct share_client **client)
{
	struct sockaddr_un address;

	TRY(share_address(name ? name : SHARE_DEFAULT_NAME, &address));

	CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return error_os(errno, "cannot make a socket");
	limit_waiting(fd);
	if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof(address))) < 0)
		return explain_no_connection(errno, name, address.sun_path);
	return share_client_adopt(take_fd(&fd), client);
}

struct sonde_error *share_client_find(const struct share_client *client, const struct event *event,
				      uint32_t *column)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };
	struct share_event wanted = share_event_describe(event);

	for (*column = 0; *column < client->board->event_count; ++*column)
		if (!memcmp(&client->board->events[*column], &wanted,
			    offsetof(struct share_event, has_register)))
			return NULL;
	share_board_list(client->board, &names);
	return error_new(SONDE_ERROR_UNSUPPORTED, "the leader shares %s, but not %s",
			 buffer_string(&names), event->name);
}

struct sonde_error *share_client_flush(const struct share_client *client)
{
	/* A dead leader's program no longer knows what is running. */
	if (!share_client_is_alive(client))
		return NULL;
	return share_flush_all(client->flush_fd, client->board->cpu_count);
}
