/*
 * usage: known_syscalls COUNT
 * Calls getppid COUNT times from often() and 7 times from seldom(). It fails to open a file 5
 * times, for two reasons; sleeps for 50 ms; handles a signal; and has a child, and a thread that is
 * still in a call at the end.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION static __attribute__((noinline))

FUNCTION void often(long count)
{
	while (count--)
		syscall(SYS_getppid);
}

FUNCTION void seldom(void)
{
	for (int i = 0; i < 7; i++)
		syscall(SYS_getppid);
}

static void *linger(void *fds)
{
	char byte;

	return read(*(int *)fds, &byte, 1) ? NULL : fds;
}

static void handle(int signal)
{
	(void)signal;
}

int main(int count, char **arguments)
{
	pthread_t thread;
	int fds[2];

	if (pipe(fds))
		return 1;
	if (fork() == 0)
		_exit(getpgid(0) < 0);
	wait(NULL);
	pthread_create(&thread, NULL, linger, fds);
	seldom();
	for (int i = 0; i < 5; i++)
		open(i < 3 ? "/absent" : "/dev/null/file", O_RDONLY);
	signal(SIGUSR1, handle);
	raise(SIGUSR1);
	usleep(50000);
	often(strtol(arguments[count - 1], NULL, 10));
	return 0;
}
