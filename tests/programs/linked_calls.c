/* Calls of each kind that a reader may want to follow. Built with -DLIBRARY, it is their library.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void direct(char *page);
void chosen(char *page);

#ifdef LIBRARY
void direct(char *page)
{
	*page = 1;
}

static void __chosen_fast(char *page)
{
	*page = 2;
}

static void (*choose(void))(char *)
{
	return __chosen_fast;
}

void chosen(char *page) __attribute__((ifunc("choose")));
#else
static void never(void)
{
	abort();
}

int main(int count, char **arguments)
{
	long size = sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, 4 * size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void (*volatile pointer)(char *) = direct;

	pages[0] = **arguments;
	direct(pages + size);
	chosen(pages + 2 * size);
	pointer(pages + 3 * size);
	if (count > 1) {
		never();
		sync();
	}
	return 0;
}
#endif
