#include "replay/filter.h"

static bool accepts_id(const int_vec *wanted, int id)
{
	vec_for_each (candidate, wanted)
		if (*candidate == id)
			return true;
	return !wanted->count;
}

bool filter_accepts_origin(const struct sample_filter *filter, const struct origin *origin,
			   uint64_t first_sample_ns)
{
	uint64_t time_ns = origin->time_ns;

	if (filter->relative_time)
		time_ns -= MIN(time_ns, first_sample_ns);
	return time_ns >= filter->start_ns && (!filter->end_ns || time_ns <= filter->end_ns) &&
	       accepts_id(&filter->pids, origin->pid) && accepts_id(&filter->tids, origin->tid) &&
	       accepts_id(&filter->cpus, (int)origin->cpu);
}

bool filter_accepts_name(const string_vec *wanted, const char *name)
{
	vec_for_each (candidate, wanted)
		if (strcmp(*candidate, name) == 0)
			return true;
	return !wanted->count;
}
