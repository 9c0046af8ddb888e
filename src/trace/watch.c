#include "trace/watch.h"

#include <inttypes.h>

#include "base/clock.h"
#include "perfdata/build.h"
#include "workload/shield.h"

enum {
	/* A workload that keeps stopping must not keep the rings from being read. */
	STOPS_PER_ROUND = 256,
	/* A record has room for less than a command line has. */
	MARK_NAME_BYTES = 4096,
};

static struct watch *watch_of(struct collector *collector)
{
	return container_of(collector, struct watch, collector);
}

static struct sonde_error *watch_open(struct collector *collector,
				      const struct capture_options *capture,
				      const struct sampler *sampler, struct meta *meta UNUSED,
				      struct buffer *records)
{
	struct watch *watch = watch_of(collector);

	watch->capture = capture;
	if (!watch->options.takes_snapshots)
		return NULL;
	return pt_rings_open(&watch->rings, sampler, capture->machine, watch->options.ring_bytes,
			     records);
}

/*
 * A command could call the function before sonde had heard where it was loaded, so it is held at
 * each exec and each library. That takes ptrace, as does a machine with no breakpoint to spare.
 */
static struct sonde_error *watch_start(struct collector *collector)
{
	struct watch *watch = watch_of(collector);
	const struct capture_options *capture = watch->capture;
	bool is_attached = scope_is_attached(capture->scope);

	if (!watch->options.trigger || watch->options.slower_than_ns)
		return NULL;
	shield_leave_job();
	watch->finder.name = watch->options.trigger;
	TRY(live_code_new(capture->notes, &watch->finder.code));
	if (is_attached) {
		struct sonde_error *error =
			hardware_trigger_new(&watch->finder, capture, &watch->hardware);

		if (!error || sonde_error_code(error) != SONDE_ERROR_UNSUPPORTED)
			return error;
		notes_demote(capture->notes,
			     error_advise(error, "the trigger uses ptrace instead"));
	}
	TRY(tracer_new(capture->workload, capture->scope, capture->machine, &watch->tracer));
	return trigger_start(&watch->trigger, &watch->finder, watch->tracer, is_attached);
}

static struct sonde_error *watch_follow(struct collector *collector, const struct record *record)
{
	struct watch *watch = watch_of(collector);

	return watch->hardware ? hardware_trigger_follow(watch->hardware, record) : NULL;
}

static bool has_all_hits(const struct watch *watch)
{
	return watch->options.trigger && watch->hits >= watch->options.hit_count;
}

/* @deed completes a sentence about the trigger. */
static struct sonde_error *take_hit(struct watch *watch, const struct trigger_hit *hit,
				    const char *deed, struct buffer *records)
{
	CLEANUP(buffer_free) struct buffer fact = { 0 };

	watch->hits++;
	buffer_printf(&fact, "%" PRIu64 " %d %d %.*s", hit->time_ns, hit->pid, hit->tid,
		      MARK_NAME_BYTES, watch->options.trigger);
	TRY(buffer_check(&fact));
	build_fact(records, FACT_TRIGGER, buffer_string(&fact));
	if (watch->options.takes_snapshots)
		TRY(pt_rings_snapshot(&watch->rings, !has_all_hits(watch), records));
	notes_inform(watch->capture->notes, "%s %s (%u of %u)", watch->options.trigger, deed,
		     watch->hits, watch->options.hit_count);
	return NULL;
}

static struct sonde_error *poll_hardware(struct watch *watch, struct buffer *records)
{
	CLEANUP(vec_free) trigger_hit_vec hits = { 0 };

	TRY(hardware_trigger_read(watch->hardware, &hits));
	for (size_t i = 0; i < hits.count && !has_all_hits(watch); i++)
		TRY(take_hit(watch, &hits.items[i], "was called", records));
	return NULL;
}

static struct sonde_error *take_stop(struct watch *watch, const struct stop *stop,
				     struct buffer *records)
{
	bool is_hit;

	TRY(trigger_take(&watch->trigger, stop, &is_hit));
	if (!is_hit)
		return NULL;

