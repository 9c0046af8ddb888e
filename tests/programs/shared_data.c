/* Variables of every kind that a memory sample may fall in, and code that touches them. */
#include <stdalign.h>
#include <stdlib.h>
#include <sys/mman.h>

#define PAGE_BYTES 4096

alignas(64) long counters[8];
alignas(64) long lock = 1;
alignas(64) const long limits[8] = { 1 };
/* Mostly beyond the end of the file, in memory that the kernel maps as anonymous. */
alignas(PAGE_BYTES) volatile char pages[64][PAGE_BYTES];

void count(int thread);
void take_lock(void);

void count(int thread)
{
	counters[thread]++;
}

void take_lock(void)
{
	__atomic_exchange_n(&lock, 1, __ATOMIC_ACQUIRE);
}

int main(void)
{
	volatile char *mapped = mmap(NULL, sizeof(pages), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	for (size_t i = 0; i < sizeof(pages) / PAGE_BYTES; i++)
		pages[i][0] = mapped[i * PAGE_BYTES] = 1;
	return EXIT_SUCCESS;
}
