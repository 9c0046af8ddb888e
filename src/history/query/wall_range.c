#include "history/query/wall_range.h"

#include <stdio.h>
#include <time.h>

#include "base/hash.h"

struct local_time {
	char date[16], time[16], zone[16];
};

static struct local_time local_time_of(uint64_t time_ns)
{
	struct local_time local = { 0 };
	struct tm fields;

	if (!localtime_r(&(time_t){ (time_t)(time_ns / NS_PER_SECOND) }, &fields))
		return local;
	strftime(local.date, sizeof(local.date), "%Y-%m-%d ", &fields);
	strftime(local.time, sizeof(local.time), "%H:%M:%S", &fields);
	strftime(local.zone, sizeof(local.zone), " %Z", &fields);
	return local;
}

struct wall_range_text wall_range_describe(struct wall_range range)
{
	struct local_time start = local_time_of(range.start_ns), end = local_time_of(range.end_ns);
	struct wall_range_text words = { "the beginning to the end" };

	if (range.start_ns && range.end_ns != UINT64_MAX)
		snprintf(words.text, sizeof(words.text), "%s%s%s to %s%s%s", start.date, start.time,
			 equal_string(start.zone, end.zone) ? "" : start.zone,
			 equal_string(start.date, end.date) ? "" : end.date, end.time, end.zone);
	else if (range.start_ns)
		snprintf(words.text, sizeof(words.text), "%s%s%s to the end", start.date,
			 start.time, start.zone);
	else if (range.end_ns != UINT64_MAX)
		snprintf(words.text, sizeof(words.text), "the beginning to %s%s%s", end.date,
			 end.time, end.zone);
	return words;
}
