/* Frees 20 MB of small blocks in a scattered order, and prints how many kB the process keeps. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/heap.h"

enum {
	BLOCK_COUNT = 40000,
	LARGEST_BYTES = 1000,
	PRIME = 7919
};

static long anonymous_kb(void)
{
	FILE *totals = fopen("/proc/self/smaps_rollup", "re");
	char line[100];

	while (totals && fgets(line, sizeof(line), totals))
		if (strstr(line, "Anonymous:")) {
			fclose(totals);
			return strtol(strchr(line, ' '), NULL, 10);
		}
	abort();
}

int main(void)
{
	static void *volatile blocks[BLOCK_COUNT];

	for (size_t i = 0; i < BLOCK_COUNT; i++)
		blocks[i] = NULL;

	long before_kb = anonymous_kb();
	for (size_t i = 0; i < BLOCK_COUNT; i++)
		blocks[i] = calloc(1, 1 + i % LARGEST_BYTES);
	for (size_t i = 0; i < BLOCK_COUNT; i++)
		free(blocks[i * PRIME % BLOCK_COUNT]);
	heap_give_back();
	printf("%ld\n", anonymous_kb() - before_kb);
	return 0;
}
