/*
 * usage: read_shared EVENT PID|/CGROUP|"" COMMAND...
 * Counts one event through <sonde/shared.h>, and prints its total after each shell command. The
 * warnings follow.
 */
#include <inttypes.h>
#include <sonde/shared.h>
#include <stdio.h>
#include <stdlib.h>

static void check(struct sonde_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "%s\n", sonde_error_message(error));
	exit(1);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;

	struct sonde_shared_options options = { .size = sizeof(options),
						.cgroup = *argv[2] == '/' ? argv[2] : NULL,
						.pid = strtol(argv[2], NULL, 10) };
	struct sonde_shared *counters;
	struct sonde_reading reading;

	check(sonde_shared_open(argv[1], &options, &counters));
	for (int i = 3; i < argc; i++) {
		if (system(argv[i]))
			return 1;
		check(sonde_shared_read(counters, &reading));
		printf("%" PRIu64 "\n", reading.count);
	}
	fputs(sonde_shared_warnings(counters), stdout);
	sonde_shared_close(counters);
	return 0;
}
