/*
 * Calls of known shapes, for tracing. usage: traced_calls SCENARIO
 * Each scenario is a function of that name, and the program prints what it has added up.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, used))
/* Keeps the call before it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static atomic_long total;
static volatile int rare = 1;

FUNCTION static void leaf(void)
{
	atomic_fetch_add(&total, 1);
}

FUNCTION static void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		leaf();
	STAY();
}

FUNCTION static void nested(void)
{
	leaf();
	recurse(2);
	leaf();
	STAY();
}

static void pong(int count);

FUNCTION static void ping(int count)
{
	if (count && rare)
		pong(count);
}

FUNCTION static void pong(int count)
{
	ping(count - 1);
}

FUNCTION static void tail_calls(void)
{
	ping(2);
	leaf();
	STAY();
}

FUNCTION __attribute__((cold)) static void complain(void)
{
	STAY();
}

FUNCTION static void cold_part(void)
{
	if (rare) {
		complain();
		complain();
	}
	leaf();
	STAY();
}

static jmp_buf landing;

FUNCTION static void dive(int depth)
{
	if (depth)
		dive(depth - 1);
	else if (rare)
		longjmp(landing, 1);
	STAY();
}

FUNCTION static void long_jump(void)
{
	if (!setjmp(landing))
		dive(2);
	leaf();
	STAY();
}

FUNCTION static void handler(int signal)
{
	(void)signal;
	leaf();
	STAY();
}

FUNCTION static void signals(void)
{
	char stack[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	/* A tracer must tell the program's own SIGTRAP from those of its steps. */
	signal(SIGTRAP, handler);
	raise(SIGUSR1);
	raise(SIGTRAP);
	recurse(0);
	sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
	STAY();
}

FUNCTION static void *worker(void *name)
{
	prctl(PR_SET_NAME, name);
	recurse(1);
	return NULL;
}

FUNCTION static void threads(void)
{
	pthread_t first, second;

	pthread_create(&first, NULL, worker, "first");
	pthread_create(&second, NULL, worker, "second");
	pthread_join(first, NULL);
	pthread_join(second, NULL);
	STAY();
}

FUNCTION static void child_process(void)
{
	int status;

	if (fork() == 0) {
		recurse(0);
		_exit(7);
	}
	wait(&status);
	total += WEXITSTATUS(status);
}

/* Exactly 202 instructions, with the return. */
void counted(void);
__asm__(".text\n.type counted, %function\ncounted:\n"
#ifdef __aarch64__
	"mov x0, 100\n1: subs x0, x0, 1\nb.ne 1b\nret\n"
#else
	"mov $100, %eax\n1: dec %eax\njnz 1b\nret\n"
#endif
	".size counted, . - counted");

#ifdef __aarch64__
/* Two tries to swap 0 for 1, of 4 instructions and then of 2, and 5 instructions around them. */
void exclusive(void);
__asm__(".text\n.type exclusive, %function\nexclusive:\n"
	"str xzr, [sp, -16]!\nmov x1, 1\n"
	"1: ldxr x0, [sp]\ncbnz x0, 2f\nstxr w2, x1, [sp]\nb 1b\n"
	"2: clrex\nadd sp, sp, 16\nret\n"
	".size exclusive, . - exclusive");
#endif

static char **arguments;

/* Starts over with the scenario of the next argument. */
FUNCTION static void again(void)
{
	execv("/proc/self/exe", arguments + 1);
	STAY();
}

FUNCTION static void library(void)
{
	double (*cube_root)(double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt");

	total += (long)(cube_root(27) + 0.5);
}

FUNCTION static void crash(void)
{
	leaf();
	abort();
}

FUNCTION static void handle_request(void)
{
	recurse(1);
	STAY();
}

FUNCTION static void *spin(void *unused)
{
	for (long i = 0; i < 50 * 1000 * 1000; i++)
		STAY();
	return unused;
}

/* Spends some milliseconds before each of three requests. */
FUNCTION static void busy(void)
{
	for (int i = 0; i < 3; i++) {
		spin(NULL);
		handle_request();
	}
}

static int finished;

FUNCTION static void *answer(void *unused)
{
	for (int byte; (byte = getchar()) != EOF; putchar(byte))
		handle_request();
	eventfd_write(finished, 1);
	return unused;
}

/* Echoes each byte of its input from a second thread, and fails if its wait is cut short. */
FUNCTION static void serve(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int poller = epoll_create1(0);
	pthread_t thread;

	finished = eventfd(0, 0);
	epoll_ctl(poller, EPOLL_CTL_ADD, finished, &event);
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	setbuf(stdout, NULL);
	pthread_create(&thread, NULL, answer, NULL);
	/* Newer C libraries make exit() wait for the thread that is reading stdin. */
	if (epoll_wait(poller, &event, 1, -1) != 1)
		_exit(EXIT_FAILURE);
	pthread_join(thread, NULL);
}

#define SCENARIO(name)      \
	{                   \
#name, name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		SCENARIO(nested),        SCENARIO(tail_calls), SCENARIO(cold_part),
		SCENARIO(long_jump),     SCENARIO(signals),    SCENARIO(threads),
		SCENARIO(child_process), SCENARIO(counted),    SCENARIO(library),
		SCENARIO(crash),         SCENARIO(busy),       SCENARIO(serve),
		SCENARIO(again),
#ifdef __aarch64__
		SCENARIO(exclusive),
#endif
	};

	arguments = argv;
	for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(*scenarios); i++)
		if (strcmp(argv[1], scenarios[i].name) == 0)
			scenarios[i].run();
	printf("total %ld\n", total);
	return 0;
}
