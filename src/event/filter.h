/* Filters that the kernel applies to tracepoints, and to the addresses that a PMU traces. */
#pragma once

#include "event/event.h"

/* A --filter, which is for the events of the -e before it. */
struct event_filter {
	/* Which -e that is, from 0. */
	size_t position;
	const char *expression;
};

typedef VEC(struct event_filter) event_filter_vec;

/* Adds @expression for the last of @names, the values of -e so far. */
MUST_CHECK struct sonde_error *event_filters_add(event_filter_vec *filters, const string_vec *names,
						 const char *expression);

/* As event_list_parse() for each of @names. An event must pass all of its filters. */
MUST_CHECK struct sonde_error *event_list_parse_filtered(struct event_list *list,
							 const struct machine *machine,
							 const string_vec *names,
							 const event_filter_vec *filters);
