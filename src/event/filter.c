#include "event/filter.h"

#include <ctype.h>

#include "event/parse.h"
#include "event/pmu.h"

struct sonde_error *event_filters_add(event_filter_vec *filters, const string_vec *names,
				      const char *expression)
{
	if (!names->count)
		return error_new(SONDE_ERROR_USAGE, "it must follow the -e that it is for");
	if (!expression[strspn(expression, " \t")])
		return error_new(SONDE_ERROR_USAGE, "it is empty");
	return vec_push(filters, (struct event_filter){ names->count - 1, expression });
}

static bool filters_addresses(const struct machine *machine, const struct event *event)
{
	int64_t count = 0;

	return event->pmu &&
	       !error_discard(machine_read_integer(machine, &count,
						   PMU_FOLDER "/%s/nr_addr_filters", event->pmu)) &&
	       count > 0;
}

/* @sites has " NAME=VALUE" for each field, and ":TYPE" after that if it has one. */
static bool lacks_type(const char *sites, const char *name, size_t length)
{
	for (const char *field = sites; (field = strchr(field, ' '));)
		if (strncmp(++field, name, length) == 0 && field[length] == '=')
			return field[strcspn(field, ": \n")] != ':';
	return false;
}

/* The kernel would take `retval < 0` for a field that has no sign, and let nothing pass. */
static struct sonde_error *check_signs(const struct event *event, const char *expression)
{
	for (const char *name = expression; *name;) {
		int length = 0, end = 0;

		while (isalnum((unsigned char)name[length]) || name[length] == '_')
			length++;
		sscanf(name + length, " < 0%n", &end);
		sscanf(name + length, " >= 0%n", &end);
		if (length && end && !isalnum((unsigned char)name[length + end]) &&
		    lacks_type(event->probe.sites, name, length))
			return error_new(
				SONDE_ERROR_USAGE,
				"--filter asks for the sign of %.*s, which has no type in %s\n"
				"give it one: (%.*s:s32) for an int, (%.*s:s64) for a long",
				length, name, event->name, length, name, length, name);
		name += length ?: 1;
	}
	return NULL;
}

static struct sonde_error *add_filter(struct event *event, const struct machine *machine,
				      const char *expression, struct arena *arena)
{
	bool is_tracepoint = event->attr.type == PERF_TYPE_TRACEPOINT;

	if (!is_tracepoint && !filters_addresses(machine, event))
		return error_new(SONDE_ERROR_USAGE,
				 "--filter is for tracepoints and probes, and %s is neither\n"
				 "give that an -e of its own",
				 event->name);
	if (event->probe.kind)
		TRY(check_signs(event, expression));
	if (!event->filter)
		event->filter = arena_strdup(arena, expression);
	else
		event->filter = arena_printf(arena, is_tracepoint ? "(%s) && (%s)" : "%s,%s",
					     event->filter, expression);
	return event->filter ? NULL : error_no_memory();
}

struct sonde_error *event_list_parse_filtered(struct event_list *list,
					      const struct machine *machine,
					      const string_vec *names,
					      const event_filter_vec *filters)
{
	for (size_t position = 0; position < names->count; position++) {
		size_t first = list->events.count;

		TRY(event_list_parse(list, machine, names->items[position]));
		vec_for_each (filter, filters)
			for (size_t i = first;
			     filter->position == position && i < list->events.count; i++)
				TRY(add_filter(&list->events.items[i], machine, filter->expression,
					       &list->arena));
	}
	return NULL;
}
