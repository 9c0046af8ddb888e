#include "replay/filter.h"

#include "base/text.h"
#include "binary/elf/symbol.h"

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

void filter_copy_time(struct sample_filter *to, const struct sample_filter *from)
{
	to->start_ns = from->start_ns;
	to->end_ns = from->end_ns;
	to->relative_time = from->relative_time;
	to->start_of_day = from->start_of_day;
	to->end_of_day = from->end_of_day;
	to->start_percent = from->start_percent;
	to->end_percent = from->end_percent;
}

/* A slice ends just before the next one starts, so that no sample is in both. */
static void place_percentages(struct sample_filter *filter, uint64_t first_ns, uint64_t last_ns)
{
	double length_ns = (double)(last_ns - first_ns);
	double start_percent = TAKE(filter->start_percent), end_percent = TAKE(filter->end_percent);

	filter->start_ns = first_ns + (uint64_t)(length_ns * start_percent / 100);
	filter->end_ns = last_ns;
	if (end_percent < 100)
		filter->end_ns = first_ns + MAX((uint64_t)(length_ns * end_percent / 100), 1) - 1;
}

struct sonde_error *filter_place_time(struct sample_filter *filter, const struct meta_clock *clock,
				      uint64_t first_ns, uint64_t last_ns)
{
	struct placed_span span = { 0 };

	if (filter_has_percentages(filter))
		place_percentages(filter, first_ns, last_ns);
	if (!filter_has_time_of_day(filter))
		return NULL;
	if (!filter->ambiguous_ns) {
		TRY(time_of_day_place(&filter->start_of_day, &filter->end_of_day, clock, first_ns,
				      &span));
		filter->start_ns = span.start_ns;
		filter->end_ns = span.end_ns;
		filter->ambiguous_ns = span.ambiguous_ns;
	}
	if (last_ns > filter->ambiguous_ns)
		return error_new(
			SONDE_ERROR_USAGE,
			"the recording is so long that --time may mean either of two days\n"
			"add the date, as in 2026-03-01T14:03");
	return NULL;
}

static bool starts_with_function(const char *shown, const char *name)
{
	if (!text_starts_with(shown, name))
		return false;
	shown += strlen(name);
	return !*shown || *shown == '(' || text_starts_with(shown, " [") ||
	       text_starts_with(shown, TWIN_SEPARATOR);
}

bool filter_accepts_function(const string_vec *wanted, const char *shown)
{
	vec_for_each (name, wanted) {
		if (starts_with_function(shown, *name))
			return true;
		for (const char *twin = shown; (twin = strstr(twin, TWIN_SEPARATOR));)
			if (starts_with_function(twin += strlen(TWIN_SEPARATOR), *name))
				return true;
	}
	return !wanted->count;
}

bool filter_accepts_name(const string_vec *wanted, const char *name)
{
	vec_for_each (candidate, wanted)
		if (strcmp(*candidate, name) == 0)
			return true;
	return !wanted->count;
}
