/* The formats of `sonde calls`. Write errors stay on the stream. */
#pragma once

#include <stdio.h>

#include "format/json.h"
#include "views/calls/causes.h"

typedef struct sonde_error *calls_writer(const struct call_report *report, FILE *stream);

MUST_CHECK calls_writer calls_write_text, calls_write_json, calls_write_perfetto;
/* The report must have its moments. */
MUST_CHECK calls_writer calls_write_html;

/*
 * The members of the object of a function, and of one of its calls, that JSON and the page share.
 */
void calls_json_figures(struct json *json, const struct timed_function *function);
void calls_json_call(struct json *json, const struct kept_call *kept);
MUST_CHECK struct sonde_error *calls_json_causes(struct json *json, struct cause_finder *finder,
						 const char *function, const uint32_t *calls,
						 size_t count);

static inline bool calls_are_all_in_kernel(const struct call_report *report)
{
	return report->has_kernel_calls && !report->has_user_calls;
}

/* 0 if it is not known. */
static inline uint64_t calls_probe_cost_ns(const struct call_report *report)
{
	return calls_are_all_in_kernel(report) ? 0 : report->sink.summary.probe_cost_ns;
}

static inline const char *calls_method_name(const struct call_report *report)
{
	if (calls_are_all_in_kernel(report))
		return "kprobe";
	return report->sink.summary.method == PROBE_UPROBE ? "uprobe" : "breakpoint";
}
