#include "record/flight.h"

#include "base/clock.h"
#include "perfdata/cpu_time.h"
#include "perfdata/file/writer.h"
#include "perfdata/framing.h"
#include "perfdata/wall_clock.h"
#include "record/dump_signal.h"
#include "record/file_series.h"
#include "record/live_state.h"
#include "record/recent_records.h"

#define NEVER UINT64_MAX
/* A file ends this long after its cause, by when the waits that were under way have samples. */
#define AFTERMATH_NS (100 * NS_PER_MS)
/* About how far a device's records lag behind its clock. */
#define DEVICE_LAG_NS (200 * NS_PER_MS)
/* Between files that take turns at the request of the pipeline. */
#define SWITCH_REST_NS (10 * NS_PER_SECOND)

struct flight {
	struct flight_options options;
	struct sink_options place;
	struct file_series series;

	/* As of the oldest record in memory or, with none there, of the present. */
	struct live_state *state;
	struct recent_records recent;
	struct buffer native_names;

	/* The file that is being written, if any. */
	struct writer *writer;
	uint64_t samples, prologue_bytes;
	bool has_unflushed;

	uint64_t now_ns;
	/* When the last file ended, and when the next is to: by request, and by the clock. */
	uint64_t cut_ns, requested_ns, scheduled_ns;
	/* The request is the user's, which needs no rest before it. */
	bool is_signalled;
};

static bool is_in_memory(const struct flight *flight)
{
	return flight->options.plan.last_ns;
}

static struct cursor content_of(const struct buffer *records)
{
	return cursor_over(records->bytes.items, records->bytes.count);
}

uint64_t flight_start_ns(const struct flight *flight)
{
	return MAX(flight->now_ns - MIN(flight->options.plan.last_ns, flight->now_ns),
		   flight->recent.dropped_ns);
}

static struct sonde_error *write_record(struct flight *flight, const struct record *record)
{
	flight->samples += record->type == PERF_RECORD_SAMPLE;
	flight->has_unflushed = true;
	return writer_add(flight->writer, record->bytes, record->size_bytes);
}

static struct sonde_error *write_records(struct flight *flight, const struct buffer *records)
{
	struct record record;

	TRY(buffer_check(records));
	for (struct cursor rest = content_of(records);
	     framing_next(&rest, &record) == FRAMING_WHOLE;)
		TRY(write_record(flight, &record));
	return NULL;
}

/* With no file they are dropped, but the pass still keeps the list of wanted addresses short. */
static struct sonde_error *write_jit_names(struct flight *flight, bool is_last)
{
	CLEANUP(buffer_free) struct buffer facts = { 0 };

	if (flight->options.jit_names)
		TRY(jit_names_build(flight->options.jit_names, is_last, &facts));
	return flight->writer ? write_records(flight, &facts) : NULL;
}

static struct sonde_error *begin_file(struct flight *flight, const struct sink *sink)
{
	const struct flight_options *options = &flight->options;
	CLEANUP(buffer_free) struct buffer prologue = { 0 };

	TRY(writer_new(
		&(struct writer_options){ sink->fd, sink->name, false, options->compression_level },
		options->meta, &flight->writer));
	flight->samples = 0;
	TRY(live_state_describe(flight->state, &prologue));
	TRY(write_records(flight, &prologue));
	TRY(write_records(flight, &flight->native_names));
	if (options->jit_names)
		jit_names_rewind(options->jit_names);
	TRY(write_jit_names(flight, true));
	TRY(writer_flush(flight->writer));
	flight->prologue_bytes = writer_size_bytes(flight->writer);
	return NULL;
}

static struct sonde_error *end_file(struct flight *flight, bool is_complete)
{
	TRY(write_jit_names(flight, true));
	TRY(writer_end_round(flight->writer));
	return is_complete ? writer_finish(flight->writer) : writer_flush(flight->writer);
}

static struct sonde_error *publish(struct flight *flight, struct sink *sink, bool is_stamped)
{
	TRY(is_stamped ? file_series_add(&flight->series, sink) : sink_install(sink));
	sink_announce(sink->name, is_stamped ? flight->series.suffix : "", flight->samples,
		      writer_size_bytes(flight->writer), "", flight->options.notes);
	return NULL;
}

static struct sonde_error *write_batch(void *context, struct cursor records)
{
	struct flight *flight = context;
	struct record record;

