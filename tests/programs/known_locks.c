/*
 * usage: known_locks MILLISECONDS
 * The main thread waits that long: three times for table_lock, from two places; once for
 * queue_lock, and for twice as long; once for the named pipe "jobs"; and once for a TCP socket.
 * Four threads named "pool" idle throughout.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define FUNCTION static __attribute__((noinline))
/* After a call, keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static long unit_ms;
static atomic_bool is_held;

static void *idle(void *unused)
{
	prctl(PR_SET_NAME, "pool");
	pause();
	return unused;
}

FUNCTION void *hold(void *lock)
{
	pthread_mutex_lock(lock);
	is_held = true;
	usleep(unit_ms * (lock == &queue_lock ? 2000 : 1000));
	pthread_mutex_unlock(lock);
	STAY();
	return NULL;
}

static void *answer(void *fd)
{
	usleep(unit_ms * 1000);
	return write((int)(long)fd, "", 1) == 1 ? NULL : fd;
}

static void start(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run, argument);
}

static void have_held(pthread_mutex_t *lock)
{
	is_held = false;
	start(hold, lock);
	while (!is_held)
		sched_yield();
}

#define DEFINE_USER(name, lock)                \
	FUNCTION void name(void)               \
	{                                      \
		have_held(&(lock));            \
		pthread_mutex_lock(&(lock));   \
		pthread_mutex_unlock(&(lock)); \
		STAY();                        \
	}

DEFINE_USER(look_up, table_lock)
DEFINE_USER(insert, table_lock)
DEFINE_USER(enqueue, queue_lock)

FUNCTION void await_byte(int from, int to)
{
	char byte;

	start(answer, (void *)(long)to);
	if (read(from, &byte, 1) != 1)
		exit(1);
}

static void use_socket(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	struct sockaddr *name = (struct sockaddr *)&address;
	socklen_t size = sizeof(address);

	if (bind(server, name, size) || listen(server, 1) || getsockname(server, name, &size) ||
	    connect(client, name, size))
		exit(1);
	printf("%d\n", ntohs(address.sin_port));
	await_byte(client, accept(server, NULL, NULL));
}

int main(int count, char **arguments)
{
	unit_ms = strtol(arguments[count - 1], NULL, 10);
	for (int i = 0; i < 4; i++)
		start(idle, NULL);
	look_up();
	look_up();
	insert();
	enqueue();
	mkfifo("jobs", 0600);

	int jobs = open("jobs", O_RDWR);

	await_byte(jobs, jobs);
	use_socket();
	return 0;
}
