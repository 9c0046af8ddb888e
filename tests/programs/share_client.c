/*
 * usage: share_client write | share_client seats COUNT COMMAND
 * Checks a leader's guards through the library's own client. "write" prints how each way of
 * changing the shared memory ends. "seats" holds COUNT seats while COMMAND runs, since the device
 * has no room for that many threads.
 */
#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "share/client.h"

/* Above any real thread's. */
#define FIRST_SPARE_TID (1 << 23)

static void check(struct sonde_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "%s\n", sonde_error_message(error));
	exit(1);
}

static void report(const char *what, bool failed)
{
	printf("%s: %s\n", what,
	       !failed                             ? "allowed"
	       : errno == EPERM || errno == EACCES ? "refused"
						   : strerror(errno));
}

/* The client keeps only the mappings, so this asks for the descriptors again. */
static void get_descriptors(const struct share_client *client, int *fds)
{
	struct share_request request = { .kind = SHARE_HELLO };
	struct share_reply reply;
	union share_control control;
	struct iovec data = { &reply, sizeof(reply) };
	struct msghdr message = { .msg_iov = &data,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	if (send(client->socket_fd, &request, sizeof(request), 0) < 0 ||
	    recvmsg(client->socket_fd, &message, 0) < 0)
		exit(1);
	memcpy(fds, control.bytes + CMSG_LEN(0), SHARE_FD_COUNT * sizeof(*fds));
}

static void try_to_write(const struct share_client *client)
{
	const void *mappings[] = { client->board, client->accounts, client->seats };
	static const char zeroes[4096];
	int fds[SHARE_FD_COUNT];

	get_descriptors(client, fds);
	for (int i = SHARE_FD_BOARD; i <= SHARE_FD_SEATS; i++) {
		union bpf_attr update;

		memset(&update, 0, sizeof(update));
		update.map_fd = fds[i];
		update.key = update.value = (uintptr_t)zeroes;
		report("mprotect", mprotect((void *)mappings[i], 1, PROT_WRITE) < 0);
		report("mmap", mmap(NULL, 1, PROT_WRITE, MAP_SHARED, fds[i], 0) == MAP_FAILED);
		if (i == SHARE_FD_BOARD)
			report("write", write(fds[i], zeroes, 1) < 0);
		else
			report("update",
			       syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update)) < 0);
	}
}

static void take_seats(struct share_client *client, long count)
{
	struct share_request request = { .kind = SHARE_WATCH_THREAD, .target = FIRST_SPARE_TID };
	struct share_reply reply;

	for (; count > 0; count--, request.target++)
		check(share_client_ask(client, request, &reply));
}

int main(int argc, char **argv)
{
	CLEANUP(share_client_freep) struct share_client *client = NULL;

	check(share_client_connect(NULL, &client));
	if (argc != 4) {
		try_to_write(client);
		return 0;
	}
	take_seats(client, strtol(argv[2], NULL, 10));
	return system(argv[3]) != 0;
}
