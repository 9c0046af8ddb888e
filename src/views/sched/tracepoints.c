#include "views/sched/tracepoints.h"

#include "base/parse.h"

#define WAKEUP_FIELDS "common_pid", "pid", "comm", "common_flags"

/* In the order of enum sched_field. */
static const char *const field_names[][SCHED_MAX_FIELDS] = {
	[SCHED_SWITCH] = { "prev_pid", "next_pid", "next_comm", "prev_comm", "prev_state" },
	[SCHED_WAKEUP] = { WAKEUP_FIELDS },
	[SCHED_START] = { WAKEUP_FIELDS },
	[SCHED_MIGRATION] = { "common_pid", "pid", "comm", "orig_cpu", "dest_cpu" },
};

bool sched_is_recorded(const struct meta *meta)
{
	struct trace_format format;
	bool found;

	return !error_discard(trace_format_find(meta, "sched", "sched_switch", &format, &found)) &&
	       found;
}

/* The bits have moved between kernels. The format lists them as in { 0x0002, "D" }. */
static void read_state_letters(struct slice text, char letters[SCHED_STATE_BITS])
{
	const char *end = text.bytes + text.length;

	/* These two have not. */
	letters[0] = 'S';
	letters[1] = 'D';
	for (const char *next = text.bytes; (next = memchr(next, '{', end - next)); next++) {
		char entry[48], number[24], letter;
		uint64_t bit;

		snprintf(entry, sizeof(entry), "%.*s", (int)MIN(end - next, 47), next);
		if (sscanf(entry, "{ %23[^,], \"%c", number, &letter) == 2 &&
		    parse_u64(number, &bit) && bit && bit < 1 << SCHED_STATE_BITS &&
		    letter >= 'A' && letter <= 'z')
			letters[__builtin_ctzll(bit)] = letter;
	}
}

static struct sonde_error *bind(struct sched_tracepoints *tracepoints, const struct meta *meta,
				const char *name, enum sched_kind kind, bool *found)
{
	const uint64_t needed = PERF_SAMPLE_RAW | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	struct trace_format format;
	size_t index = 0;

	TRY(trace_format_find(meta, "sched", name, &format, found));
	if (!*found)
		return NULL;
	/* If it was recorded twice, the second would repeat the first. */
	while (meta->events.items[index].attr.type != PERF_TYPE_TRACEPOINT ||
	       meta->events.items[index].attr.config != format.id)
		index++;

	const struct meta_event *event = &meta->events.items[index];
	struct sched_layout *layout = &tracepoints->layouts.items[index];

	if ((event->attr.sample_type & needed) != needed)
		return error_new(SONDE_ERROR_FORMAT,
				 "the samples of sched:%s lack their time, CPU or fields\n"
				 "record with 'sonde sched record'",
				 name);
	*layout = (struct sched_layout){ .is_used = true, .kind = kind };
	TRY_WRAP(trace_format_fields(&format, field_names[kind], layout->fields),
		 "cannot read sched:%s", name);
	if (kind == SCHED_SWITCH) {
		tracepoints->id_count = event->ids.count;
		tracepoints->has_call_chains = event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
		read_state_letters(format.text, tracepoints->state_letters);
	}
	return NULL;
}

static struct sonde_error *explain_absence(const struct meta *meta)
{
	vec_for_each (event, &meta->events)
		if (event->attr.type == PERF_TYPE_TRACEPOINT && !meta->tracing_data)
			return error_new(SONDE_ERROR_FORMAT,
					 "the formats of its tracepoints are missing, as they are "
					 "when a recording is cut short");
	return error_new(SONDE_ERROR_FORMAT, "it has no sched:sched_switch events\n"
					     "record with 'sonde sched record'");
}

struct sonde_error *sched_tracepoints_bind(struct sched_tracepoints *tracepoints,
					   const struct meta *meta)
{
	bool found;

	TRY(vec_resize(&tracepoints->layouts, meta->events.count));
	TRY(bind(tracepoints, meta, "sched_switch", SCHED_SWITCH, &found));
	if (!found)
		return explain_absence(meta);
	/* Each wakeup fires both. Only the first is sure to fire on the waker's CPU. */
	TRY(bind(tracepoints, meta, "sched_waking", SCHED_WAKEUP, &tracepoints->has_wakeups));
	if (!tracepoints->has_wakeups)
		TRY(bind(tracepoints, meta, "sched_wakeup", SCHED_WAKEUP,
			 &tracepoints->has_wakeups));
	TRY(bind(tracepoints, meta, "sched_wakeup_new", SCHED_START, &found));
	return bind(tracepoints, meta, "sched_migrate_task", SCHED_MIGRATION, &found);
}

void sched_tracepoints_free(struct sched_tracepoints *tracepoints)
{
	vec_free(&tracepoints->layouts);
}
