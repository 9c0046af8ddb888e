/* Folded stacks and the output of `perf script`, as a profile or as the calls in a timeline. */
#include "fuzz.h"

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	static const char *const readers[] = { "timeline --format text", "report -g caller",
					       "timeline --format perfetto",
					       "report --format html" };

	fuzz_command(readers[size_bytes % ARRAY_SIZE(readers)], fuzz_file(bytes, size_bytes));
	return NULL;
}