	while (framing_next(&records, &record) == FRAMING_WHOLE) {
		struct origin origin = { .time_ns = NEVER };

		if (record.type < RECORD_FIRST_USER_TYPE && !live_state_wants(record.type))
			TRY(record_decode_origin(flight->options.meta, &record, &origin));
		if (origin.time_ns >= flight_start_ns(flight))
			TRY(write_record(flight, &record));
	}
	return writer_end_round(flight->writer);
}

static struct sonde_error *write_dump(struct flight *flight, struct sink *sink, bool is_stamped,
				      bool is_complete)
{
	TRY(begin_file(flight, sink));
	TRY(recent_records_read(&flight->recent, write_batch, flight));
	TRY(end_file(flight, is_complete));
	return publish(flight, sink, is_stamped);
}

static struct sonde_error *dump(struct flight *flight, bool is_complete)
{
	CLEANUP(sink_close) struct sink sink = { .fd = -1 };
	struct sonde_error *error = sink_open_unnamed(&sink, flight->place.path)
					    ?: write_dump(flight, &sink, true, is_complete);

	writer_free(TAKE(flight->writer));
	return error;
}

/* The name was not held meanwhile. If another recorder has it now, the samples are still saved. */
static struct sonde_error *dump_at_end(struct flight *flight, bool is_complete)
{
	struct sink *sink = flight->options.sink;

	if (error_discard(sink_open(sink, &flight->place)) || sink->is_stream)
		return dump(flight, is_complete);
	return write_dump(flight, sink, false, is_complete);
}

/* If the user has taken the file away, that is no reason to stop. */
static struct sonde_error *close_file(struct flight *flight, bool is_complete)
{
	TRY(end_file(flight, is_complete));

	struct sonde_error *error = publish(flight, flight->options.sink, true);

	if (!error || sonde_error_code(error) != SONDE_ERROR_NOT_FOUND)
		return error;
	notes_demote(flight->options.notes, error);
	return NULL;
}

static struct sonde_error *switch_file(struct flight *flight)
{
	struct sink *sink = flight->options.sink;

	TRY(close_file(flight, true));
	writer_free(TAKE(flight->writer));
	sink_close(sink);
	TRY(sink_open(sink, &flight->place));
	TRY(flight_prepare(&flight->options.plan, sink));
	TRY(sink_install(sink));
	return begin_file(flight, sink);
}

static void schedule(struct flight *flight)
{
	uint64_t period_ns = flight->options.plan.switch_ns;

	if (!period_ns || __builtin_add_overflow(flight->now_ns, period_ns, &flight->scheduled_ns))
		flight->scheduled_ns = NEVER;
}

void flight_advance(struct flight *flight, uint64_t now_ns)
{
	bool is_first = !flight->now_ns;

	flight->now_ns = MAX(flight->now_ns, now_ns);
	if (is_first && now_ns)
		schedule(flight);
}

/* The files' own part of these totals is not known. */
static bool is_about_whole_run(const struct record *record)
{
	static const char *const keys[] = { FACT_USER_TIME, FACT_SYSTEM_TIME, FACT_OWN_COST,
					    FACT_THROTTLED_TIME, FACT_THROTTLED_CGROUP };
	struct meta_fact fact;

	if (!record_decode_fact(record, &fact))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (equal_string(fact.key, keys[i]))
			return true;
	return false;
}

struct sonde_error *flight_add(struct flight *flight, const struct record *record)
{
	if (is_about_whole_run(record))
		return NULL;
	if (is_in_memory(flight))
		return recent_records_add(&flight->recent, record, flight->now_ns);
	TRY(live_state_follow(flight->state, record));
	return write_record(flight, record);
}

struct sonde_error *flight_add_names(struct flight *flight, const struct buffer *facts)
{
	buffer_append(&flight->native_names, facts->bytes.items, facts->bytes.count);
	TRY(buffer_check(&flight->native_names));
	return flight->writer ? write_records(flight, facts) : NULL;
}

static void request_at(struct flight *flight, uint64_t event_ns, uint64_t earliest_ns)
{
	uint64_t after_ns = MIN(AFTERMATH_NS, flight->options.plan.last_ns / 4 ?: NEVER);

	flight->requested_ns = MIN(flight->requested_ns, MAX(event_ns + after_ns, earliest_ns));
}

static uint64_t end_of_rest_ns(const struct flight *flight)
{
	uint64_t rest_ns = flight->options.plan.last_ns / 2 ?: SWITCH_REST_NS;

	return flight->cut_ns ? flight->cut_ns + rest_ns : 0;
}

