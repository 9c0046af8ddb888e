/*
 * Reads this thread's counters around each of many short pieces of work, and shows the dearest.
 *
 *	cc read_thread.c -lsonde && ./a.out [EVENT]
 */
#include <inttypes.h>
#include <sonde/thread.h>
#include <stdio.h>
#include <stdlib.h>

static void check(struct sonde_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "%s\n", sonde_error_message(error));
	sonde_error_free(error);
	exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	const char *event = argc > 1 ? argv[1] : "instructions:u";
	/* A reader holds at most this many events. */
	struct sonde_reading before[32], after[32];
	struct sonde_thread *reader;
	uint64_t most = 0;
	char text[400];

	check(sonde_thread_open(event, NULL, &reader));
	for (double number = 1; number < 1e300; number *= 10) {
		check(sonde_thread_read(reader, before, NULL));
		snprintf(text, sizeof(text), "%f", number);
		check(sonde_thread_read(reader, after, NULL));
		if (after->count - before->count > most)
			most = after->count - before->count;
	}
	printf("formatting a number takes up to %" PRIu64 " %s\n", most, event);
	if (sonde_thread_path(reader) != SONDE_READ_SHARED)
		printf("not on the fastest path: %s\n", sonde_thread_path_reason(reader));
	sonde_thread_close(reader);
	return EXIT_SUCCESS;
}
