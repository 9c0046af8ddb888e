#include "collect/kernel_calls.h"

#include <time.h>

#include "capture/sampler.h"
#include "collect/call_sites.h"
#include "event/probe.h"
#include "perfdata/calls.h"

#define PLAN_PREFIX PLANNED_SITE_PREFIX "kernel "

enum {
	/* The fields that every tracepoint has, and the probe's address. */
	FIRST_ARGUMENT_OFFSET = 16
};

/* An entry, as its call with only a start, or a return. */
struct hit {
	struct timed_call call;
	bool is_return;
};

typedef VEC(struct timed_call) call_vec;
DEFINE_MAP(stack_map, uint64_t, call_vec, hash_u64, equal_u64)

struct kernel_calls {
	/* Two for each function: its entry and its return. */
	struct event_list events;
	u32_vec functions;
	struct sampler sampler;
	struct meta meta;
	VEC(struct hit) hits;
	/* By thread: the calls that it is in. */
	struct stack_map stacks;
	uint64_t scratch[RING_MAX_RECORD_BYTES / 8];
};

const char *kernel_calls_format_plan(struct arena *arena, uint32_t function, const char *name)
{
	return arena_printf(arena, PLAN_PREFIX "%u %s", function, name);
}

/* An agent has no parser of event lists. @text may be null for want of memory. */
static struct sonde_error *add_probe(struct event_list *list, const struct machine *machine,
				     const char *text)
{
	CLEANUP(vec_free) event_vec found = { 0 };

	if (!text)
		return error_no_memory();
	TRY_WRAP(probe_resolve(machine, text, &list->arena, &found), "%s", text);
	found.items->leader = found.items->request = list->request_count++;
	found.items->attr.size = sizeof(found.items->attr);
	return vec_push(&list->events, *found.items);
}

static struct sonde_error *add_function(struct kernel_calls *calls, const struct machine *machine,
					const char *entry)
{
	struct event_list *list = &calls->events;
	char *name;

	TRY(vec_push(&calls->functions, strtoul(entry + strlen(PLAN_PREFIX), &name, 10)));
	name += *name == ' ';
	if (probe_has_wildcards(name))
		return error_new(SONDE_ERROR_USAGE, "'%s' is not one function", name);
	TRY(add_probe(list, machine,
		      arena_printf(&list->arena, "kprobe:%s(arg1,arg2,arg3,arg4)", name)));
	return add_probe(list, machine, arena_printf(&list->arena, "kretprobe:%s()", name));
}

static void configure(struct perf_event_attr *attr, const struct scope *scope)
{
	attr->sample_period = 1;
	attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;
	attr->disabled = attr->inherit = attr->use_clockid = 1;
	attr->enable_on_exec = !scope_is_attached(scope);
	attr->clockid = CLOCK_MONOTONIC;
}

struct sonde_error *kernel_calls_open(const string_vec *planned,
				      const struct capture_options *options,
				      struct kernel_calls **result)
{
	CLEANUP(kernel_calls_closep) struct kernel_calls *calls = calloc(1, sizeof(*calls));

	if (!calls)
		return error_no_memory();
	vec_for_each (entry, planned)
		if (text_starts_with(*entry, PLAN_PREFIX))
			TRY(add_function(calls, options->machine, *entry));
	if (!calls->functions.count)
		return NULL;
	vec_for_each (event, &calls->events.events)
		configure(&event->attr, options->scope);
	TRY(sampler_open(&calls->sampler,
			 &(struct sampler_options){
				 &calls->events, options->scope, options->machine,
				 workload_pid(options->workload), .notes = options->notes }));
	TRY(sampler_describe(&calls->sampler, &calls->meta));
	*result = TAKE(calls);
	return NULL;
}

static void free_stacks(struct kernel_calls *calls)
{
	map_for_each (entry, &calls->stacks)
		vec_free(&entry->value);
	stack_map_free(&calls->stacks);
}

void kernel_calls_close(struct kernel_calls *calls)
{
	if (!calls)
		return;
	sampler_close(&calls->sampler);
	event_list_free(&calls->events);
	vec_free(&calls->functions);
	meta_free(&calls->meta);
	vec_free(&calls->hits);
	free_stacks(calls);
	free(calls);
}

struct sonde_error *kernel_calls_start(struct kernel_calls *calls)
{
	return calls ? sampler_enable(&calls->sampler) : NULL;
}

