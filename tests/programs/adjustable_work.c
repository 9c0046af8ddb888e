/*
 * Does as much of each kind of work as its arguments say:
 *
 *	adjustable_work STEPS EXTRA_STEPS [PAGES [SLEEP_MS]]
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

static volatile unsigned long sink;

__attribute__((always_inline)) static inline void compute(long steps, unsigned long factor)
{
	unsigned long state = 1;

	while (steps--)
		state = state * factor + (state >> 7);
	sink = state;
}

FRAME static void usual_work(long steps)
{
	compute(steps, 1000003);
}

FRAME static void extra_work(long steps)
{
	compute(steps, 1000033);
}

FRAME static void touch_pages(long count)
{
	long page_bytes = sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, (count + 1) * page_bytes, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, count * page_bytes, MADV_NOHUGEPAGE);
	for (long i = 0; i < count; i++)
		pages[i * page_bytes] = 1;
}

FRAME static void doze(long duration_ms)
{
	if (duration_ms)
		usleep(duration_ms * 1000);
	sink = 0;
}

int main(int argc, char **argv)
{
	long amounts[4] = { 0 };

	for (int i = 1; i < argc && i <= 4; i++)
		amounts[i - 1] = strtol(argv[i], NULL, 10);
	usual_work(amounts[0]);
	extra_work(amounts[1]);
	touch_pages(amounts[2]);
	doze(amounts[3]);
	return 0;
}
