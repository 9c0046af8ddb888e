/* Spins for 50 ms with "opensesame" all over its stack. That text is nowhere in its file. */
#include <time.h>

__attribute__((noinline)) static void serve_requests(void)
{
	static const char shifted[] = "pqfotftbnf";
	volatile char secret[1000];

	for (unsigned int i = 0; i < sizeof(secret); i++)
		secret[i] = ((const volatile char *)shifted)[i % (sizeof(shifted) - 1)] - 1;
	while (clock() < CLOCKS_PER_SEC / 20)
		for (int i = 0; i < 1000000; i++)
			(void)secret[0];
}

int main(void)
{
	serve_requests();
	return 0;
}
