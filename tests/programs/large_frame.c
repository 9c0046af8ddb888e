/* Takes 20 page faults below an array that is larger than any copy, and "filled" or "unused". */
#include <stddef.h>
#include <string.h>

static volatile char pages[20][4096] __attribute__((aligned(4096)));

static void touch(void)
{
	for (size_t i = 0; i < sizeof(pages) / sizeof(*pages); i++)
		pages[i][0] = 1;
}

static void hold_array(int is_filled)
{
	volatile char array[100000];

	for (size_t i = 0; i < (is_filled ? sizeof(array) : 1024); i++)
		array[i] = 0;
	touch();
}

int main(int argc, char **argv)
{
	hold_array(argc > 1 && strcmp(argv[1], "filled") == 0);
}
