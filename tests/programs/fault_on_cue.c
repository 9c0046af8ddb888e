/*
 * Starts as many threads as the first argument says and prints "ready". After each byte of input,
 * every thread takes as many page faults in touch() as the second says, and "done" is printed.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_barrier_t cue;
static long fault_count;

__attribute__((noinline)) static void touch(void)
{
	long page_bytes = sysconf(_SC_PAGESIZE);
	char *page =
		mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		abort();
	for (long i = 0; i < fault_count; i++) {
		*(volatile char *)page = 1;
		madvise(page, page_bytes, MADV_DONTNEED);
	}
}

static void *worker(void *unused)
{
	for (;;) {
		pthread_barrier_wait(&cue);
		touch();
		pthread_barrier_wait(&cue);
	}
	return unused;
}

static void say(const char *word)
{
	puts(word);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	long thread_count = strtol(argv[1], NULL, 10);
	pthread_t thread;

	fault_count = strtol(argv[2], NULL, 10);
	pthread_barrier_init(&cue, NULL, thread_count + 1);
	for (long i = 0; i < thread_count; i++)
		if (pthread_create(&thread, NULL, worker, NULL))
			return 1;
	say("ready");
	while (getchar() != EOF) {
		pthread_barrier_wait(&cue);
		pthread_barrier_wait(&cue);
		say("done");
	}
	return 0;
}
