/*
 * A new rate would reach only the tasks that start later, and stay with them for life. So every
 * task inherits twins of the event at the other rates, and they take turns. They write alike into
 * the same rings, and each sample states its own period.
 */
#include "collect/short_tasks.h"

#include "base/clock.h"
#include "capture/capture.h"
#include "capture/sampler.h"
#include "capture/sampling.h"
#include "perfdata/truncation.h"

/* How far back the figures below look. */
#define MEMORY_NS (200 * NS_PER_MS)
/* The share of the time that the usual rate would miss, above which a faster one takes over. */
#define SPEED_UP_SHARE 0.08
#define SLOW_DOWN_SHARE 0.04

enum {
	/* A script's few first commands are no reason to sample faster. */
	FEWEST_EXITS = 8,
};

/* Dear samples take one step down, and short tasks one step up. */
enum rate {
	RATE_SLOW,
	RATE_MEDIUM,
	RATE_FAST,
	RATE_COUNT
};

static const uint64_t twin_hz[RATE_COUNT] = { SAMPLING_WAKING_HZ, 991, 7919 };

struct short_tasks {
	struct collector collector;
	enum sample_cost cost;
	const collector_vec *collectors;
	const struct opened_events *own;
	/* They borrow its events and places. Where there are no descriptors, there is no twin. */
	struct opened_events twins[RATE_COUNT];
	enum rate own_rate, rate;
	bool are_tasks_short;

	uint64_t polled_ns;
	/* Both fade over time. */
	double exits, sampled_seconds;
};

static struct short_tasks *short_tasks_of(struct collector *collector)
{
	return container_of(collector, struct short_tasks, collector);
}

static uint64_t hz_of(const struct short_tasks *state, enum rate rate)
{
	return rate == state->own_rate ? state->own->list->events.items[0].attr.sample_freq
				       : twin_hz[rate];
}

static const struct opened_events *events_of(const struct short_tasks *state, enum rate rate)
{
	return rate == state->own_rate ? state->own : &state->twins[rate];
}

static struct sonde_error *open_twin(struct short_tasks *state, enum rate rate,
				     const struct sampler *sampler, struct meta *meta)
{
	const struct event_list *own = state->own->list;
	CLEANUP(event_list_free) struct event_list twins = { .request_count = 1 };

	TRY(vec_append(&twins.events, own->events.items, own->events.count));
	vec_for_each (twin, &twins.events) {
		twin->attr.sample_freq = twin_hz[rate];
		twin->attr.enable_on_exec = 0;
		if (twin->may_shrink_copy && rate > state->own_rate)
			twin->attr.sample_stack_user = MODEST_COPY_BYTES;
	}
	TRY(event_list_open(&twins, &state->own->places, UNSUPPORTED_FAILS, NULL,
			    &state->twins[rate].fds));
	return sampler_add_twins(sampler, &state->twins[rate].fds, meta);
}

/* A CPU with several core types has an event for each. */
static struct sonde_error *switch_siblings(const struct opened_events *opened, bool on)
{
	for (size_t i = 0; i < opened->list->events.count; i++)
		TRY(opened_events_switch(opened, i, on));
	return NULL;
}

static bool needs_twin(const struct short_tasks *state, enum rate rate)
{
	return rate == state->own_rate + 1 ||
	       (rate == RATE_SLOW && state->cost == SAMPLES_MAY_TURN_DEAR);
}

/* A profile is whole without the twins, so they may fail. */
static struct sonde_error *short_tasks_open(struct collector *collector,
					    const struct capture_options *options,
					    const struct sampler *sampler, struct meta *meta,
					    struct buffer *records UNUSED)
{
	struct short_tasks *state = short_tasks_of(collector);
	uint64_t limit_hz =
		machine_kernel_setting(options->machine, "perf_event_max_sample_rate", INT64_MAX);

	state->collectors = &options->collectors;
	state->own = &sampler->sampled;
	for (enum rate rate = 0; rate < RATE_COUNT; rate++) {
		state->twins[rate].list = state->own->list;
		if (needs_twin(state, rate) && limit_hz >= 2 * twin_hz[rate] &&
		    error_discard(open_twin(state, rate, sampler, meta)))
			event_fds_close(&state->twins[rate].fds);
	}
	return NULL;
}

static struct sonde_error *short_tasks_start(struct collector *collector)
{
	short_tasks_of(collector)->polled_ns = clock_monotonic_ns();
	return NULL;
}

static struct sonde_error *short_tasks_follow(struct collector *collector,
					      const struct record *record)
{
	struct short_tasks *state = short_tasks_of(collector);

	if (record->type == PERF_RECORD_EXIT)
		state->exits++;
	else if (record->type == PERF_RECORD_SAMPLE)
		state->sampled_seconds += 1 / (double)hz_of(state, state->rate);
	return NULL;
}

/* Each also reports mappings and tasks, so for a moment both are on rather than neither. */
static struct sonde_error *change_rate(struct short_tasks *state, enum rate rate)
{
	if (rate == state->rate || !events_of(state, rate)->fds.place_count)
		return NULL;
	TRY(switch_siblings(events_of(state, rate), true));
	TRY(switch_siblings(events_of(state, state->rate), false));
	state->rate = rate;
	return NULL;
}

static enum rate usual_rate(const struct short_tasks *state)
{
	vec_for_each (other, state->collectors)
		if ((*other)->wakes_for_each_sample)
			return RATE_SLOW;
	return state->own_rate;
}

static struct sonde_error *short_tasks_poll(struct collector *collector,
					    struct buffer *records UNUSED, bool *has_enough UNUSED)
{
	struct short_tasks *state = short_tasks_of(collector);
	uint64_t now_ns = clock_monotonic_ns();
	double kept = (double)MEMORY_NS / (double)(MEMORY_NS + now_ns - state->polled_ns);
	enum rate usual = usual_rate(state);
	/* On average, a task ends half way through a period. */
	double missed = state->exits / 2 / (double)hz_of(state, usual);
	double whole = missed + state->sampled_seconds;

	state->are_tasks_short =
		state->are_tasks_short
			? state->exits >= 1 && missed > SLOW_DOWN_SHARE * whole
			: state->exits >= FEWEST_EXITS && missed > SPEED_UP_SHARE * whole;
	state->polled_ns = now_ns;
	state->exits *= kept;
	state->sampled_seconds *= kept;
	return change_rate(state, usual + state->are_tasks_short);
}

static struct sonde_error *short_tasks_finish(struct collector *collector,
					      struct buffer *records UNUSED)
{
	struct short_tasks *state = short_tasks_of(collector);

	return switch_siblings(events_of(state, state->rate), false);
}

static void short_tasks_close(struct collector *collector)
{
	struct short_tasks *state = short_tasks_of(collector);

	for (enum rate rate = 0; rate < RATE_COUNT; rate++)
		event_fds_close(&state->twins[rate].fds);
	free(state);
}

struct sonde_error *short_tasks_new(enum sample_cost cost, struct collector **collector)
{
	struct short_tasks *state = malloc(sizeof(*state));

	if (!state)
		return error_no_memory();
	*state = (struct short_tasks){ { short_tasks_open, short_tasks_start, short_tasks_follow,
					 short_tasks_poll, short_tasks_finish, short_tasks_close },
				       cost };
	state->rate = state->own_rate = cost == SAMPLES_DEAR ? RATE_SLOW : RATE_MEDIUM;
	*collector = &state->collector;
	return NULL;
}
