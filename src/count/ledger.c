#include "count/ledger.h"

#include "count/scale.h"

/* The events that one name stands for: one for each core type, or just one. */
struct siblings {
	const uint32_t *indexes;
	size_t count;
};

static const struct event *event_at(const struct ledger *ledger, size_t index)
{
	return &ledger->layout->events->events.items[index];
}

void ledger_free(struct ledger *ledger)
{
	count_table_free(&ledger->interval);
	count_table_free(&ledger->total);
	vec_free(&ledger->last);
	vec_free(&ledger->order);
	vec_free(&ledger->siblings);
}

struct sonde_error *ledger_init(struct ledger *ledger, const struct count_layout *layout,
				unsigned int split)
{
	ledger->layout = layout;
	ledger->split = split;
	for (uint32_t index = 0; index < layout->events->events.count; index++) {
		size_t request = event_at(ledger, index)->request;
		size_t position = PARTITION_POINT(
			i, ledger->order.count,
			event_at(ledger, ledger->order.items[i])->request <= request);

		TRY(vec_splice(&ledger->order, position, 0, &index, 1));
	}
	TRY(vec_resize(&ledger->siblings, ledger->order.count));
	TRY(vec_resize(&ledger->last, count_layout_size(layout)));
	/* An empty interval makes the rows. */
	return ledger_update(ledger, ledger->last.items, 0);
}

static struct count_key key_of(const struct ledger *ledger, const struct event *event,
			       const struct place *place)
{
	bool by_core_type = (ledger->split & SPLIT_CORE_TYPE) && event->on_one_core_type;
	const struct cpu_group *group = cpu_groups_find(ledger->cpu_groups, place->cpu);
	int cpu = group ? group->first_cpu : place->cpu;

	return (struct count_key){
		.cgroup = ledger->split & SPLIT_CGROUP ? place->cgroup : NULL,
		.tid = ledger->split & SPLIT_THREAD ? place->tid : -1,
		.cpu = ledger->split & SPLIT_CPU ? cpu : -1,
		.request = event->request,
		.pmu = by_core_type ? event->pmu : NULL,
	};
}

static struct count_label label_of(const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	return (struct count_label){
		.event = event->name,
		.unit = event->unit,
		.scale = event->scale,
		.generic_type = event->generic_type,
		.generic_config = event->generic_config,
		.excluded_levels = attr->exclude_user | attr->exclude_kernel << 1 |
				   attr->exclude_hv << 2 | attr->exclude_host << 3,
		.supported = !event->unsupported,
	};
}

/*
 * A zero that only means that the user may not look, or that the core lacks the event. A uprobe
 * shows itself by counting, and so does an event that the kernel is too old to list.
 */
static bool is_hidden(const struct event *event, const struct sonde_count *count)
{
	return !count->raw &&
	       (event->is_unlisted || (event->forced_user_only && event_happens_in_kernel(event)));
}

static struct sonde_error *credit(struct ledger *ledger, const struct event *event,
				  size_t place_index, struct sonde_count count)
{
	const struct count_layout *layout = ledger->layout;
	struct count_key key = key_of(ledger, event, &layout->places[place_index]);
	struct count_label label = label_of(event);
	struct count_row *row;

	if (key.cpu >= 0 && !event_runs_on(event, layout->places[place_index].cpu))
		return NULL;
	if (is_hidden(event, &count)) {
		label.supported = false;
		count = (struct sonde_count){ 0 };
	}
	if ((ledger->split & SPLIT_THREAD) && layout->thread_names)
		label.thread_name = layout->thread_names[place_index];
	TRY(count_table_row(&ledger->interval, &key, &label, &row));
	count_add(&row->count, count);
	if (ledger->is_previewing)
		return NULL;
	TRY(count_table_row(&ledger->total, &key, &label, &row));
	count_add(&row->count, count);
	return NULL;
}