/* A request is put off rather than dropped, and never so long that its event would be gone. */
void flight_request(struct flight *flight, uint64_t event_ns)
{
	request_at(flight, event_ns, end_of_rest_ns(flight));
}

/* The records may be far behind the user. */
static void look_for_signal(struct flight *flight)
{
	const struct flight_options *options = &flight->options;

	if (!dump_signal_take())
		return;
	flight->is_signalled = true;
	request_at(flight,
		   options->is_local ? clock_read_ns(options->meta->clock.clock_id)
				     : flight->now_ns + DEVICE_LAG_NS,
		   0);
}

static struct sonde_error *absorb_batch(void *state, struct cursor records)
{
	struct record record;

	while (framing_next(&records, &record) == FRAMING_WHOLE)
		TRY(live_state_follow(state, &record));
	return NULL;
}

static struct sonde_error *expire(struct flight *flight)
{
	uint64_t start_ns = flight_start_ns(flight);

	TRY(recent_records_expire(&flight->recent, start_ns, absorb_batch, flight->state));
	if (flight->recent.dropped_ns > start_ns)
		notes_warn(flight->options.notes,
			   "the samples fill %d MiB, so less time is kept than --last asks for\n"
			   "lower the rate with -F",
			   RECENT_MAX_BYTES >> 20);
	return NULL;
}

struct sonde_error *flight_flush(struct flight *flight)
{
	look_for_signal(flight);
	TRY(write_jit_names(flight, false));
	if (is_in_memory(flight))
		return expire(flight);
	if (TAKE(flight->has_unflushed))
		TRY(writer_end_round(flight->writer));
	return writer_flush(flight->writer);
}

/* A file is never mostly prologue, or a small limit would give each sample a file of its own. */
static bool is_full(const struct flight *flight)
{
	uint64_t limit_bytes = flight->options.plan.switch_bytes;

	return limit_bytes && flight->samples &&
	       writer_size_bytes(flight->writer) >= MAX(limit_bytes, 2 * flight->prologue_bytes);
}

bool flight_is_due(const struct flight *flight)
{
	return flight->now_ns >= MIN(flight->requested_ns, flight->scheduled_ns) || is_full(flight);
}

struct sonde_error *flight_cut(struct flight *flight)
{
	if (flight->now_ns >= flight->requested_ns) {
		flight->requested_ns = NEVER;
		flight->is_signalled = false;
	}
	flight->cut_ns = flight->now_ns;
	schedule(flight);
	if (!is_in_memory(flight))
		return switch_file(flight);
	/* The disk may have room again by the next request. */
	notes_demote(flight->options.notes, dump(flight, true));
	return NULL;
}

struct sonde_error *flight_finish(struct flight *flight, bool is_complete)
{
	if (!is_in_memory(flight))
		return close_file(flight, is_complete);
	look_for_signal(flight);
	/* A request that is still put off has its event in the last file. */
	if (flight->is_signalled ||
	    (flight->requested_ns != NEVER && flight->now_ns >= end_of_rest_ns(flight)))
		notes_demote(flight->options.notes, dump(flight, is_complete));
	return dump_at_end(flight, is_complete);
}

struct sonde_error *flight_prepare(const struct flight_plan *plan, struct sink *sink)
{
	if (!sink->draft_name[0])
		return error_new(SONDE_ERROR_USAGE,
				 "%s writes several files, so it cannot write to %s\n"
				 "give -o a file's name",
				 plan->last_ns ? "--last" : "--switch-output", sink->name);
	if (plan->last_ns)
		sink_close(sink);
	return NULL;
}

struct sonde_error *flight_new(const struct flight_options *options, struct flight **result)
{
	CLEANUP(flight_freep) struct flight *flight = malloc(sizeof(*flight));

	if (!flight)
		return error_no_memory();
	*flight = (struct flight){
		.options = *options,
		.place = { options->sink->name },
		.series = { options->plan.max_files },
		.requested_ns = NEVER,
		.scheduled_ns = NEVER,
	};
	TRY(live_state_new(options->meta, &flight->state));
	if (!is_in_memory(flight))
		TRY(begin_file(flight, options->sink));
	*result = TAKE(flight);
	return NULL;
}

void flight_free(struct flight *flight)
{
	if (!flight)
		return;
	writer_free(flight->writer);
	buffer_free(&flight->native_names);
	recent_records_free(&flight->recent);
	live_state_free(flight->state);
	file_series_free(&flight->series);
	free(flight);
}