	uint64_t time_ns = watch->options.takes_snapshots ? pt_rings_time_ns(&watch->rings)
							  : clock_monotonic_ns();

	return take_hit(
		watch,
		&(struct trigger_hit){ time_ns, stop->tracee->process->pid, stop->tracee->tid },
		"was called", records);
}

static struct sonde_error *poll_tracer(struct watch *watch, struct buffer *records)
{
	struct stop stop;

	for (int i = 0; i < STOPS_PER_ROUND; i++) {
		TRY(tracer_next(watch->tracer, &stop));
		if (stop.kind == STOP_NONE)
			break;
		TRY(take_stop(watch, &stop, records));
		if (has_all_hits(watch))
			break;
		trigger_resume(&stop);
	}
	return NULL;
}

static struct sonde_error *note_call(struct call_sink *sink, const struct timed_call *call)
{
	struct watch *watch = container_of(sink, struct watch, timed_calls);

	if (call->flags & CALL_IS_UNFINISHED || call->duration_ns < watch->options.slower_than_ns)
		return NULL;
	return vec_push(&watch->slow_calls, *call);
}

/* Calls are timed on CLOCK_MONOTONIC, and Intel PT has a clock of its own. */
static uint64_t recorded_time_ns(const struct watch *watch, uint64_t monotonic_ns)
{
	if (!watch->options.takes_snapshots)
		return monotonic_ns;

	uint64_t now_ns = pt_rings_time_ns(&watch->rings);
	uint64_t age_ns = clock_monotonic_ns() - monotonic_ns;

	return now_ns - MIN(age_ns, now_ns);
}

static struct sonde_error *take_slow_calls(struct watch *watch, struct buffer *records)
{
	for (size_t i = 0; i < watch->slow_calls.count && !has_all_hits(watch); i++) {
		const struct timed_call *call = &watch->slow_calls.items[i];
		struct trigger_hit hit = { recorded_time_ns(watch, call->end_ns), call->pid,
					   call->tid };
		char deed[64];

		snprintf(deed, sizeof(deed), "took %.3f ms", (double)call->duration_ns / NS_PER_MS);
		TRY(take_hit(watch, &hit, deed, records));
	}
	watch->slow_calls.count = 0;
	return NULL;
}

static struct sonde_error *watch_poll(struct collector *collector, struct buffer *records,
				      bool *has_enough)
{
	struct watch *watch = watch_of(collector);

	TRY(take_slow_calls(watch, records));
	if (watch->hardware)
		TRY(poll_hardware(watch, records));
	if (watch->tracer)
		TRY(poll_tracer(watch, records));
	*has_enough |= has_all_hits(watch);
	return NULL;
}

static void disarm(struct watch *watch)
{
	if (watch->hardware)
		hardware_trigger_free(TAKE(watch->hardware));
	if (watch->tracer)
		tracer_free(TAKE(watch->tracer));
}

static struct sonde_error *watch_finish(struct collector *collector, struct buffer *records)
{
	struct watch *watch = watch_of(collector);

	disarm(watch);
	TRY(take_slow_calls(watch, records));
	if (watch->options.trigger && !watch->options.slower_than_ns && !watch->hits)
		notes_demote(watch->capture->notes, entry_finder_explain_miss(&watch->finder));
	if (!watch->options.takes_snapshots || watch->hits)
		return NULL;
	return pt_rings_snapshot(&watch->rings, false, records);
}

static void watch_close(struct collector *collector)
{
	struct watch *watch = watch_of(collector);

	disarm(watch);
	vec_free(&watch->slow_calls);
	entry_finder_free(&watch->finder);
	live_code_freep(&watch->finder.code);
	pt_rings_close(&watch->rings);
}

struct watch watch_make(const struct watch_options *options)
{
	return (struct watch){
		.collector = { watch_open, watch_start, watch_follow, watch_poll, watch_finish,
			       watch_close },
		.options = *options,
		.timed_calls = { note_call },
	};
}
