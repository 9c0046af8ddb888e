/*
 * usage: stack_shapes MILLISECONDS SHAPE...
 * Spends that much CPU time in each shape of stack. tests/support/stacks.py knows who calls whom.
 */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>

#define FUNCTION static __attribute__((noinline, used))
/* After a call, keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static long budget_ms;
static volatile unsigned long sink;
static volatile sig_atomic_t was_handled;

FUNCTION long used_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define REPEAT_FOR_BUDGET(count)                                 \
	for (long end = used_ms() + budget_ms; used_ms() < end;) \
		for (int round = 0; round < (count); round++)

FUNCTION void spin(void)
{
	REPEAT_FOR_BUDGET(50000)
	sink++;
}

FUNCTION unsigned long leaf(unsigned long value)
{
	sink += value;
	sink ^= value;
	return sink * 3;
}

/* Little but a prologue and an epilogue. */
FUNCTION unsigned long saves_registers(unsigned long a, unsigned long b, unsigned long c)
{
	volatile unsigned long local[4];

	local[1] = leaf(a);
	return local[1] + a * b + c;
}

FUNCTION void prologue(void)
{
	REPEAT_FOR_BUDGET(20000)
	sink = saves_registers(round, sink, end);
}

FUNCTION void vdso(void)
{
	struct timespec now;

	REPEAT_FOR_BUDGET(2000)
	clock_gettime(CLOCK_MONOTONIC, &now);
}

/* strlen() goes through a stub even in a static program. */
FUNCTION void plt(void)
{
	const char *volatile empty = "";

	REPEAT_FOR_BUDGET(20000)
	sink = strlen(empty);
}

FUNCTION void handler(int number __attribute__((unused)))
{
	spin();
	was_handled = 1;
}

FUNCTION void await_signal(void)
{
	while (!was_handled)
		sink++;
}

FUNCTION void interrupted(void)
{
	struct sigaction action = { .sa_handler = handler };

	sigaction(SIGVTALRM, &action, NULL);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 1000 }, NULL);
	await_signal();
	STAY();
}

/* On x86, GCC describes this frame with DWARF expressions. */
FUNCTION void realigned(void)
{
	char aligned[64] __attribute__((aligned(64)));
	char *variable = __builtin_alloca(budget_ms % 64 + 1);

	__asm__ volatile("" ::"r"(aligned), "r"(variable) : "memory");
	spin();
	STAY();
}

FUNCTION void *thread_main(void *argument)
{
	spin();
	return argument;
}

FUNCTION void threaded(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
}

FUNCTION int compare(const void *a, const void *b)
{
	spin();
	return a < b ? -1 : 1;
}

FUNCTION void callback(void)
{
	int items[2] = { 0 };

	qsort(items, 2, sizeof(*items), compare);
	STAY();
}

/* Generated code that keeps a frame pointer and calls its argument. */
FUNCTION void generated(void)
{
#if defined(__x86_64__)
	static const char code[] = "\x55\x48\x89\xe5\x48\x83\xec\x20\xff\xd7\xc9\xc3";
#elif defined(__aarch64__)
	static const uint32_t code[] = { 0xd10083ff, 0xa9bf7bfd, 0x910003fd, 0xd63f0000,
					 0xa8c17bfd, 0x910083ff, 0xd65f03c0 };
#else
	static const char code[1];
	abort();
#endif
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	((void (*)(void (*)(void)))page)(spin);
	STAY();
}

/* Larger than any copy of the stack can be. */
FUNCTION void huge(void)
{
	char room[100000];

	__asm__ volatile("" ::"r"(room) : "memory");
	spin();
	STAY();
}

FUNCTION void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		spin();
	STAY();
}

FUNCTION void deep(void)
{
	descend(200);
	STAY();
}

FUNCTION void bottomless(void)
{
	descend(20000);
	STAY();
}

FUNCTION void run_shape(const char *name)
{
#define SHAPE(function)                   \
	if (strcmp(name, #function) == 0) \
	function()
	SHAPE(prologue);
	SHAPE(vdso);
	SHAPE(plt);
	SHAPE(interrupted);
	SHAPE(realigned);
	SHAPE(threaded);
	SHAPE(callback);
	SHAPE(generated);
	SHAPE(huge);
	SHAPE(deep);
	SHAPE(bottomless);
	STAY();
}

int main(int count, char **arguments)
{
	budget_ms = strtol(arguments[1], NULL, 10);
	for (int i = 2; i < count; i++)
		run_shape(arguments[i]);
	return 0;
}
