/*
 * outer() has middle() inlined into it, and that has inner(). The label `marker` is on an
 * instruction of inner(). Tests find the lines by the comments at their ends.
 */
#ifndef NO_MAIN
#include <time.h>
#endif

#define INLINED static inline __attribute__((always_inline))

#ifndef SUFFIX
#define SUFFIX
#endif
#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define QUOTE_(a) #a
#define QUOTE(a) QUOTE_(a)
#define MARKER QUOTE(JOIN(marker, SUFFIX))

static volatile unsigned long sink;

#ifdef DISCARDED
/* The linker drops this and leaves its lines at address 0, from where they reach past outer(). */
void discarded(void);

void discarded(void)
{
	__asm__ volatile(".skip 0x10000");
	sink++;
}
#endif

INLINED void inner(void)
{
	__asm__ volatile(".globl " MARKER "\n" MARKER ": nop"); /* in inner */
#pragma GCC unroll 1
	for (unsigned int i = 0; i < 1000000; i++)
		sink += i;
}

INLINED void middle(void)
{
	inner(); /* in middle */
	sink++;
}

void JOIN(outer, SUFFIX)(void);

__attribute__((noinline, used)) void JOIN(outer, SUFFIX)(void)
{
	middle(); /* in outer */
	sink++;
}

#ifndef NO_MAIN
int main(void)
{
	while (clock() < CLOCKS_PER_SEC / 10)
		outer();
	return 0;
}
#endif
