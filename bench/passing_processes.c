/*
 * usage: passing_processes COUNT
 * Runs COUNT processes in turn. Each takes a name and maps this program, which gives a profiler the
 * records that an exec would. They share their parent's memory, as an emulator is slow to copy it.
 */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static int program_fd;

static int pass(void *name)
{
	void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, program_fd, 0);

	return code == MAP_FAILED || munmap(code, 1) < 0 || prctl(PR_SET_NAME, name) < 0;
}

int main(int argc, char **argv)
{
	static _Alignas(16) char stack[64 << 10];

	program_fd = open("/proc/self/exe", O_RDONLY);
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
		char name[24];
		int status;

		snprintf(name, sizeof(name), "pass%ld", left);
		if (clone(pass, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, name) <
			    0 ||
		    wait(&status) < 0 || status)
			return 1;
	}
	return 0;
}
