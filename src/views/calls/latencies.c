#include "views/calls/latencies.h"

#include <math.h>

void latencies_add(struct latencies *latencies, uint64_t duration_ns)
{
	latencies->min_ns = latencies->count++ ? MIN(latencies->min_ns, duration_ns) : duration_ns;
	latencies->max_ns = MAX(latencies->max_ns, duration_ns);
	latencies->total_ns += duration_ns;
	latencies->bins[latency_bin_of(duration_ns)]++;
	latencies->bin_totals_ns[latency_bin_of(duration_ns)] += duration_ns;
}

uint64_t latencies_percentile(const struct latencies *latencies, double percent)
{
	uint64_t rank = (uint64_t)ceil(percent / 100 * (double)latencies->count), seen = 0;

	for (size_t bin = 0; rank < latencies->count && bin + 1 < LATENCY_BIN_COUNT; bin++) {
		seen += latencies->bins[bin];
		if (seen < rank || !seen)
			continue;
		return MAX(MIN(latency_bin_middle(bin), latencies->max_ns), latencies->min_ns);
	}
	return latencies->max_ns;
}

uint64_t latencies_count_doubling(const struct latencies *latencies, unsigned int power)
{
	size_t first = power ? latency_bin_of(UINT64_C(1) << power) : 0;
	size_t last = latency_bin_of((UINT64_C(2) << power) - 1);
	uint64_t count = 0;

	for (size_t bin = first; bin <= last; bin++)
		count += latencies->bins[bin];
	return count;
}
