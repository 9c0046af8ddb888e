/* The C of go_callback.go. */
#include <stdlib.h>
#include <time.h>

#define FUNCTION static __attribute__((noipa, unused))

void callback(int is_first);

/* It needs every register, as much C does, and so takes the frame pointer if it may. */
FUNCTION void c_work(void)
{
	unsigned long a[14] = { 0 };

	for (int i = 0; i < 30000; i++) {
#pragma GCC unroll 14
		for (int j = 0; j < 14; j++)
			__asm__ volatile("" : "+r"(a[j]) : "r"(a[13 - j] += i));
	}
}

FUNCTION int c_first(void)
{
	callback(1);
	return 1;
}

FUNCTION int c_second(void)
{
	callback(0);
	return 2;
}

FUNCTION int c_compare(const void *a, const void *b)
{
	return c_first() - 1 + (a < b);
}

FUNCTION int c_sort_first(size_t count)
{
	qsort((int[64]){ 0 }, count, sizeof(int), c_compare);
	return 1;
}

FUNCTION int c_sort_second(size_t count)
{
	qsort((int[64]){ 0 }, count, sizeof(int), c_compare);
	return 2;
}

FUNCTION void c_loop(long ms, int alternates, int sorts)
{
	while (clock() < ms * (CLOCKS_PER_SEC / 1000)) {
		if (sorts) {
			c_sort_first(alternates ? 2 : 64);
			if (alternates)
				c_sort_second(2);
			continue;
		}
		c_work();
		c_first();
		if (alternates)
			c_second();
	}
}
