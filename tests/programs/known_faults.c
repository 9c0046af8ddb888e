/*
 * Takes an exact number of page faults along each of a few paths, so that a recording of every
 * fault has known counts. An argument becomes the name of the second thread.
 *
 *	main > first > touch				300
 *	main > descend > descend > descend > touch	200
 *	main > holder > store, which is inlined		 50
 *	worker > touch, on the second thread		100
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

static long page_bytes;

static char *fresh_pages(long count)
{
	char *pages = mmap(NULL, count * page_bytes, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		abort();
	madvise(pages, count * page_bytes, MADV_NOHUGEPAGE);
	return pages;
}

FRAME static void touch(long count)
{
	char *pages = fresh_pages(count);

	for (long i = 0; i < count; i++)
		pages[i * page_bytes] = 1; /* the line in touch */
}

__attribute__((always_inline)) static inline void store(char *byte)
{
	*byte = 1; /* the line in store */
}

FRAME static void holder(void)
{
	char *pages = fresh_pages(50);

	for (long i = 0; i < 50; i++)
		store(pages + i * page_bytes);
}

FRAME static void first(void)
{
	touch(300);
}

FRAME static void descend(int depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		touch(200);
}

static void *worker(void *name)
{
	prctl(PR_SET_NAME, name ? name : "helper");
	touch(100);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	page_bytes = sysconf(_SC_PAGESIZE);
	first();
	descend(3);
	holder();
	if (pthread_create(&thread, NULL, worker, argc > 1 ? argv[1] : NULL))
		abort();
	return pthread_join(thread, NULL);
}
