#include "perfdata/calls.h"

#include "perfdata/build.h"

static void build_struct(struct buffer *out, uint32_t type, const void *bytes, size_t size_bytes)
{
	size_t begin = build_begin(out, type, 0);

	buffer_append(out, bytes, size_bytes);
	build_end(out, begin);
}

void build_call(struct buffer *out, const struct timed_call *call)
{
	build_struct(out, RECORD_CALL, call, sizeof(*call));
}

void build_call_summary(struct buffer *out, const struct call_summary *summary)
{
	build_struct(out, RECORD_CALL_SUMMARY, summary, sizeof(*summary));
}

struct sonde_error *call_sink_take(struct call_sink *sink, const struct record *record)
{
	struct cursor body = record_body(record);
	struct timed_call call;
	const void *bytes = cursor_bytes(
		&body, record->type == RECORD_CALL ? sizeof(call) : sizeof(sink->summary));

	TRY(cursor_check(&body, "the record of a call"));
	if (record->type == RECORD_CALL_SUMMARY) {
		memcpy(&sink->summary, bytes, sizeof(sink->summary));
		return NULL;
	}
	memcpy(&call, bytes, sizeof(call));
	if (call.end_ns < call.start_ns || call.duration_ns > call.end_ns - call.start_ns)
		cursor_fail(&body);
	TRY(cursor_check(&body, "the record of a call"));
	if (sink->slow_ns && call.duration_ns >= sink->slow_ns)
		sink->slow_end_ns = call.end_ns;
	return sink->add ? sink->add(sink, &call) : NULL;
}
