#include "replay/time_of_day.h"

#include <ctype.h>

#define DAY_NS (24 * 3600 * NS_PER_SECOND)

enum {
	/* Nanoseconds since 1970 fit in 64 bits for these. */
	FIRST_YEAR = 1971 - 1900,
	LAST_YEAR = 2200 - 1900,
};

static bool date_exists(struct tm date)
{
	int day = date.tm_mday;

	timegm(&date);
	return date.tm_mday == day && date.tm_year >= FIRST_YEAR && date.tm_year <= LAST_YEAR;
}

static bool is_blank(const char *text)
{
	return !text[strspn(text, " \t\r\n")];
}

static const char *parse_offset(const char *text, struct time_of_day *time)
{
	struct tm zone = { 0 };

	time->has_offset = *text && strchr("Zz+-", *text);
	if (!time->has_offset)
		return text;
	text = *text == 'z' ? text + 1 : strptime(text, "%z", &zone);
	time->offset_s = (int)zone.tm_gmtoff;
	return text;
}

bool time_of_day_parse(const char *text, struct time_of_day *time)
{
	struct tm date = { 0 };
	const char *rest = strptime(text, " %Y-%m-%d", &date);

	*time = (struct time_of_day){ .is_given = true, .has_date = rest };
	if (rest && !date_exists(date))
		return false;
	if (rest)
		time->fields = date;
	time->is_only_date = rest && is_blank(rest);
	if (time->is_only_date)
		return true;
	rest = strptime(rest ? rest + (*rest == 'T' || *rest == 't') : text, " %H:%M",
			&time->fields);
	if (rest && *rest == ':') {
		rest = strptime(rest, ":%S", &time->fields);
		if (rest && *rest == '.')
			for (uint64_t unit_ns = NS_PER_SECOND; isdigit((unsigned char)*++rest);)
				time->fraction_ns += (*rest - '0') * (unit_ns /= 10);
	}
	if (rest)
		rest = parse_offset(rest, time);
	return rest && is_blank(rest);
}

void time_of_day_make_end(struct time_of_day *time)
{
	time->fields.tm_mday += time->is_only_date;
}

/* Wall times are in nanoseconds since 1970. Without a date, it is @days after that of @near_ns. */
static struct tm fields_on_day(const struct time_of_day *time, int64_t near_ns, int days)
{
	struct tm fields = time->fields;

	if (!time->has_date) {
		time_t near = near_ns / (int64_t)NS_PER_SECOND + time->offset_s;
		struct tm day = { 0 };

		(time->has_offset ? gmtime_r : localtime_r)(&near, &day);
		fields.tm_year = day.tm_year;
		fields.tm_mon = day.tm_mon;
		fields.tm_mday = day.tm_mday + days;
	}
	return fields;
}

static int64_t wall_time(const struct time_of_day *time, int64_t near_ns, int days)
{
	struct tm fields = fields_on_day(time, near_ns, days);

	fields.tm_isdst = -1;
	return (int64_t)((time->has_offset ? timegm(&fields) - time->offset_s : mktime(&fields)) *
				 NS_PER_SECOND +
			 time->fraction_ns);
}

size_t time_of_day_instants(const struct time_of_day *time, uint64_t near_ns, int days,
			    uint64_t instants_ns[TIME_OF_DAY_INSTANTS])
{
	const struct tm wanted = fields_on_day(time, (int64_t)near_ns, days);
	size_t count = 0;

	/* A day begins even where the clocks skip its midnight. */
	if (time->has_offset || time->is_only_date) {
		instants_ns[0] = wall_time(time, (int64_t)near_ns, days);
		return 1;
	}
	for (int is_summer = 0; is_summer < TIME_OF_DAY_INSTANTS; is_summer++) {
		struct tm fields = wanted;

		fields.tm_isdst = is_summer;
		instants_ns[count] = mktime(&fields) * NS_PER_SECOND + time->fraction_ns;
		/* Asked for the wrong season, mktime() moves the time. */
		count += fields.tm_hour == wanted.tm_hour && fields.tm_min == wanted.tm_min &&
			 (!count || instants_ns[1] != instants_ns[0]);
	}
	/* Irish winter time counts as the one that is shifted. */
	if (count == 2 && instants_ns[0] < instants_ns[1]) {
		uint64_t earlier_ns = instants_ns[0];

		instants_ns[0] = instants_ns[1];
		instants_ns[1] = earlier_ns;
	}
	return count;
}

uint64_t time_of_day_after(const struct time_of_day *time, uint64_t earlier_ns)
{
	for (int days = 0;; days++) {
		uint64_t instants_ns[TIME_OF_DAY_INSTANTS];
		size_t count = time_of_day_instants(time, earlier_ns, days, instants_ns);

		if (!count)
			instants_ns[count++] = wall_time(time, (int64_t)earlier_ns, days);
		while (count--)
			if (instants_ns[count] > earlier_ns)
				return instants_ns[count];
		if (time->has_date)
			return instants_ns[0];
	}
}

static int64_t first_from(const struct time_of_day *time, int64_t earliest_ns)
{
	int64_t same_day_ns = wall_time(time, earliest_ns, 0);

	return same_day_ns >= earliest_ns ? same_day_ns : wall_time(time, earliest_ns, 1);
}

static int64_t last_until(const struct time_of_day *time, int64_t latest_ns)
{
	int64_t same_day_ns = wall_time(time, latest_ns, 0);

	return same_day_ns <= latest_ns ? same_day_ns : wall_time(time, latest_ns, -1);
}

/* Never 0, which would mean no limit. */
static uint64_t recorded_time(int64_t wall_ns, uint64_t offset_ns)
{
	return MAX((int64_t)(wall_ns - offset_ns), (int64_t)1);
}

struct sonde_error *time_of_day_place(const struct time_of_day *start,
				      const struct time_of_day *end, const struct meta_clock *clock,
				      uint64_t first_ns, struct placed_span *span)
{
	uint64_t offset_ns = clock->wall_ns - clock->clock_ns, first_wall_ns = first_ns + offset_ns;
	int64_t start_ns, end_ns;

	if (!clock->wall_ns)
		return error_new(
			SONDE_ERROR_UNSUPPORTED,
			"the recording does not say what time of day it was made at\n"
			"give --time in seconds, as in +1,+2.5; perf records it with -k mono");
	if (!start->is_given || !end->is_given) {
		/* A lone time may be before the recording as well as after its start. */
		start_ns = end_ns = first_from(start->is_given ? start : end,
					       (int64_t)(first_wall_ns - DAY_NS / 2));
	} else if (start->has_date) {
		start_ns = wall_time(start, 0, 0);
		end_ns = first_from(end, start_ns);
	} else {
		end_ns = first_from(end, (int64_t)first_wall_ns);
		start_ns = last_until(start, end_ns);
	}
	if (end_ns < start_ns)
		return error_new(SONDE_ERROR_USAGE, "--time ends before it starts");
	*span = (struct placed_span){
		.start_ns = start->is_given ? recorded_time(start_ns, offset_ns) : 0,
		.end_ns = end->is_given ? recorded_time(end_ns, offset_ns) : 0,
		.ambiguous_ns = start->has_date || end->has_date
					? UINT64_MAX
					: recorded_time((int64_t)(start_ns + DAY_NS), offset_ns),
	};
	return NULL;
}
