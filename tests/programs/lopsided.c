/* One branch is hardly ever taken, which only a profile can tell a compiler. */
#include <stdio.h>

__attribute__((noinline)) static long rare(long number)
{
	return number * 31 + 7;
}

__attribute__((noinline)) static long common(long number)
{
	if (number % 1000 == 0)
		return rare(number);
	return number * number % 7;
}

int main(void)
{
	long total = 0;

	for (long i = 0; i < 50000000; i++)
		total += common(i);
	printf("%ld\n", total);
	return 0;
}
