/* The ends of a span as a wall clock shows them, and their place on a recording's clock. */
#pragma once

#include <time.h>

#include "perfdata/meta.h"

struct time_of_day {
	bool is_given, has_date;
	/* It is a date alone, and stands for the start of that day. */
	bool is_only_date;
	/* It is not in local time, but this far ahead of UTC. */
	bool has_offset;
	int offset_s;
	struct tm fields;
	uint64_t fraction_ns;
};

/*
 * "14:03", "14:03:10.25", "2026-03-01 14:03:10" or "2026-03-01", in local time unless it ends in Z
 * or an offset such as +02:00.
 */
MUST_CHECK bool time_of_day_parse(const char *text, struct time_of_day *time);

/* For the end of a span: a date alone takes in all of its day. */
void time_of_day_make_end(struct time_of_day *time);

enum {
	TIME_OF_DAY_INSTANTS = 2
};

/*
 * When the clocks show @time, the latest first: twice or never on a day when they are changed.
 * Without a date, it is @days after that of @near_ns. All are in nanoseconds since 1970.
 */
size_t time_of_day_instants(const struct time_of_day *time, uint64_t near_ns, int days,
			    uint64_t instants_ns[TIME_OF_DAY_INSTANTS]);

/* The first such instant after @earlier_ns. One with a date may have none, and is then its last. */
uint64_t time_of_day_after(const struct time_of_day *time, uint64_t earlier_ns);

struct placed_span {
	/* As in struct sample_filter. */
	uint64_t start_ns, end_ns;
	/* If the recording goes on past this, another day may have been meant. */
	uint64_t ambiguous_ns;
};

/* A time with no date is on the day that suits a recording which starts at @first_ns. */
MUST_CHECK struct sonde_error *time_of_day_place(const struct time_of_day *start,
						 const struct time_of_day *end,
						 const struct meta_clock *clock, uint64_t first_ns,
						 struct placed_span *span);