static struct sonde_error *add_hit(struct kernel_calls *calls, const struct record *record)
{
	struct sample sample;

	TRY(record_decode_sample(&calls->meta, record, &sample));
	if (sample.origin.event == NO_EVENT)
		return NULL;

	struct hit hit = { { sample.origin.time_ns, .pid = sample.origin.pid,
			     .tid = sample.origin.tid,
			     .function = calls->functions.items[sample.origin.event / 2],
			     .flags = CALL_IS_IN_KERNEL },
			   sample.origin.event % 2 };

	cursor_bytes(&sample.raw, FIRST_ARGUMENT_OFFSET);
	for (size_t i = 0; !hit.is_return && i < CALL_ARGUMENT_COUNT; i++)
		hit.call.arguments[i] = cursor_u64(&sample.raw);
	return vec_push(&calls->hits, hit);
}

static struct sonde_error *read_hits(struct kernel_calls *calls, uint64_t *lost)
{
	vec_for_each (cpu, &calls->sampler.rings) {
		if (!cpu->fds.count)
			continue;
		ring_begin(&cpu->ring);
		for (const struct perf_event_header *header;
		     (header = ring_next(&cpu->ring, calls->scratch));) {
			struct record record = record_from_header(header);
			uint64_t count = 0;

			if (record.type == PERF_RECORD_SAMPLE)
				TRY(add_hit(calls, &record));
			else if (record.type == PERF_RECORD_LOST)
				TRY(record_decode_lost(&record, &count));
			*lost += count;
		}
	}
	return NULL;
}

static void give_up(call_vec *stack, size_t kept_count, struct buffer *records)
{
	for (; stack->count > kept_count; stack->count--) {
		struct timed_call *call = vec_last(stack);

		call->flags |= CALL_IS_UNFINISHED;
		call->end_ns = call->start_ns;
		build_call(records, call);
	}
}

static void give_up_all(struct kernel_calls *calls, struct buffer *records)
{
	map_for_each (entry, &calls->stacks)
		give_up(&entry->value, 0, records);
	free_stacks(calls);
}

/* A return with no entry is of a call that began before the timing did. */
static void leave(struct kernel_calls *calls, const struct timed_call *end, struct buffer *records)
{
	call_vec *stack = stack_map_find(&calls->stacks, end->tid);
	size_t past = stack ? stack->count : 0;

	while (past && stack->items[past - 1].function != end->function)
		past--;
	if (!past)
		return;
	give_up(stack, past, records);

	struct timed_call *call = &stack->items[--stack->count];

	call->end_ns = end->start_ns;
	call->duration_ns = call->end_ns - call->start_ns;
	build_call(records, call);
	if (stack->count)
		return;
	vec_free(stack);
	stack_map_remove(&calls->stacks, end->tid);
}

/* A coarse clock may give both ends of a call one time. */
static int compare_hits(const void *left, const void *right)
{
	const struct hit *a = left, *b = right;

	return COMPARE(a->call.start_ns, b->call.start_ns) ?: COMPARE(a->is_return, b->is_return);
}

struct sonde_error *kernel_calls_poll(struct kernel_calls *calls, uint64_t until_ns,
				      struct buffer *records, uint64_t *lost_hits)
{
	struct stack_map_entry *entry;
	uint64_t lost = 0;
	size_t count = 0;

	if (!calls)
		return NULL;
	TRY(read_hits(calls, &lost));
	/* An end may be missing, and the next would be taken for it. */
	if (lost) {
		*lost_hits += lost + TAKE(calls->hits.count);
		give_up_all(calls, records);
	}
	vec_sort(&calls->hits, compare_hits);
	for (; count < calls->hits.count && calls->hits.items[count].call.start_ns < until_ns;
	     count++) {
		const struct hit *hit = &calls->hits.items[count];

		if (hit->is_return) {
			leave(calls, &hit->call, records);
			continue;
		}
		TRY(stack_map_insert(&calls->stacks, hit->call.tid, &entry, NULL));
		TRY(vec_push(&entry->value, hit->call));
	}
	return vec_splice(&calls->hits, 0, count, NULL, 0);
}

struct sonde_error *kernel_calls_finish(struct kernel_calls *calls, struct buffer *records,
					uint64_t *lost_hits)
{
	if (!calls)
		return NULL;
	TRY(sampler_disable(&calls->sampler));
	TRY(kernel_calls_poll(calls, UINT64_MAX, records, lost_hits));
	give_up_all(calls, records);
	return NULL;
}
