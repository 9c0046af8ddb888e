#include "count/passes.h"

struct sonde_error *passes_init(struct passes *passes, const struct event_list *all)
{
	CLEANUP(vec_free) VEC(bool) is_seen = { 0 };

	TRY(vec_resize(&is_seen, all->request_count));
	passes->all = all;
	passes->limit = SIZE_MAX;
	for (size_t i = 0; i < all->events.count; i++) {
		const struct event *event = &all->events.items[i];

		if (event->leader == i && !is_seen.items[event->request])
			TRY(vec_push(&passes->bundles, (struct bundle){ .first = i }));
		vec_last(&passes->bundles)->count++;
		is_seen.items[event->request] = true;
	}
	return NULL;
}

void passes_free(struct passes *passes)
{
	vec_free(&passes->bundles);
	event_list_free(&passes->events);
}

void passes_restart(struct passes *passes)
{
	vec_for_each (bundle, &passes->bundles)
		bundle->state = BUNDLE_WAITING;
}

bool passes_are_done(const struct passes *passes)
{
	vec_for_each (bundle, &passes->bundles)
		if (bundle->state != BUNDLE_DONE)
			return false;
	return true;
}

/* Opening changes events, so every use gets fresh copies. */
static struct sonde_error *copy_events_in_pass(struct passes *passes)
{
	struct event_list *list = &passes->events;

	list->events.count = 0;
	list->request_count = passes->all->request_count;
	vec_for_each (bundle, &passes->bundles) {
		size_t start = list->events.count;

		if (bundle->state != BUNDLE_IN_PASS)
			continue;
		TRY(vec_append(&list->events, passes->all->events.items + bundle->first,
			       bundle->count));
		for (size_t i = start; i < list->events.count; i++)
			list->events.items[i].leader -= bundle->first - start;
	}
	return NULL;
}

struct sonde_error *passes_take_all(struct passes *passes)
{
	vec_for_each (bundle, &passes->bundles)
		bundle->state = BUNDLE_IN_PASS;
	return copy_events_in_pass(passes);
}

static bool needs_hardware(const struct passes *passes, const struct bundle *bundle)
{
	for (size_t i = 0; i < bundle->count; i++) {
		uint32_t type = passes->all->events.items[bundle->first + i].attr.type;

		if (type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT)
			return true;
	}
	return false;
}

struct sonde_error *passes_take_fitting(struct passes *passes, struct count_source *source,
					const struct count_request *request)
{
	size_t taken = 0;

	vec_for_each (bundle, &passes->bundles) {
		if (bundle->state != BUNDLE_WAITING)
			continue;
		bundle->state = BUNDLE_IN_PASS;
		if (!needs_hardware(passes, bundle))
			continue;

		bool fits = taken < passes->limit;
		if (fits && taken && source->fits) {
			TRY(copy_events_in_pass(passes));
			/* A refusal is explained if it recurs when the bundle comes first. */
			if (error_discard(source->fits(source, request, &fits)))
				fits = false;
		}
		if (fits)
			taken++;
		else
			bundle->state = BUNDLE_WAITING;
	}
	return copy_events_in_pass(passes);
}

static bool was_multiplexed(const struct count_table *result)
{
	vec_for_each (row, &result->rows)
		if (count_row_was_multiplexed(row))
			return true;
	return false;
}

bool passes_accept(struct passes *passes, const struct count_table *result)
{
	size_t taken = 0;

	vec_for_each (bundle, &passes->bundles)
		taken += bundle->state == BUNDLE_IN_PASS && needs_hardware(passes, bundle);

	bool accepted = taken <= 1 || !was_multiplexed(result);
	if (!accepted)
		passes->limit = (taken + 1) / 2;
	vec_for_each (bundle, &passes->bundles)
		if (bundle->state == BUNDLE_IN_PASS)
			bundle->state = accepted ? BUNDLE_DONE : BUNDLE_WAITING;
	return accepted;
}
