/*
 * usage: known_waits MILLISECONDS
 * Computes for that long, sleeps for twice that, and waits for a lock for that long again. The
 * lock's holder is another process, named "holder".
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION static __attribute__((noinline))
/* After a call, keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static long unit_ms;

static long now_ms(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

FUNCTION void compute(void)
{
	for (long end = now_ms(CLOCK_THREAD_CPUTIME_ID) + unit_ms;
	     now_ms(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 1000000; i++)
			STAY();
}

FUNCTION void doze(void)
{
	usleep(2 * unit_ms * 1000);
	STAY();
}

FUNCTION void contend(pthread_mutex_t *lock)
{
	pthread_mutex_lock(lock);
	STAY();
}

int main(int count, char **arguments)
{
	pthread_mutex_t *lock = mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_mutexattr_t shared;

	unit_ms = strtol(arguments[count - 1], NULL, 10);
	compute();
	doze();

	pthread_mutexattr_init(&shared);
	pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(lock, &shared);
	pthread_mutex_lock(lock);
	if (fork() == 0) {
		prctl(PR_SET_NAME, "holder");
		usleep(unit_ms * 1000);
		pthread_mutex_unlock(lock);
		_exit(0);
	}
	contend(lock);
	return 0;
}
