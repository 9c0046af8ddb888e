#include "exporter/events.h"

#include <ctype.h>

#include "count/counter_set.h"
#include "event/parse.h"
#include "share/leader.h"

void exported_events_free(struct exported_events *events)
{
	event_list_free(&events->list);
	vec_free(&events->requests);
	metric_set_free(&events->metrics);
}

/* Each run of characters that a metric's name cannot have becomes one underscore. */
static const char *name_metric(const char *event, struct arena *arena)
{
	char *metric = arena_printf(arena, "sonde_perf_%s_total", event);
	size_t length = 0;

	if (!metric)
		return NULL;
	for (const char *next = metric; *next; next++) {
		if (isalnum((unsigned char)*next))
			metric[length++] = *next;
		else if (metric[length - 1] != '_')
			metric[length++] = '_';
	}
	metric[length] = '\0';
	return metric;
}

static struct sonde_error *add_request(struct exported_events *events, const struct event *event)
{
	struct exported_event added = {
		.name = event->name,
		.metric = name_metric(event->name, &events->list.arena),
		.ceems_metric = ceems_metric(event),
		.is_clock = event->generic_type == PERF_TYPE_SOFTWARE &&
			    (event->generic_config == PERF_COUNT_SW_CPU_CLOCK ||
			     event->generic_config == PERF_COUNT_SW_TASK_CLOCK),
	};

	if (!added.metric)
		return error_no_memory();
	if (event->is_uncore)
		return error_new(SONDE_ERROR_USAGE,
				 "%s counts for a whole package, and cannot tell cgroups apart",
				 event->name);
	vec_for_each (other, &events->requests) {
		if (strcmp(other->metric, added.metric) == 0)
			return error_new(SONDE_ERROR_USAGE,
					 "%s and %s would both be %s\nleave one out, or give it "
					 "another name, as in cycles/name=other/",
					 other->name, added.name, added.metric);
		if (other->ceems_metric == added.ceems_metric)
			added.ceems_metric = NULL;
	}
	return vec_push(&events->requests, added);
}

/* Requests need not be in order: a leader that was added for others comes before them. */
static const struct event *next_request(const struct exported_events *events)
{
	vec_for_each (event, &events->list.events)
		if (event->request == events->requests.count)
			return event;
	return NULL;
}

static struct sonde_error *add_events(struct exported_events *events, const struct machine *machine,
				      const char *text)
{
	TRY(event_list_parse(&events->list, machine, text));
	for (const struct event *event; (event = next_request(events));)
		TRY(add_request(events, event));
	return NULL;
}

static bool has_event(const struct exported_events *events, const char *name)
{
	vec_for_each (event, &events->requests)
		if (strcmp(event->name, name) == 0)
			return true;
	return false;
}

struct sonde_error *exported_events_choose(struct exported_events *events,
					   const struct machine *machine, const string_vec *typed,
					   const struct ceems_choice ceems[CEEMS_FAMILIES],
					   const struct metric_request *metrics)
{
	CLEANUP(vec_free) string_vec names = { 0 };

	vec_for_each (text, typed)
		TRY(add_events(events, machine, *text));
	for (int family = 0; family < CEEMS_FAMILIES; family++)
		TRY(ceems_choose_events(family, &ceems[family], &names));
	vec_for_each (name, &names)
		if (!has_event(events, *name))
			TRY(add_events(events, machine, *name));
	/* The other defaults would take counters from the metrics. */
	if (!events->requests.count)
		TRY(add_events(events, machine,
			       metrics->names.count ? "task-clock" : SHARE_DEFAULT_EVENTS));
	TRY(metric_set_open(&events->metrics, machine, metrics, &events->list));
	for (const struct event *event; (event = next_request(events));)
		TRY(vec_push(&events->requests, (struct exported_event){ event->name }));
	return NULL;
}

struct sonde_error *exported_events_probe(struct exported_events *events,
					  const struct machine *machine, bool on_cgroup,
					  struct notes *notes)
{
	CLEANUP(counter_set_freep) struct counter_set *set = NULL;
	CLEANUP(buffer_free) struct buffer missing = { 0 };
	struct scope scope = { .cgroups = { (const char *[]){ "/" }, on_cgroup } };
	bool has_any = false;

	/* A metric must not quietly come to mean user space alone. */
	vec_for_each (event, &events->list.events)
		event->user_only_name = NULL;
	for (size_t i = events->list.events.count; i-- > 0;) {
		const struct event *event = &events->list.events.items[i];

		events->requests.items[event->request].asked = event->attr;
	}
	TRY(counter_set_open(
		&(struct counter_set_options){ &events->list, &scope, machine, .notes = notes },
		&set));
	vec_for_each (event, &events->list.events)
		events->requests.items[event->request].supported |=
			!event->unsupported && !event->is_unlisted;
	vec_for_each (event, &events->requests) {
		has_any |= event->supported;
		if (!event->supported)
			buffer_printf(&missing, "%s%s", missing.bytes.count ? ", " : "",
				      event->name);
	}
	if (!has_any)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "this machine cannot count %s\n`sonde list` shows what it can",
				 buffer_string(&missing));
	if (missing.bytes.count)
		notes_warn(notes, "left out, since this machine cannot count them: %s",
			   buffer_string(&missing));
	return NULL;
}
