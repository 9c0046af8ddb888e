/* Counting calls as they come, and choosing those to keep. */
#include "views/calls/calls.h"

#include "base/text.h"
#include "replay/filter.h"

enum {
	FAIR_CALLS = 50000,
	SLOW_CALLS = 1000,
	/* With a limit, all that pass it are wanted. */
	SLOW_CALLS_PAST_LIMIT = 100000,
};

/* In the heap, each call is no slower than the two below it. */
static void sink_down(timed_call_vec *heap, struct timed_call call)
{
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count &&
			 heap->items[child + 1].duration_ns < heap->items[child].duration_ns;
		if (heap->items[child].duration_ns >= call.duration_ns)
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = call;
}

static struct sonde_error *keep_if_slow(timed_call_vec *heap, size_t limit, struct timed_call call)
{
	size_t at = heap->count;

	if (at == limit) {
		if (call.duration_ns > heap->items[0].duration_ns)
			sink_down(heap, call);
		return NULL;
	}
	TRY(vec_push(heap, call));
	for (; at && heap->items[(at - 1) / 2].duration_ns > call.duration_ns; at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = call;
	return NULL;
}

/* Each of the calls so far is as likely as any other to be in the sample. */
static struct sonde_error *keep_by_chance(struct call_report *report,
					  struct timed_function *function,
					  const struct timed_call *call)
{
	uint64_t place = hash_u64(++report->dice) % function->latencies.count;

	if (function->fair.count < FAIR_CALLS)
		return vec_push(&function->fair, *call);
	if (place < FAIR_CALLS)
		function->fair.items[place] = *call;
	return NULL;
}

static struct sonde_error *add_call(struct call_sink *sink, const struct timed_call *call)
{
	struct call_report *report = container_of(sink, struct call_report, sink);
	const struct call_wishes *wishes = &report->options;
	size_t limit = wishes->slower_than_ns ? SLOW_CALLS_PAST_LIMIT : SLOW_CALLS;

	if (call->function >= report->functions.count)
		return error_new(SONDE_ERROR_FORMAT,
				 "a call is of a function that was not asked for");

	struct timed_function *function = &report->functions.items[call->function];

	report->has_kernel_calls |= !!(call->flags & CALL_IS_IN_KERNEL);
	report->has_user_calls |= !(call->flags & CALL_IS_IN_KERNEL);
	if (call->flags & CALL_IS_UNFINISHED) {
		function->unfinished++;
		return NULL;
	}
	latencies_add(&function->latencies, call->duration_ns);
	if (call->duration_ns >= wishes->slower_than_ns)
		TRY(keep_if_slow(&function->slow, MAX(limit, wishes->slowest_count), *call));
	return keep_by_chance(report, function, call);
}

struct sonde_error *call_report_init(struct call_report *report, const struct call_wishes *wishes)
{
	*report = (struct call_report){ { add_call }, *wishes };
	TRY(vec_resize(&report->functions, wishes->names->count));
	for (size_t i = 0; i < wishes->names->count; i++)
		report->functions.items[i].name = wishes->names->items[i];
	return NULL;
}

void call_report_free(struct call_report *report)
{
	vec_for_each (function, &report->functions) {
		vec_free(&function->slowest);
		vec_free(&function->slow);
		vec_free(&function->fair);
	}
	vec_free(&report->functions);
	vec_free(&report->kept);
	vec_free(&report->nodes);
	vec_free(&report->shares);
	vec_free(&report->moments);
	vec_free(&report->warnings);
	quality_free(&report->quality);
	intern_table_free(&report->names);
}

bool timed_function_is_called(const struct timed_function *function, const char *name)
{
	const char *wanted = timed_name_without_prefix(function->name);

	return filter_accepts_function(&(string_vec){ &wanted, 1 }, name) ||
	       (text_starts_with(name, wanted) && name[strlen(wanted)] == '.');
}
