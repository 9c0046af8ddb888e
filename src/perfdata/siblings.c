#include "perfdata/siblings.h"

#include "base/text.h"

/* Far more than any PMU can sample. The search takes the square of their number. */
enum {
	MAX_SIBLING_EVENTS = 4096
};

bool pmu_names_core_type(const char *pmu)
{
	return text_starts_with(pmu, "cpu_") || text_starts_with(pmu, "armv") ||
	       text_starts_with(pmu, "apple_");
}

static const char *core_type_of_attr(const struct meta *meta, const struct perf_event_attr *attr)
{
	bool is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	uint32_t type = is_generic ? attr->config >> PERF_PMU_TYPE_SHIFT : attr->type;

	vec_for_each (pmu, &meta->pmus)
		if (pmu->type == type && pmu_names_core_type(pmu->name))
			return pmu->name;
	return NULL;
}

/* From cpu_core/cycles/P to cpu_core and cycles:P. */
static struct sonde_error *split_name(struct meta *meta, struct meta_event *event,
				      const char **common)
{
	const char *first = strchr(event->name, '/'), *last = strrchr(event->name, '/');

	*common = event->name;
	if (first == last || !pmu_names_core_type(event->name)) {
		event->core_type = core_type_of_attr(meta, &event->attr);
		return NULL;
	}
	event->core_type = arena_strndup(&meta->arena, event->name, first - event->name);
	*common = arena_printf(&meta->arena, "%.*s%s%s", (int)(last - first - 1), first + 1,
			       last[1] ? ":" : "", last + 1);
	return event->core_type && *common ? NULL : error_no_memory();
}

/* An event that was asked for twice has two sets of siblings, each with a core type once. */
static bool has_core_type(const struct meta *meta, size_t first, size_t end, const char *core_type)
{
	for (size_t i = first; i < end; i++)
		if (meta->events.items[i].first_sibling == first &&
		    equal_string(meta->events.items[i].core_type, core_type))
			return true;
	return false;
}

struct sonde_error *meta_join_siblings(struct meta *meta)
{
	CLEANUP(vec_free) string_vec common = { 0 };
	struct meta_event *events = meta->events.items;

	TRY(vec_resize(&common, MIN(meta->events.count, (size_t)MAX_SIBLING_EVENTS)));
	for (size_t i = 0; i < common.count; i++) {
		TRY(split_name(meta, &events[i], &common.items[i]));
		for (size_t first = 0; events[i].core_type && first < i; first++) {
			if (events[first].first_sibling != first || !events[first].core_type ||
			    !equal_string(common.items[first], common.items[i]) ||
			    has_core_type(meta, first, i, events[i].core_type))
				continue;
			events[i].first_sibling = first;
			events[i].name = events[first].name = common.items[i];
			break;
		}
	}
	return NULL;
}