static bool some_sibling_runs_on(const struct ledger *ledger, struct siblings siblings, int cpu)
{
	for (size_t i = 0; i < siblings.count; i++) {
		const struct event *event = event_at(ledger, siblings.indexes[i]);

		if (!event->unsupported && event_runs_on(event, cpu))
			return true;
	}
	return false;
}

static bool siblings_cover_machine(const struct ledger *ledger, struct siblings siblings)
{
	cpu_set_for_each (cpu, &ledger->layout->online_cpus)
		if (!some_sibling_runs_on(ledger, siblings, cpu))
			return false;
	return true;
}

/* Leaves one sibling with the time in which none ran, so that their sum has it once. */
static void keep_idle_time_once(struct sonde_reading *intervals, size_t count)
{
	uint64_t enabled_ns = 0;
	uint64_t running_ns = 0;

	for (size_t i = 0; i < count; i++) {
		enabled_ns = MAX(enabled_ns, intervals[i].enabled_ns);
		running_ns += intervals[i].running_ns;
		intervals[i].enabled_ns = intervals[i].running_ns;
	}
	if (enabled_ns > running_ns)
		intervals[0].enabled_ns += enabled_ns - running_ns;
}

static struct sonde_error *update_request(struct ledger *ledger, struct siblings siblings,
					  size_t place_index, const struct sonde_reading *readings)
{
	struct sonde_reading *intervals = ledger->siblings.items;
	bool can_scale = true;

	for (size_t i = 0; i < siblings.count; i++) {
		size_t index = count_layout_index(ledger->layout, siblings.indexes[i], place_index);
		struct sonde_reading last = ledger->last.items[index];

		intervals[i] = reading_advance(&last, readings[index]);
		if (!ledger->is_previewing)
			ledger->last.items[index] = last;
	}

	/* Time on a core type that has no counter cannot be told from multiplexing. */
	if (ledger->layout->places[place_index].cpu < 0 &&
	    event_at(ledger, siblings.indexes[0])->on_one_core_type) {
		can_scale = siblings_cover_machine(ledger, siblings);
		if (can_scale)
			scale_share_core_types(intervals, siblings.count);
		else
			keep_idle_time_once(intervals, siblings.count);
	}

	can_scale &= !ledger->keeps_raw;
	for (size_t i = 0; i < siblings.count; i++)
		TRY(credit(ledger, event_at(ledger, siblings.indexes[i]), place_index,
			   can_scale ? scale_interval(intervals[i]) : scale_none(intervals[i])));
	return NULL;
}

static struct siblings siblings_from(const struct ledger *ledger, size_t position)
{
	struct siblings siblings = { .indexes = &ledger->order.items[position], .count = 1 };
	size_t request = event_at(ledger, siblings.indexes[0])->request;

	while (position + siblings.count < ledger->order.count &&
	       event_at(ledger, siblings.indexes[siblings.count])->request == request)
		siblings.count++;
	return siblings;
}

struct sonde_error *ledger_update(struct ledger *ledger, const struct sonde_reading *readings,
				  uint64_t elapsed_ns)
{
	count_table_clear(&ledger->interval);
	if (elapsed_ns > ledger->total.elapsed_ns) {
		ledger->interval.elapsed_ns = elapsed_ns - ledger->total.elapsed_ns;
		ledger->total.elapsed_ns = elapsed_ns;
	}

	for (size_t place = 0; place < ledger->layout->place_count; place++) {
		for (size_t position = 0; position < ledger->order.count;) {
			struct siblings siblings = siblings_from(ledger, position);

			TRY(update_request(ledger, siblings, place, readings));
			position += siblings.count;
		}
	}
	return NULL;
}

struct sonde_error *ledger_preview(struct ledger *ledger, const struct sonde_reading *readings)
{
	ledger->is_previewing = true;

	struct sonde_error *error = ledger_update(ledger, readings, 0);

	ledger->is_previewing = false;
	return error;
}

void ledger_skip(struct ledger *ledger, const struct sonde_reading *readings)
{
	for (size_t i = 0; i < ledger->last.count; i++)
		ledger->last.items[i] = readings[i];
}
