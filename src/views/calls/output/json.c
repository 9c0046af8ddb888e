/* Calls for programs. */
#include "format/quality_json.h"
#include "views/calls/causes.h"
#include "views/calls/output/writers.h"

static void write_histogram(struct json *json, const struct latencies *latencies)
{
	json_begin_array(json, "histogram");
	for (unsigned int power = latency_power(latencies->min_ns);
	     latencies->count && power <= latency_power(latencies->max_ns); power++) {
		json_begin_object(json, NULL);
		json_u64(json, "from_ns", power ? UINT64_C(1) << power : 0);
		json_u64(json, "calls", latencies_count_doubling(latencies, power));
		json_end_object(json);
	}
	json_end_array(json);
}

struct sonde_error *calls_json_causes(struct json *json, struct cause_finder *finder,
				      const char *function, const uint32_t *calls, size_t count)
{
	CLEANUP(causes_free) struct causes causes = { 0 };
	CLEANUP(buffer_free) struct buffer where = { 0 };

	TRY(causes_find(finder, calls, count, &causes));
	json_begin_array(json, "causes");
	vec_for_each (cause, &causes.list) {
		json_begin_object(json, NULL);
		json_begin_array(json, "frames");
		for (size_t i = cause->common_count; i < cause->path.count; i++)
			json_string(json, NULL, cause->path.items[i].node->name);
		json_end_array(json);
		buffer_clear(&where);
		cause_describe(cause, function, &where);
		json_string(json, "where", buffer_string(&where));
		json_double(json, "share", (double)cause->extra_ns / (double)causes.extra_ns);
		json_string(json, "state", cause->state);
		json_u64(json, "extra_ns", cause->extra_ns);
		json_u64(json, "calls", cause->calls);
		json_u64(json, "slow_ns", cause->slow_ns);
		json_u64(json, "typical_ns", cause->typical_ns);
		json_end_object(json);
	}
	json_end_array(json);
	return buffer_check(&where);
}

static struct sonde_error *write_stack(struct json *json, const struct call_report *report,
				       const struct call_share *share)
{
	CLEANUP(vec_free) string_vec frames = { 0 };

	for (uint32_t node = share->node; node; node = report->nodes.items[node].parent)
		TRY(vec_push(&frames, report->nodes.items[node].name));
	json_begin_object(json, NULL);
	json_begin_array(json, "frames");
	while (frames.count)
		json_string(json, NULL, frames.items[--frames.count]);
	json_end_array(json);
	json_u64(json, "period", share->time_ns);
	json_end_object(json);
	return NULL;
}

void calls_json_call(struct json *json, const struct kept_call *kept)
{
	json_i64(json, "pid", kept->call.pid);
	json_i64(json, "tid", kept->call.tid);
	json_string(json, "comm", kept->comm);
	json_u64(json, "start_ns", kept->call.start_ns);
	json_u64(json, "duration_ns", kept->call.duration_ns);
	json_u64(json, "running_ns", kept_call_running_ns(kept));
	json_u64(json, "waiting_ns", kept->blocked_ns + kept->preempted_ns);
	json_u64(json, "preempted_ns", kept->preempted_ns);
	json_begin_array(json, "arguments");
	for (size_t i = 0; i < CALL_ARGUMENT_COUNT; i++)
		json_address(json, NULL, kept->call.arguments[i]);
	json_end_array(json);
}

static struct sonde_error *write_call(struct json *json, const struct call_report *report,
				      struct cause_finder *finder, uint32_t index)
{
	const struct kept_call *kept = &report->kept.items[index];

	json_begin_object(json, NULL);
	calls_json_call(json, kept);
	TRY(calls_json_causes(json, finder, report->functions.items[kept->call.function].name,
			      &index, 1));
	json_begin_array(json, "stacks");
	for (uint32_t i = 0; i < kept->share_count; i++)
		TRY(write_stack(json, report, &report->shares.items[kept->first_share + i]));
	json_end_array(json);
	json_end_object(json);
	return NULL;
}

void calls_json_figures(struct json *json, const struct timed_function *function)
{
	const struct latencies *latencies = &function->latencies;

	json_string(json, "name", function->name);
	json_u64(json, "calls", latencies->count + function->unfinished);
	json_u64(json, "unfinished", function->unfinished);
	json_u64(json, "total_ns", latencies->total_ns);
	json_u64(json, "p50_ns", latencies_percentile(latencies, 50));
	json_u64(json, "p99_ns", latencies_percentile(latencies, 99));
	json_u64(json, "max_ns", latencies->max_ns);
}

static struct sonde_error *write_function(struct json *json, const struct call_report *report,
					  const struct timed_function *function)
{
	CLEANUP(cause_finder_freep) struct cause_finder *finder = NULL;

	TRY(cause_finder_new(report, function, &finder));
	json_begin_object(json, NULL);
	calls_json_figures(json, function);
	write_histogram(json, &function->latencies);
	TRY(calls_json_causes(json, finder, function->name, function->slowest.items,
			      causes_count_slow(report, function)));
	json_begin_array(json, "slowest");
	for (size_t i = 0; i < calls_listed_count(report, function); i++)
		TRY(write_call(json, report, finder, function->slowest.items[i]));
	json_end_array(json);
	json_end_object(json);
	return NULL;
}

struct sonde_error *calls_write_json(const struct call_report *report, FILE *stream)
{
	struct json json = json_begin_document(stream);

	json_string(&json, "method", calls_method_name(report));
	json_u64(&json, "probe_cost_ns", calls_probe_cost_ns(report));
	json_double(&json, "watched_share", calls_watched_share(report));
	json_u64(&json, "lost_hits", report->sink.summary.lost_hits);
	quality_write_json(&json, &report->quality);
	json_begin_array(&json, "functions");
	vec_for_each (function, &report->functions)
		TRY(write_function(&json, report, function));
	json_end_array(&json);
	json_end_object(&json);
	return NULL;
}
