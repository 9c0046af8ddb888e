#include "metric/groups.h"

#include "event/parse.h"

enum {
	COUNTER_LIMIT = 64
};

/* For each counter, the choice of counters that its event has, or 0 if it is free. */
struct assignment {
	uint64_t holders[COUNTER_LIMIT];
};

/* Finds a counter among @choice, moving other events aside if need be: a bipartite matching. */
static bool assign(struct assignment *assignment, uint64_t choice, uint64_t *tried)
{
	for (unsigned int counter = 0; counter < COUNTER_LIMIT; counter++) {
		uint64_t bit = UINT64_C(1) << counter, holder = assignment->holders[counter];

		if (!(choice & bit) || (*tried & bit))
			continue;
		*tried |= bit;
		if (!holder || assign(assignment, holder, tried)) {
			assignment->holders[counter] = choice;
			return true;
		}
	}
	return false;
}

/* The kernel accepts a group that fits an empty PMU, and then never runs it beside the watchdog. */
static bool fits(const struct event_group *group, uint64_t watchdog_counters)
{
	struct assignment assignment = { 0 };

	for (size_t i = 0; i <= group->count; i++) {
		uint64_t choice = i < group->count ? group->events[i]->counters : watchdog_counters;

		if (choice && !assign(&assignment, choice, &(uint64_t){ 0 }))
			return false;
	}
	return true;
}

static bool count_alike(const struct core_event *a, const struct core_event *b)
{
	const struct perf_event_attr *first = &a->event.attr, *second = &b->event.attr;

	return first->type == second->type && first->config == second->config &&
	       first->config1 == second->config1 && strcmp(a->modifiers, b->modifiers) == 0;
}

/* The group's count if it lacks @event. */
static size_t position_of(const struct event_group *group, const struct core_event *event)
{
	size_t position = 0;

	while (position < group->count && !count_alike(group->events[position], event))
		position++;
	return position;
}

/* Slots must lead. Its shares follow at once, so that a weak group is not split among them. */
static int rank(const struct core_event *event)
{
	return event->is_slots ? 0 : event->needs_slots ? 1 : 2;
}

static bool insert(struct event_group *group, const struct core_event *event)
{
	size_t position = group->count;

	if (position_of(group, event) < group->count)
		return true;
	if (group->count == GROUP_EVENT_LIMIT)
		return false;
	for (; position && rank(group->events[position - 1]) > rank(event); position--)
		group->events[position] = group->events[position - 1];
	group->events[position] = event;
	group->count++;
	return true;
}

/* What it takes to place events on one core type. */
struct placement {
	struct event_groups *groups;
	struct core_type *core;
	/* Null unless some input needs it. */
	const struct core_event *slots;
	/* Null unless every group is to have it. */
	const struct core_event *cycles;
	uint64_t watchdog_counters;
};

static bool try_adding(const struct placement *placement, struct event_group *group,
		       const struct metric_input *inputs, size_t count)
{
	bool has_room = !placement->cycles || insert(group, placement->cycles);

	for (const struct metric_input *input = inputs; input < inputs + count; input++) {
		if (!input->event)
			continue;
		has_room &= insert(group, input->event);
		if (input->event->needs_slots)
			has_room &= insert(group, placement->slots);
	}
	return has_room && fits(group, placement->watchdog_counters);
}

/* Picks the group that has to grow least, or else a new one. */
static struct sonde_error *place_together(const struct placement *placement,
					  struct metric_input *inputs, size_t count, bool *placed)
{
	struct event_groups *groups = placement->groups;
	struct event_group best = { placement->core };
	size_t index = groups->list.count, least_growth = SIZE_MAX;

	*placed = try_adding(placement, &best, inputs, count);
	if (!*placed)
		return NULL;
	vec_for_each (group, &groups->list) {
		struct event_group grown = *group;

		if (group->core == placement->core &&
		    try_adding(placement, &grown, inputs, count) &&
		    grown.count - group->count < least_growth) {
			least_growth = grown.count - group->count;
			index = group - groups->list.items;
			best = grown;
		}
	}
	TRY(vec_resize(&groups->list, MAX(groups->list.count, index + 1)));
	groups->list.items[index] = best;
	for (size_t i = 0; i < count; i++)
		inputs[i].group = index;
	return NULL;
}

static struct sonde_error *prepare(struct placement *placement, const struct named_metric *metric)
{
	struct core_type *core = placement->core;
	const struct core_event *cycles;

	vec_for_each (input, &metric->inputs)
		if (input->event && input->event->needs_slots)
			TRY(core_type_event(core, "slots", &placement->slots));
	if (!core->pmu)
		return NULL;
	TRY(core_type_event(core, "cycles", &cycles));
	placement->cycles = placement->groups->needs_cycles ? cycles : NULL;
	placement->watchdog_counters = placement->groups->has_watchdog ? cycles->counters : 0;
	return NULL;
}

static struct sonde_error *place_own_events(struct event_groups *groups,
					    struct named_metric *metric, struct notes *notes)
{
	struct placement placement = { groups, metric->core };
	bool placed;

	TRY(prepare(&placement, metric));
	TRY(place_together(&placement, metric->inputs.items, metric->inputs.count, &placed));
	if (placed)
		return NULL;
	notes_warn(notes,
		   "%s has more events than can be counted at once, so it is right only if the "
		   "program behaves alike throughout",
		   metric->definition.name);
	vec_for_each (input, &metric->inputs) {
		if (!input->event)
			continue;
		TRY(place_together(&placement, input, 1, &placed));
		if (!placed)
			return error_new(SONDE_ERROR_LIMIT, "no counter is free for %s",
					 input->event->name);
	}
	return NULL;
}

struct sonde_error *event_groups_place(struct event_groups *groups, struct named_metric *metric,
				       struct notes *notes)
{
	bool has_events = false;

	if (metric->is_placed)
		return NULL;
	metric->is_placed = true;
	vec_for_each (input, &metric->inputs)
		has_events |= input->event != NULL;
	if (has_events)
		TRY(place_own_events(groups, metric, notes));
	vec_for_each (input, &metric->inputs)
		if (input->metric)
			TRY(event_groups_place(groups, input->metric, notes));
	return NULL;
}

static void spell_group(const struct event_group *group, struct buffer *text)
{
	buffer_append_string(text, "{");
	for (size_t i = 0; i < group->count; i++)
		buffer_printf(text, "%s%s", i ? "," : "", group->events[i]->text);
	buffer_append_string(text, "},");
}

struct sonde_error *event_groups_emit(struct event_groups *groups, const struct machine *machine,
				      const named_metric_vec *compiled, struct event_list *events)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	size_t request = events->request_count, first = events->events.count;

	vec_for_each (group, &groups->list) {
		spell_group(group, &text);
		group->first_request = request;
		request += group->count;
	}
	TRY(buffer_check(&text));
	if (groups->list.count)
		TRY(event_list_parse(events, machine, buffer_string(&text)));
	/*
	 * A virtual machine may have fewer counters than its CPU. A modifier would show in names.
	 */
	for (size_t i = first; i < events->events.count; i++)
		events->events.items[i].weak_group = true;
	vec_for_each (metric, compiled) {
		vec_for_each (input, &(*metric)->inputs) {
			if (!(*metric)->is_placed || !input->event)
				continue;

			const struct event_group *group = &groups->list.items[input->group];
			input->request = group->first_request + position_of(group, input->event);
		}
	}
	return NULL;
}
