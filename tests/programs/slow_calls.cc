/*
 * usage: slow_calls MODE [LIBRARY]. Calls whose number and lengths are known. In the mode "serve"
 * it writes the length of each, by its own clock, to the file "lengths".
 */
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <dlfcn.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define FUNCTION extern "C" __attribute__((noinline, visibility("default")))

static volatile long sink;
static long lengths[5000];
static jmp_buf escape;

static long now()
{
	timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

FUNCTION void spin(long ns)
{
	for (long end = now() + ns; now() < end;)
		for (int i = 0; i < 100; i++)
			sink = sink + 1;
}

FUNCTION void compute_slowly()
{
	spin(8000000);
	sink = 1;
}

FUNCTION void wait_for_disk()
{
	usleep(5000);
	sink = 2;
}

FUNCTION void handle_request(long number)
{
	long start = now();

	spin(100000);
	if (number % 500 == 250)
		compute_slowly();
	if (number % 700 == 333)
		wait_for_disk();
	lengths[number] = now() - start;
}

FUNCTION long recurse(long depth) /* NOLINT(misc-no-recursion) */
{
	spin(1000000);
	if (depth)
		sink = recurse(depth - 1);
	return sink;
}

FUNCTION void leave_by_jump(long ns)
{
	sink = 3;
	spin(ns);
}

#if defined(__x86_64__)
#define RETURN_IF(number) "cmp $" #number ", %rdi; jne 1f; ret; 1:\n"
#else
#define RETURN_IF(number) "cmp x0, " #number "; b.ne 1f; ret; 1:\n"
#endif

extern "C" void many_returns(long which);
__asm__(".text; .globl many_returns; .type many_returns, %function; many_returns:\n" RETURN_IF(0)
		RETURN_IF(1) RETURN_IF(2) RETURN_IF(3) RETURN_IF(4) RETURN_IF(5)
			RETURN_IF(6) "ret; .size many_returns, . - many_returns");

FUNCTION void may_not_return(long number)
{
	spin(200000);
	if (number % 10 == 3)
		throw number;
	if (number % 10 == 7)
		longjmp(escape, 1);
	sink = 4;
}

/* These leave by a jump, and have a direct caller that never runs. */
FUNCTION void first_of_pair()
{
	spin(1000000);
}

FUNCTION void second_of_pair()
{
	spin(1100000);
}

FUNCTION void never_called()
{
	first_of_pair();
	second_of_pair();
	sink = 7;
}

FUNCTION void nap()
{
	usleep(10000);
	sink = 8;
}

#define CALLER(name, callee)     \
	FUNCTION void name()     \
	{                        \
		callee();        \
		sink = __LINE__; \
	}

CALLER(inner, nap)
CALLER(by_left, inner)
CALLER(by_right, inner)

/* Two ways to one place, which part only in the middle. */
FUNCTION void fork_ways(long number)
{
	if (number % 2)
		by_left();
	else
		by_right();
	sink = 9;
}

FUNCTION void third(long number)
{
	fork_ways(number);
	sink = 10;
}

FUNCTION void second(long number)
{
	third(number);
	sink = 11;
}

FUNCTION void take_ways(long number)
{
	if (number % 10 > 7)
		second(number);
	sink = 12;
}

FUNCTION void tiny()
{
	sink = 5;
}

extern "C" __attribute__((used)) inline void inlined_too()
{
	sink = sink + 6;
}

static void serve()
{
	FILE *file = fopen("lengths", "w");

	for (long number = 0; number < 5000; number++)
		handle_request(number);
	for (long length : lengths)
		fprintf(file, "%ld\n", length);
	fclose(file);
}

static void spread()
{
	auto work = [] {
		for (int i = 0; i < 100; i++)
			handle_request(i);
	};
	std::vector<std::thread> threads;

	for (int i = 0; i < 3; i++)
		threads.emplace_back(work);
	for (auto &thread : threads)
		thread.join();
	if (!fork()) {
		work();
		_exit(0);
	}
	wait(nullptr);
}

static void escape_calls()
{
	for (volatile long number = 0; number < 100; number = number + 1) {
		try {
			if (!setjmp(escape))
				may_not_return(number);
		} catch (long) {
			spin(5000000);
		}
	}
}

static void call_pair()
{
	void (*volatile pair[])() = { first_of_pair, second_of_pair };

	for (int i = 0; i < 200; i++) {
		pair[0]();
		pair[1]();
	}
}

/* Nothing else in the process copies this many bytes. */
static void copy_memory()
{
	void *(*volatile copy)(void *, const void *, size_t) = memcpy;
	static char from[12345], to[sizeof(from)];

	for (int i = 0; i < 200; i++) {
		copy(to, from, sizeof(from));
		spin(1000000);
	}
}

static void load_late(const char *library)
{
	auto leaf = (long (*)(long))dlsym(dlopen(library, RTLD_NOW), "leaf_3");

	usleep(500000);
	for (int i = 0; i < 50; i++)
		leaf(1000);
}

int main(int argc, char **argv)
{
	auto is = [&](const char *mode) { return argc > 1 && !strcmp(argv[1], mode); };
	void (*volatile through_pointer)(long) = leave_by_jump;

	if (is("wait"))
		for (puts(""); !fflush(stdout) && getchar() != EOF; puts("done"))
			serve();
	if (is("serve"))
		serve();
	if (is("spread"))
		spread();
	if (is("escape"))
		escape_calls();
	if (is("pair"))
		call_pair();
	if (is("copy"))
		copy_memory();
	for (int i = 0; is("ways") && i < 50; i++)
		take_ways(i);
	if (is("load"))
		load_late(argv[2]);
	for (int i = 0; is("shapes") && i < 40; i++) {
		recurse(2);
		leave_by_jump(2000000);
		many_returns(i % 8);
		inlined_too();
	}
	for (int i = 0; is("pointer") && i < 100; i++)
		through_pointer(2000000);
	if (is("hot")) {
		long count = 0;

		while (clock() < CLOCKS_PER_SEC)
			for (int i = 0; i < 1000; i++, count++)
				tiny();
		printf("%ld\n", count);
	}
	return 0;
}
