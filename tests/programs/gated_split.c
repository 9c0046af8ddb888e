/*
 * gated_split GATES SECONDS FAULTS: takes that many page faults, and then spends that much CPU
 * time, three quarters in one function and the rest in another. Before and after, it reads the
 * named pipes GATES/start and GATES/end to their ends, so that a test can take readings at rest.
 */
#include <fcntl.h>
#include <time.h>

#include "known_work.h"

#define FUNCTION __attribute__((noinline))

static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void burn(double seconds)
{
	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
		for (volatile int i = 0; i < 2000000; i++)
			continue;
}

FUNCTION static void three_quarters(double seconds)
{
	burn(seconds * 0.75);
}

FUNCTION static void one_quarter(double seconds)
{
	burn(seconds * 0.25);
}

static void wait_at(const char *gate)
{
	int fd = open(gate, O_RDONLY);
	char byte;

	if (fd < 0 || read(fd, &byte, 1) != 0)
		exit(EXIT_FAILURE);
	close(fd);
}

int main(int argc, char **argv)
{
	if (argc != 4 || chdir(argv[1]) < 0)
		return 2;
	wait_at("start");
	take_faults(strtol(argv[3], NULL, 10));
	three_quarters(strtod(argv[2], NULL));
	one_quarter(strtod(argv[2], NULL));
	wait_at("end");
	return 0;
}
