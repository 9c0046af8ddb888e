#include "perfdata/interval.h"

struct sonde_error *pairer_begin(struct pairer *pairer, uint64_t key, uint64_t time_ns)
{
	return pairer_set(pairer, key, (struct open_interval){ time_ns, time_ns });
}

struct interval pairer_end(struct pairer *pairer, uint64_t key, uint64_t time_ns)
{
	struct open_interval *open = pairer_find(pairer, key);
	struct interval rest =
		open ? open_interval_cut(open, time_ns) : (struct interval){ time_ns };

	pairer_remove(pairer, key);
	return rest;
}

struct interval open_interval_cut(struct open_interval *open, uint64_t time_ns)
{
	struct interval part = { open->cut_ns, time_ns - MIN(open->cut_ns, time_ns) };

	open->cut_ns = interval_end_ns(part);
	return part;
}
