#include "branch/watch.h"

#include <inttypes.h>

#include "base/clock.h"
#include "perfdata/build.h"

enum {
	/* A workload that keeps stopping must not keep the rings from being read. */
	STOPS_PER_ROUND = 256,
	/* A record has room for less than a command line has. */
	MARK_NAME_BYTES = 4096,
};

static struct watch *watch_of(struct capture_addon *addon)
{
	return container_of(addon, struct watch, addon);
}

static struct sonde_error *watch_open(struct capture_addon *addon,
				      const struct capture_options *capture,
				      const struct sampler *sampler, struct buffer *records)
{
	struct watch *watch = watch_of(addon);

	watch->capture = capture;
	if (!watch->options.takes_snapshots)
		return NULL;
	return pt_rings_open(&watch->rings, sampler, capture->machine, watch->options.ring_bytes,
			     records);
}

static struct sonde_error *watch_start(struct capture_addon *addon)
{
	struct watch *watch = watch_of(addon);
	const struct capture_options *capture = watch->capture;

	if (!watch->options.trigger)
		return NULL;
	TRY(live_code_new(capture->notes, &watch->code));
	TRY(tracer_new(capture->workload, capture->scope, capture->machine, &watch->tracer));
	return trigger_new(watch->options.trigger, watch->tracer, watch->code,
			   scope_is_attached(capture->scope), &watch->trigger);
}

static bool has_all_hits(const struct watch *watch)
{
	return watch->trigger && watch->hits >= watch->options.hit_count;
}

static struct sonde_error *report_hit(const struct watch *watch, const struct tracee *tracee,
				      struct buffer *records)
{
	CLEANUP(buffer_free) struct buffer hit = { 0 };
	uint64_t time_ns = watch->options.takes_snapshots ? pt_rings_time_ns(&watch->rings)
							  : clock_monotonic_ns();

	buffer_printf(&hit, "%" PRIu64 " %d %d %.*s", time_ns, tracee->process->pid, tracee->tid,
		      MARK_NAME_BYTES, watch->options.trigger);
	build_fact(records, FACT_TRIGGER, buffer_string(&hit));
	return buffer_check(&hit);
}

/* The thread waits at the trigger meanwhile, so what led there is not overwritten. */
static struct sonde_error *take_hit(struct watch *watch, const struct tracee *tracee,
				    struct buffer *records)
{
	watch->hits++;
	TRY(report_hit(watch, tracee, records));
	if (watch->options.takes_snapshots)
		TRY(pt_rings_snapshot(&watch->rings, !has_all_hits(watch), records));
	if (watch->options.on_hit)
		watch->options.on_hit(&watch->options, watch->hits);
	return NULL;
}

static struct sonde_error *watch_poll(struct capture_addon *addon, struct buffer *records,
				      bool *has_enough)
{
	struct watch *watch = watch_of(addon);
	struct stop stop;
	bool hit;

	for (int i = 0; watch->tracer && i < STOPS_PER_ROUND; i++) {
		TRY(tracer_next(watch->tracer, &stop));
		if (stop.kind == STOP_NONE)
			break;
		TRY(trigger_take(watch->trigger, &stop, &hit));
		if (hit)
			TRY(take_hit(watch, stop.tracee, records));
		*has_enough = has_all_hits(watch);
		if (*has_enough)
			break;
		trigger_resume(&stop);
	}
	return NULL;
}

static struct sonde_error *watch_finish(struct capture_addon *addon, struct buffer *records)
{
	struct watch *watch = watch_of(addon);

	if (watch->tracer)
		tracer_free(TAKE(watch->tracer));
	if (watch->trigger && !watch->hits)
		notes_demote(watch->capture->notes, trigger_explain_miss(watch->trigger));
	if (!watch->options.takes_snapshots || watch->hits)
		return NULL;
	return pt_rings_snapshot(&watch->rings, false, records);
}

static void watch_close(struct capture_addon *addon)
{
	struct watch *watch = watch_of(addon);

	tracer_freep(&watch->tracer);
	trigger_freep(&watch->trigger);
	live_code_freep(&watch->code);
	pt_rings_close(&watch->rings);
}

struct watch watch_make(const struct watch_options *options)
{
	return (struct watch){
		.addon = { watch_open, watch_start, watch_poll, watch_finish, watch_close },
		.options = *options,
	};
}
