/*
 * A request with every kind of branch, which this program single-steps in a child. It prints the
 * address of each instruction, relative to where the program is loaded. For x86-64, linked static.
 * With --where, it only prints where that is.
 */
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))

/* The linker's name for the start of the program. */
extern const char load_address[] __asm__("__ehdr_start");

static jmp_buf landing;

FUNCTION static int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

FUNCTION static int fibonacci(int n)
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

FUNCTION static void give_up(void)
{
	longjmp(landing, 1);
}

FUNCTION static int reply(const int *numbers)
{
	char text[64];

	getppid();
	return snprintf(text, sizeof(text), "%d %x %s", numbers[0], numbers[1], "done");
}

FUNCTION static int request(void)
{
	int numbers[48];

	for (int i = 0; i < 48; i++)
		numbers[i] = i * 29 % 48;
	qsort(numbers, 48, sizeof(*numbers), compare);
	if (!setjmp(landing))
		give_up();
	return reply(numbers) + fibonacci(10);
}

FUNCTION static void serve(void)
{
	for (;;)
		request();
}

static int list_steps(void)
{
	struct user_regs_struct registers;
	cpu_set_t here = { 0 };
	int status;

	/* A step is much quicker if it wakes no other CPU. */
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof(here), &here);

	pid_t child = fork();
	if (child == 0) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		raise(SIGSTOP);
		serve();
	}
	/* One whole round of the loop, which can then be repeated at will. */
	for (int rounds = 0; rounds < 2; ptrace(PTRACE_SINGLESTEP, child, NULL, NULL)) {
		if (waitpid(child, &status, 0) < 0 ||
		    ptrace(PTRACE_GETREGS, child, NULL, &registers))
			return EXIT_FAILURE;
		rounds += registers.rip == (unsigned long)request;
		if (rounds == 1)
			printf("%llx\n", registers.rip - (unsigned long)load_address);
	}
	kill(child, SIGKILL);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	if (argc < 2 || strcmp(argv[1], "--where") != 0)
		return list_steps();
	/* A context switch tells a recording which thread has the CPU. */
	usleep(1000);
	return printf("%p\n", load_address) < 0;
}
