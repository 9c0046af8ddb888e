/* Prints the width of a pointer, and calls libsonde to show that it is linked in. */
#include <stdio.h>

#include <sonde/error.h>

int main(void)
{
	sonde_error_free(NULL);
	printf("%zu\n", 8 * sizeof(void *));
	return 0;
}
