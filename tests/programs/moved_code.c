/*
 * Puts a copy of the page that holds moved() in that page's place, and then runs it: with an
 * argument, for ever. With ALL, the copy is of all its code.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef ALL
#define APART
#else
#define APART section("far"), aligned(64 << 10)
#endif

void moved(void);

__attribute__((noinline, APART)) void moved(void)
{
	for (volatile long i = 0; i < 100000000; i++) {
	}
}

/* Keeps other code off that page. */
__attribute__((used, APART)) static void fence(void)
{
}

int main(int argc, char **argv)
{
	char *start = (char *)(uintptr_t)moved;
	size_t size_bytes = getpagesize();

#ifdef ALL
	extern char _start[], etext[];

	start = (char *)((uintptr_t)_start & -size_bytes);
	size_bytes = (etext - start + size_bytes - 1) & -size_bytes;
#endif
	char *copy = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, start, size_bytes);
	if (mremap(copy, size_bytes, size_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start ||
	    mprotect(start, size_bytes, PROT_READ | PROT_EXEC) != 0)
		return 1;
	puts("copied");
	fflush(stdout);
	do
		moved();
	while (argc > 1 && argv[1]);
	return 0;
}
