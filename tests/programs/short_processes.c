/*
 * usage: short_processes COUNT [jit]
 * Prints "ready". After each byte of input it runs COUNT processes, and prints "done". Each
 * is this program again, and exits at once; with "jit" it first maps memory for code.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	AT_ONCE = 8
};

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;

	long count = strtol(argv[1], NULL, 10);
	char *words[] = { argv[0], "0", argv[2], NULL };

	if (!count)
		return argv[2] && mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
				       -1, 0) == MAP_FAILED;
	setbuf(stdout, NULL);
	puts("ready");
	while (getchar() != EOF) {
		for (long i = 0; i < count; i++) {
			pid_t child = fork();

			if (!child)
				_exit(execv(argv[0], words));
			if (child < 0 || (i >= AT_ONCE && wait(NULL) < 0))
				return 1;
		}
		while (wait(NULL) > 0)
			continue;
		puts("done");
	}
	return 0;
}
