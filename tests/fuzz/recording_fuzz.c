/* perf.data, through each command that reads it. */
#include "fuzz/fuzz.h"

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	static const char *const readers[] = {
		"report -g caller --sort comm,tid,cpu,dso,sym",
		"report -b --format json",
		"report --format svg",
		"report --format html",
		"script",
		"timeline --format perfetto",
		"sched timehist -S -w -M -V --state",
		"sched latency",
	};

	/* A last byte that is not part of the file chooses one, to keep each run short. */
	if (size_bytes)
		fuzz_command(readers[bytes[size_bytes - 1] % ARRAY_SIZE(readers)],
			     fuzz_file(bytes, size_bytes - 1));
	return NULL;
}
