// Takes page faults in the standard library and in the C library, in known numbers.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

static const long page_bytes = sysconf(_SC_PAGESIZE);

static char *fresh_pages(long count)
{
	void *pages = mmap(nullptr, count * page_bytes, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, count * page_bytes, MADV_NOHUGEPAGE);
	return static_cast<char *>(pages);
}

#define SWAP_ON_EACH(count)                              \
	char *pages = fresh_pages(count), other = 1;     \
	for (long i = 0; i < (count); i++)               \
		std::swap(other, pages[i * page_bytes]); \
	return other

// Each page is read, and then written.
__attribute__((noipa)) char shuffle()
{
	SWAP_ON_EACH(300);
}

__attribute__((noipa)) char rotate()
{
	SWAP_ON_EACH(100);
}

__attribute__((noipa)) char clear()
{
	char *pages = fresh_pages(150);

	std::memset(pages, 1, 150 * page_bytes);
	return *static_cast<volatile char *>(pages);
}

// The C library calls it back.
__attribute__((noipa)) int compare(const void *, const void *)
{
	volatile char *pages = fresh_pages(50);

	for (long i = 0; i < 50; i++)
		pages[i * page_bytes] = 1;
	return 0;
}

int main()
{
	int pair[2] = {};

	shuffle();
	rotate();
	clear();
	std::qsort(pair, 2, sizeof(*pair), compare);
}
