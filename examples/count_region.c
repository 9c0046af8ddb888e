/*
 * Counts what sorting an array costs.
 *
 *	cc count_region.c -lsonde
 */
#include <inttypes.h>
#include <sonde/counters.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	NUMBER_COUNT = 100000
};

static void check(struct sonde_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "%s\n", sonde_error_message(error));
	sonde_error_free(error);
	exit(EXIT_FAILURE);
}

static int compare(const void *a, const void *b)
{
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

	return (left > right) - (left < right);
}

int main(void)
{
	static uint32_t numbers[NUMBER_COUNT];
	struct sonde_counters *counters;
	struct sonde_count count;

	for (uint32_t i = 0; i < NUMBER_COUNT; i++)
		numbers[i] = i * 2654435761U;

	check(sonde_counters_open("task-clock,cycles,instructions", NULL, &counters));
	check(sonde_counters_start(counters));
	qsort(numbers, NUMBER_COUNT, sizeof(*numbers), compare);
	check(sonde_counters_stop(counters));

	for (size_t i = 0; i < sonde_counters_size(counters); i++) {
		const char *name = sonde_counters_name(counters, i);

		if (sonde_counters_get(counters, i, &count) == SONDE_COUNTED)
			printf("%-16s %" PRIu64 "\n", name, count.value);
		else
			printf("%-16s not available\n", name);
	}
	sonde_counters_close(counters);
	return EXIT_SUCCESS;
}
