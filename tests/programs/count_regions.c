/*
 * usage: count_regions EVENTS faults|instructions COUNT plain|syscall|inherit|fork
 * Counts two regions of COUNT each through the public API, and prints the result as JSON. The same
 * work before a reset and between the regions must be left out. With "inherit" children do the
 * work. With "fork" a child uses the handle, and so sees its waiting parent do nothing.
 */
#include <inttypes.h>
#include <sonde/counters.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "known_work.h"

static void check(struct sonde_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "%s\n", sonde_error_message(error));
	_exit(1);
}

static void continue_in_child(void)
{
	int status;

	if (fork() && wait(&status) > 0)
		_exit(status != 0);
}

static void count_region(struct sonde_counters *counters, char **work, uint32_t in_child)
{
	check(sonde_counters_start(counters));
	if (!in_child) {
		do_known_work(work[0], work[1]);
	} else if (fork() == 0) {
		do_known_work(work[0], work[1]);
		_exit(0);
	} else {
		wait(NULL);
	}
	check(sonde_counters_stop(counters));
}

static void print(const struct sonde_counters *counters)
{
	printf("{\"path\": \"%s\", \"counters\": [",
	       sonde_counters_path(counters) == SONDE_READ_REGISTER ? "register" : "syscall");
	for (size_t i = 0; i < sonde_counters_size(counters); i++) {
		struct sonde_count count;
		int counted = sonde_counters_get(counters, i, &count) == SONDE_COUNTED;

		printf("%s{\"event\": \"%s\", \"counted\": %d, \"value\": %" PRIu64
		       ", \"enabled_ns\": %" PRIu64 ", \"running_ns\": %" PRIu64 "}",
		       i ? ", " : "", sonde_counters_name(counters, i), counted, count.value,
		       count.enabled_ns, count.running_ns);
	}
	puts("]}");
}

int main(int argc, char **argv)
{
	if (argc != 5)
		return 2;

	struct sonde_counters_options options = { .size = sizeof(options),
						  .inherit = strcmp(argv[4], "inherit") == 0,
						  .syscall_only = strcmp(argv[4], "syscall") == 0 };
	struct sonde_counters *counters;

	check(sonde_counters_open(argv[1], &options, &counters));
	if (strcmp(argv[4], "fork") == 0)
		continue_in_child();
	count_region(counters, argv + 2, options.inherit);
	sonde_counters_reset(counters);
	count_region(counters, argv + 2, options.inherit);
	do_known_work(argv[2], argv[3]);
	count_region(counters, argv + 2, options.inherit);
	print(counters);
	sonde_counters_close(counters);
	return 0;
}
