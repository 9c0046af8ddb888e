/* The output of `perf script`, through the reconstruction of calls. */
#include "fuzz.h"

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	fuzz_command(size_bytes % 2 ? "timeline --format text" : "timeline --format perfetto",
		     fuzz_file(bytes, size_bytes));
	return NULL;
}
