#include "share/leader.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "share/registry.h"

#define NOTICE_NS (10 * NS_PER_SECOND)

DEFINE_MAP(client_map, uint64_t, struct share_holdings, hash_u64, equal_u64)

struct share_leader {
	struct notes *notes;
	struct share_listener listener;
	struct share_board *board;
	int board_fd, epoll_fd, stop_fd;

	pthread_t thread;
	bool has_thread;
	sem_t started;
	/* The kernel reads these when the thread has ended. */
	struct robust_list_head robust_head;
	struct robust_list robust_entry;

	/* The thread's own, once it runs. */
	struct share_program *program;
	struct share_registry *registry;
	/* By descriptor. One in this process is entered at its first request. */
	struct client_map clients;
	/* The descriptors of those that have asked for notice. */
	struct index_map noticed;
};

static struct sonde_error *poll_for(struct share_leader *leader, int fd, uint32_t flags)
{
	struct epoll_event event = { EPOLLIN | flags, { .fd = fd } };

	if (epoll_ctl(leader->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
		return error_os(errno, "cannot wait for clients");
	return NULL;
}

static void accept_clients(struct share_leader *leader)
{
	for (;;) {
		int fd = accept4(leader->listener.fd, NULL, NULL, SOCK_CLOEXEC);

		if (fd < 0) {
			if (errno != EAGAIN)
				notes_demote(leader->notes,
					     error_os(errno, "cannot take a client"));
			return;
		}
		if (notes_demote(leader->notes, client_map_set(&leader->clients, fd,
							       (struct share_holdings){ 0 })) ||
		    notes_demote(leader->notes, poll_for(leader, fd, 0))) {
			client_map_remove(&leader->clients, fd);
			close(fd);
		}
	}
}

static void drop_client(struct share_leader *leader, int fd)
{
	struct share_holdings *holdings = client_map_find(&leader->clients, fd);

	if (holdings)
		share_registry_release_all(leader->registry, holdings);
	client_map_remove(&leader->clients, fd);
	index_map_remove(&leader->noticed, fd);
	/* A child that this process has forked could keep the socket, and so the entry, alive. */
	epoll_ctl(leader->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
	close(fd);
}

static void put_message(struct share_reply *reply, struct sonde_error *error)
{
	if (error)
		snprintf(reply->message, sizeof(reply->message), "%s", sonde_error_message(error));
	sonde_error_free(error);
}

static struct sonde_error *carry_out(struct share_leader *leader, int fd,
				     const struct share_request *request, struct share_reply *reply)
{
	struct client_map_entry *client;

	TRY(client_map_insert(&leader->clients, fd, &client, NULL));
	if (request->kind == SHARE_HELLO)
		return NULL;
	if (request->kind == SHARE_ASK_FOR_NOTICE)
		return index_map_set(&leader->noticed, fd, 0);
	if (request->kind == SHARE_STATUS) {
		reply->status.pid = getpid();
		reply->status.clients = leader->clients.count - 1;
		share_registry_count(leader->registry, &reply->status);
		return NULL;
	}
	if (request->kind == SHARE_WATCH_THREAD && request->reads_registers)
		put_message(reply, share_program_guard_registers(leader->program));
	return share_registry_apply(leader->registry, &client->value, request, reply);
}

/* Never waits: a client that does not read its replies only loses them. */
static void send_reply(const struct share_leader *leader, int fd, struct share_reply *reply,
		       bool with_descriptors)
{
	union share_control control = { 0 };
	struct iovec data = { reply, sizeof(*reply) };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };

	if (with_descriptors) {
		int fds[SHARE_FD_COUNT];

		for (int i = 0; i < SHARE_FD_COUNT; i++)
			fds[i] = i == SHARE_FD_BOARD ? leader->board_fd
						     : share_program_fd(leader->program, i);
		control.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(fds)),
						   .cmsg_level = SOL_SOCKET,
						   .cmsg_type = SCM_RIGHTS };
		memcpy(control.bytes + CMSG_LEN(0), fds, sizeof(fds));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void serve_client(struct share_leader *leader, int fd)
{
	struct share_request request;
	ssize_t size = recv(fd, &request, sizeof(request), MSG_DONTWAIT | MSG_TRUNC);

	if (size < 0 && errno == EAGAIN)
		return;
	if (size != sizeof(request)) {
		drop_client(leader, fd);
		return;
	}

	struct share_reply reply = { .id = request.id };
	struct sonde_error *error = carry_out(leader, fd, &request, &reply);

	if (error) {
		reply.error_code = sonde_error_code(error);
		put_message(&reply, error);
	}
	if (request.kind != SHARE_UNWATCH)
		send_reply(leader, fd, &reply, request.kind == SHARE_HELLO);
}

/*
 * Has the kernel mark the board when this thread ends, which is before the events are closed. A
 * robust mutex would do the same, but readers could not look inside it. This thread uses none.
 */
static void start_heartbeat(struct share_leader *leader)
{
	leader->robust_entry.next = &leader->robust_head.list;
	leader->robust_head = (struct robust_list_head){
		.list.next = &leader->robust_entry,
		.futex_offset =
			(intptr_t)&leader->board->heartbeat - (intptr_t)&leader->robust_entry,
	};
	if (syscall(SYS_set_robust_list, &leader->robust_head, sizeof(leader->robust_head)) == 0)
		leader->board->heartbeat = gettid();
}

/* Returns false once the leader has been told to stop. */
static bool serve_one(struct share_leader *leader, int timeout_ms)
{
	struct epoll_event event;

	if (epoll_wait(leader->epoll_fd, &event, 1, timeout_ms) < 1)
		return true;
	if (event.data.fd == leader->stop_fd)
		return false;
	if (event.data.fd == leader->listener.fd)
		accept_clients(leader);
	else if (event.data.fd == share_program_calls_fd(leader->program))
		notes_demote(leader->notes, share_program_answer(leader->program));
	else
		serve_client(leader, event.data.fd);
	return true;
}

static void give_notice(struct share_leader *leader)
{
	uint64_t now_ns = clock_monotonic_ns(), deadline_ns = now_ns + NOTICE_NS;

	epoll_ctl(leader->epoll_fd, EPOLL_CTL_DEL, leader->stop_fd, NULL);
	/* First, so that nobody who leaves comes back, and a successor can have the name. */
	share_listener_close(&leader->listener);
	map_for_each (client, &leader->noticed)
		shutdown(client->key, SHUT_WR);
	for (; leader->noticed.count && now_ns < deadline_ns; now_ns = clock_monotonic_ns())
		serve_one(leader, (deadline_ns - now_ns) / NS_PER_MS + 1);
}

static void *serve(void *context)
{
	struct share_leader *leader = context;

	start_heartbeat(leader);
	sem_post(&leader->started);
	while (serve_one(leader, -1))
		continue;
	give_notice(leader);
	/* So that readers lose nothing that happened up to here. */
	notes_demote(leader->notes, share_program_flush(leader->program));
	return NULL;
}

static struct sonde_error *start_thread(struct share_leader *leader)
{
	sigset_t all, before;

	/* Signals are for the program that this runs in. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int errnum = pthread_create(&leader->thread, NULL, serve, leader);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (errnum)
		return error_os(errnum, "cannot start the leader's thread");
	leader->has_thread = true;
	while (sem_wait(&leader->started) < 0)
		continue;
	if (!share_board_is_alive(leader->board))
		return error_new(SONDE_ERROR_UNSUPPORTED, "this system has no robust futexes");
	return NULL;
}

static struct sonde_error *make_board(struct share_leader *leader)
{
	int fd = leader->board_fd = memfd_create("sonde-share", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	void *board = MAP_FAILED;

	if (fd >= 0 && ftruncate(fd, sizeof(*leader->board)) == 0 && fchmod(fd, 0400) == 0)
		board = mmap(NULL, sizeof(*leader->board), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			     0);
	if (board == MAP_FAILED)
		return error_os(errno, "cannot make shared memory");
	leader->board = board;
	leader->board->version = SHARE_PROTOCOL_VERSION;
	if (fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) < 0)
		return error_os(errno, "cannot protect shared memory");
	return NULL;
}

struct sonde_error *share_leader_start(const struct share_leader_options *options,
				       struct share_leader **leader)
{
	if (options->name)
		TRY(share_address(options->name, &(struct sockaddr_un){ 0 }));
	TRY(share_program_check(options->events, options->machine));

	CLEANUP(share_leader_stopp) struct share_leader *made = malloc(sizeof(*made));
	if (!made)
		return error_no_memory();
	*made = (struct share_leader){ .notes = options->notes,
				       .listener = SHARE_LISTENER_INIT,
				       .board_fd = -1,
				       .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
				       .stop_fd = eventfd(0, EFD_CLOEXEC) };
	sem_init(&made->started, false, 0);
	TRY(poll_for(made, made->stop_fd, 0));
	if (options->name)
		TRY(share_listener_claim(&made->listener, options->name));
	TRY(make_board(made));
	TRY(share_program_start(options->events, options->machine, options->when_unsupported,
				options->notes, made->board, &made->program));
	TRY(share_registry_new(made->program, &made->registry));
	TRY(poll_for(made, share_program_calls_fd(made->program), 0));
	if (options->name) {
		TRY(share_listener_publish(&made->listener, options->group));
		/* By edge, so that having no descriptor left does not make the thread spin. */
		TRY(poll_for(made, made->listener.fd, EPOLLET));
	}
	TRY(start_thread(made));
	*leader = TAKE(made);
	return NULL;
}

void share_leader_stop(struct share_leader *leader)
{
	if (leader->has_thread) {
		eventfd_write(leader->stop_fd, 1);
		pthread_join(leader->thread, NULL);
	}
	share_listener_close(&leader->listener);
	map_for_each (client, &leader->clients) {
		close(client->key);
		index_map_free(&client->value.counts);
	}
	client_map_free(&leader->clients);
	index_map_free(&leader->noticed);
	if (leader->registry)
		share_registry_free(leader->registry);
	if (leader->program)
		share_program_free(leader->program);
	if (leader->board)
		munmap(leader->board, sizeof(*leader->board));
	closep(&leader->board_fd);
	closep(&leader->epoll_fd);
	closep(&leader->stop_fd);
	sem_destroy(&leader->started);
	free(leader);
}

struct sonde_error *share_leader_connect(struct share_leader *leader, struct share_client **client)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) < 0)
		return error_os(errno, "cannot connect to the leader");

	CLEANUP(closep) int ours = fds[0];
	CLEANUP(closep) int theirs = fds[1];

	TRY(poll_for(leader, theirs, 0));
	take_fd(&theirs);
	return share_client_adopt(take_fd(&ours), client);
}
