/*
 * usage: made_code [DUMP]
 * Makes a loop at 0x10000000, maps the file DUMP as a JIT maps its jitdump, and prints "ready". It
 * runs the loop for 50 ms after each byte of input, and prints "done". It names nothing itself.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#ifdef __aarch64__
static const unsigned int countdown[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#else
static const unsigned char countdown[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#endif

int main(int argc, char **argv)
{
	char *page = mmap((void *)0x10000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	if (page == MAP_FAILED || (argc > 1 && mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE,
						    open(argv[1], O_RDONLY), 0) == MAP_FAILED))
		return 1;
	memcpy(page, countdown, sizeof(countdown));
	__builtin___clear_cache(page, page + sizeof(countdown));
	setbuf(stdout, NULL);
	puts("ready");
	while (getchar() != EOF) {
		for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
			((void (*)(long))page)(1000000);
		puts("done");
	}
	return 0;
}
