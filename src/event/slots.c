#include "event/slots.h"

struct sonde_error *slots_are_offered(struct pmu_table *table, bool *offered)
{
	const char *alias = NULL;

	TRY(pmu_table_load(table));
	vec_for_each (pmu, &table->pmus)
		if (pmu->is_core && pmu->type == PERF_TYPE_RAW)
			TRY(pmu_find_alias(table, pmu, "slots", &alias));
	*offered = alias;
	return NULL;
}

/* Until the list is put in order again, an event's @leader is just a name for its group. */
static const struct event *find_in_group(const struct event_list *list, size_t group,
					 uint64_t config)
{
	vec_for_each (event, &list->events)
		if (event->leader == group && event->attr.type == PERF_TYPE_RAW &&
		    event->attr.config == config)
			return event;
	return NULL;
}

static bool is_alone(const struct event_list *list, const struct event *event)
{
	vec_for_each (other, &list->events)
		if (other != event && other->leader == event->leader)
			return false;
	return true;
}

/* The leader's privilege levels are those of every share, whatever the share itself asks for. */
static bool can_lead(const struct event_list *list, const struct event *slots,
		     const struct event *share)
{
	const struct perf_event_attr *a = &slots->attr, *b = &share->attr;

	return attr_may_be_slots(a) && a->exclude_user == b->exclude_user &&
	       a->exclude_kernel == b->exclude_kernel && a->exclude_host == b->exclude_host &&
	       a->exclude_guest == b->exclude_guest &&
	       !find_in_group(list, slots->leader, b->config);
}

static struct sonde_error *add_slots(struct event_list *list, struct event share)
{
	const struct perf_event_attr *attr = &share.attr;
	const char *name = share.on_one_core_type ? "cpu_core/slots/" : "slots";
	const char *colon = share.on_one_core_type ? "" : ":";
	struct event slots = share;

	slots.generic_config = slots.attr.config = SLOTS_CONFIG;
	slots.request = list->request_count++;
	slots.name = name;
	if (attr->exclude_user != attr->exclude_kernel)
		slots.name = arena_printf(&list->arena, "%s%s%c", name, colon,
					  attr->exclude_user ? 'k' : 'u');
	if (share.user_only_name)
		slots.user_only_name = arena_printf(&list->arena, "%s%su", name, colon);
	if (!slots.name || (share.user_only_name && !slots.user_only_name))
		return error_no_memory();
	return vec_push(&list->events, slots);
}

static struct sonde_error *give_leader(struct event_list *list, struct event *share)
{
	if (find_in_group(list, share->leader, SLOTS_CONFIG))
		return NULL;
	if (is_alone(list, share)) {
		vec_for_each (slots, &list->events) {
			if (can_lead(list, slots, share)) {
				share->leader = slots->leader;
				return NULL;
			}
		}
	}
	return add_slots(list, *share);
}

static struct sonde_error *put_in_order(struct event_list *list)
{
	CLEANUP(vec_free) typeof(list->events) ordered = { 0 };

	for (size_t group = 0; group < list->events.count; group++) {
		const struct event *slots = find_in_group(list, group, SLOTS_CONFIG);
		size_t leader = ordered.count;

		if (slots)
			TRY(vec_push(&ordered, *slots));
		vec_for_each (event, &list->events)
			if (event->leader == group && event != slots)
				TRY(vec_push(&ordered, *event));
		for (size_t i = leader; i < ordered.count; i++)
			ordered.items[i].leader = leader;
	}
	vec_free(&list->events);
	list->events = TAKE(ordered);
	return NULL;
}

static bool lacks_leader(const struct event_list *list)
{
	vec_for_each (event, &list->events)
		if (attr_may_be_slots_share(&event->attr) &&
		    !attr_may_be_slots(&list->events.items[event->leader].attr))
			return true;
	return false;
}

struct sonde_error *slots_lead_groups(struct pmu_table *table, struct event_list *list)
{
	bool offered = false;

	if (lacks_leader(list))
		TRY(slots_are_offered(table, &offered));
	if (!offered)
		return NULL;
	for (size_t i = 0; i < list->events.count; i++)
		if (attr_may_be_slots_share(&list->events.items[i].attr))
			TRY(give_leader(list, &list->events.items[i]));
	return put_in_order(list);
}
