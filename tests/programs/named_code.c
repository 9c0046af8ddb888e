/* One of each kind of symbol. The argument, if any, names the one to spend 50 ms of CPU time in. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef FIRST_NAME
#define FIRST_NAME exported
#endif

#define SPINNER __attribute__((noinline, used))

__attribute__((always_inline)) static inline void spin(int rounds, int step)
{
	for (volatile int i = 0; i < rounds; i += step) {
	}
}

void FIRST_NAME(int rounds), __aliased_impl(int rounds);

SPINNER void FIRST_NAME(int rounds)
{
	spin(rounds, 1);
}

SPINNER void __aliased_impl(int rounds)
{
	spin(rounds, 2);
}

void aliased(int rounds) __attribute__((weak, alias("__aliased_impl")));
static void a(int rounds) __attribute__((used, alias("__aliased_impl")));

SPINNER static void chosen_variant(int rounds)
{
	spin(rounds, 3);
}

__attribute__((used)) static void (*choose(void))(int)
{
	return chosen_variant;
}

void dispatched(int rounds) __attribute__((ifunc("choose")));

/* Assembly that gives no size, directly before a function that stripping leaves nameless. */
__asm__(".text\n.globl sizeless\n.type sizeless, %function\nsizeless:\nnop\nnop\n");

SPINNER static void hidden(int rounds)
{
	spin(rounds, 4);
}

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "";

	while (clock() < CLOCKS_PER_SEC / 20) {
		if (strcmp(kind, "aliased") == 0)
			aliased(1 << 20);
		else if (strcmp(kind, "dispatched") == 0)
			dispatched(1 << 20);
		else if (strcmp(kind, "hidden") == 0)
			hidden(1 << 20);
		else
			FIRST_NAME(1 << 20);
	}
	return getenv("FAIL") != NULL;
}
