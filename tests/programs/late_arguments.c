/* Shows no arguments for half a second, as in an exec that is held up. Then reads its input. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	size_t size_bytes = strchr(argv[argc - 1], '\0') - argv[0];
	char *saved = malloc(size_bytes);

	if (!saved)
		return 1;
	memcpy(saved, argv[0], size_bytes);
	memset(argv[0], 0, size_bytes);
	usleep(500000);
	memcpy(argv[0], saved, size_bytes);
	free(saved);
	while (getchar() != EOF)
		;
	return 0;
}
