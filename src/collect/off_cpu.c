#include "collect/off_cpu.h"

#include "base/clock.h"
#include "capture/capture.h"
#include "capture/sampler.h"
#include "collect/sleepers.h"
#include "collect/throttling.h"
#include "perfdata/wall_clock.h"

/*
 * A copy of the stack at each switch can cost more than the program's own work. So while switches
 * are that frequent, the kernel takes stacks only for one round in each cycle.
 */
#define CYCLE_NS (40 * NS_PER_MS)
#define BUSY_SWITCH_NS (50 * NS_PER_US)

enum {
	ROUNDS_PER_CYCLE = 20,
	/* Samples of wake-ups and of contention, of which a switch usually has this many. */
	CAUSES_PER_SWITCH = 2,
};

struct off_cpu {
	struct collector collector;
	const struct capture_options *options;
	const struct sampler *sampler;
	const struct meta *meta;
	struct sleepers *sleepers;
	struct throttling throttling;

	/* NO_EVENT if the kernel may not be sampled. The events after it are rationed with it. */
	uint32_t stacks_event;
	uint64_t cycle_start_ns, switches, causes;
	bool is_busy, takes_stacks;
};

static struct off_cpu *off_cpu_of(struct collector *collector)
{
	return container_of(collector, struct off_cpu, collector);
}

static struct sonde_error *off_cpu_open(struct collector *collector,
					const struct capture_options *options,
					const struct sampler *sampler, struct meta *meta,
					struct buffer *records UNUSED)
{
	struct off_cpu *off_cpu = off_cpu_of(collector);

	off_cpu->options = options;
	off_cpu->sampler = sampler;
	TRY(sleepers_new(meta, &options->collectors, &off_cpu->sleepers));
	collector->round_ms = sleepers_interval_ms(off_cpu->sleepers);
	off_cpu->stacks_event = wait_stacks_event(meta);
	if (meta->events.items[off_cpu->stacks_event].attr.exclude_kernel)
		off_cpu->stacks_event = NO_EVENT;
	off_cpu->meta = meta;
	off_cpu->takes_stacks = true;
	off_cpu->cycle_start_ns = clock_monotonic_ns();
	return NULL;
}

static struct sonde_error *off_cpu_start(struct collector *collector)
{
	struct off_cpu *off_cpu = off_cpu_of(collector);
	const struct capture_options *options = off_cpu->options;

	if (scope_is_attached(options->scope))
		vec_for_each (place, &off_cpu->sampler->sampled.places.list)
			TRY(sleepers_add(off_cpu->sleepers, place->pid, place->tid));
	return throttling_begin(&off_cpu->throttling, options->machine, options->scope,
				workload_pid(options->workload));
}

static struct sonde_error *off_cpu_follow(struct collector *collector, const struct record *record)
{
	struct off_cpu *off_cpu = off_cpu_of(collector);

	off_cpu->switches += record_is_switch(record) && record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	if (record->type == PERF_RECORD_SAMPLE &&
	    off_cpu->sampler->sampled.list->events.count > 2) {
		struct origin origin;

		/* Wake-ups and contention can be frequent where switches are not. */
		TRY(record_decode_origin(off_cpu->meta, record, &origin));
		off_cpu->causes += origin.event > off_cpu->stacks_event;
	}
	return sleepers_note(off_cpu->sleepers, record);
}

static struct sonde_error *ration_stacks(struct off_cpu *off_cpu)
{
	const struct opened_events *sampled = &off_cpu->sampler->sampled;
	uint64_t now_ns = clock_monotonic_ns(), elapsed_ns = now_ns - off_cpu->cycle_start_ns;
	bool starts_cycle = elapsed_ns >= CYCLE_NS;

	if (starts_cycle) {
		uint64_t switches = TAKE(off_cpu->switches);
		/* While they are rationed, those are seen for only one round. */
		uint64_t causes = TAKE(off_cpu->causes) * (off_cpu->is_busy ? ROUNDS_PER_CYCLE : 1);

		off_cpu->is_busy =
			MAX(switches, causes / CAUSES_PER_SWITCH) * BUSY_SWITCH_NS > elapsed_ns;
		off_cpu->cycle_start_ns = now_ns;
		sleepers_stand_in(off_cpu->sleepers, off_cpu->is_busy);
		off_cpu->collector.round_ms = sleepers_interval_ms(off_cpu->sleepers);
	}
	if (off_cpu->takes_stacks == (starts_cycle || !off_cpu->is_busy))
		return NULL;
	off_cpu->takes_stacks = !off_cpu->takes_stacks;
	for (size_t i = off_cpu->stacks_event; i < sampled->list->events.count; i++)
		TRY(opened_events_switch(sampled, i, off_cpu->takes_stacks));
	return NULL;
}

static struct sonde_error *off_cpu_poll(struct collector *collector, struct buffer *records,
					bool *has_enough UNUSED)
{
	struct off_cpu *off_cpu = off_cpu_of(collector);

	TRY(sleepers_read(off_cpu->sleepers, records));
	return off_cpu->stacks_event == NO_EVENT ? NULL : ration_stacks(off_cpu);
}

static struct sonde_error *off_cpu_finish(struct collector *collector, struct buffer *records)
{
	struct off_cpu *off_cpu = off_cpu_of(collector);

	sleepers_finish(off_cpu->sleepers, records);
	throttling_report(&off_cpu->throttling, records);
	return NULL;
}

static void off_cpu_close(struct collector *collector)
{
	struct off_cpu *off_cpu = off_cpu_of(collector);

	sleepers_free(off_cpu->sleepers);
	throttling_free(&off_cpu->throttling);
	free(off_cpu);
}

struct sonde_error *off_cpu_new(struct collector **collector)
{
	struct off_cpu *off_cpu = malloc(sizeof(*off_cpu));

	if (!off_cpu)
		return error_no_memory();
	*off_cpu = (struct off_cpu){ { off_cpu_open, off_cpu_start, off_cpu_follow, off_cpu_poll,
				       off_cpu_finish, off_cpu_close } };
	*collector = &off_cpu->collector;
	return NULL;
}
