/*
 * Prints "ready". One thread then waits on a socket that has a timeout, and exits with 3 if that is
 * interrupted. The other calls request() and prints "done" for each byte of input.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static int ends[2];

__attribute__((noinline)) static void request(void)
{
	puts("done");
}

static void *answer(void *unused)
{
	puts("ready");
	while (getchar() != EOF)
		request();
	close(ends[1]);
	return unused;
}

int main(void)
{
	const struct timeval timeout = { .tv_sec = 600 };
	pthread_t thread;
	char byte;

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	setbuf(stdout, NULL);
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0 ||
	    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    pthread_create(&thread, NULL, answer, NULL) != 0)
		return EXIT_FAILURE;
	return recv(ends[0], &byte, 1, 0) == 0 ? EXIT_SUCCESS : 3;
}
