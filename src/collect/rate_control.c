/*
 * A new rate would reach only the tasks that start later, and stay with them for life. So every
 * task inherits twins of the event at the other rates, and they take turns. They write alike into
 * the same rings, and each sample states its own period.
 */
#include "collect/rate_control.h"

#include <inttypes.h>

#include "base/clock.h"
#include "capture/capture.h"
#include "capture/sampler.h"
#include "capture/sampling.h"
#include "collect/capacity.h"
#include "perfdata/truncation.h"

/* How far back the figures below look. */
#define MEMORY_NS (200 * NS_PER_MS)
/* The share of the time that the usual rate would miss, above which a faster one takes over. */
#define SPEED_UP_SHARE 0.08
#define SLOW_DOWN_SHARE 0.04
/* To lose this share shows that the samples take longer than was allowed for, as deep stacks do. */
#define OVERLOAD_SHARE 0.2
/* A faster rate must fit with room to spare, or two rates would keep taking turns. */
#define SPEED_UP_LOAD 0.75

enum {
	/* A script's few first commands are no reason to sample faster. */
	FEWEST_EXITS = 8,
	FAST_HZ = 7919,
};

/* Dear samples and many busy CPUs take a step down, and short tasks a step up. */
enum rate {
	RATE_SLOW,
	RATE_MEDIUM,
	RATE_FAST,
	RATE_COUNT
};

struct rate_control {
	struct collector collector;
	enum sample_cost cost;
	const struct capture_options *options;
	const struct opened_events *own;
	/* They borrow its events and places. Where there are no descriptors, there is no twin. */
	struct opened_events twins[RATE_COUNT];
	uint64_t hz[RATE_COUNT];
	enum rate own_rate, rate;
	bool are_tasks_short, has_told_of_load;
	struct capacity capacity;

	uint64_t polled_ns;
	/* These fade over time. What was sampled includes what was lost. */
	double exits, elapsed_seconds, sampled_seconds, lost_seconds;
};

static struct rate_control *rate_control_of(struct collector *collector)
{
	return container_of(collector, struct rate_control, collector);
}

static const struct opened_events *events_of(const struct rate_control *state, enum rate rate)
{
	return rate == state->own_rate ? state->own : &state->twins[rate];
}

static struct sonde_error *open_twin(struct rate_control *state, enum rate rate,
				     const struct sampler *sampler, struct meta *meta)
{
	const struct event_list *own = state->own->list;
	CLEANUP(event_list_free) struct event_list twins = { .request_count = 1 };

	TRY(vec_append(&twins.events, own->events.items, own->events.count));
	vec_for_each (twin, &twins.events) {
		twin->attr.sample_freq = state->hz[rate];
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

static void choose_rates(struct rate_control *state)
{
	uint64_t own_hz = state->own->list->events.items[0].attr.sample_freq;

	state->hz[RATE_SLOW] = state->cost == SAMPLES_CHEAP ? own_hz / 4 : SAMPLING_WAKING_HZ;
	state->hz[RATE_MEDIUM] = SAMPLING_COPYING_HZ;
	state->hz[RATE_FAST] = FAST_HZ;
	state->hz[state->own_rate] = own_hz;
}

static bool needs_twin(const struct rate_control *state, enum rate rate)
{
	uint64_t most_samples =
		cpu_set_count(&state->own->places.cpus) * state->hz[state->own_rate];

	if (rate < state->own_rate)
		return state->cost == SAMPLES_MAY_TURN_DEAR || most_samples > CAPACITY_LEAST;
	return rate == state->own_rate + 1;
}

/* A profile is whole without the twins, so they may fail. */
static struct sonde_error *rate_control_open(struct collector *collector,
					     const struct capture_options *options,
					     const struct sampler *sampler, struct meta *meta,
					     struct buffer *records UNUSED)
{
	struct rate_control *state = rate_control_of(collector);
	uint64_t limit_hz =
		machine_kernel_setting(options->machine, "perf_event_max_sample_rate", INT64_MAX);

	state->options = options;
	state->own = &sampler->sampled;
	state->capacity.full = (double)sampling_capacity(&state->own->list->events.items[0].attr);
	choose_rates(state);
	for (enum rate rate = 0; rate < RATE_COUNT; rate++) {
		state->twins[rate].list = state->own->list;
		if (needs_twin(state, rate) && limit_hz >= 2 * state->hz[rate] &&
		    error_discard(open_twin(state, rate, sampler, meta)))
			event_fds_close(&state->twins[rate].fds);
	}
	return NULL;
}

static struct sonde_error *rate_control_start(struct collector *collector)
{
	rate_control_of(collector)->polled_ns = clock_monotonic_ns();
	return NULL;
}

static struct sonde_error *rate_control_follow(struct collector *collector,
					       const struct record *record)
{
	struct rate_control *state = rate_control_of(collector);
	double period_seconds = 1 / (double)state->hz[state->rate];
	uint64_t lost = 0;

	if (record->type == PERF_RECORD_LOST)
		TRY(record_decode_lost(record, &lost));
	state->exits += record->type == PERF_RECORD_EXIT;
	state->lost_seconds += (double)lost * period_seconds;
	state->sampled_seconds +=
		(double)(lost + (record->type == PERF_RECORD_SAMPLE)) * period_seconds;
	return NULL;
}

static bool can_sample_at(const struct rate_control *state, enum rate rate)
{
	return events_of(state, rate)->fds.place_count;
}

/* Each also reports mappings and tasks, so for a moment both are on rather than neither. */
static struct sonde_error *change_rate(struct rate_control *state, enum rate rate)
{
	if (rate == state->rate || !can_sample_at(state, rate))
		return NULL;
	TRY(switch_siblings(events_of(state, rate), true));
	TRY(switch_siblings(events_of(state, state->rate), false));
	state->rate = rate;
	return NULL;
}

static enum rate usual_rate(const struct rate_control *state)
{
	vec_for_each (other, &state->options->collectors)
		if ((*other)->wakes_for_each_sample)
			return RATE_SLOW;
	return state->own_rate;
}

static void judge_tasks(struct rate_control *state, enum rate usual)
{
	/* On average, a task ends half way through a period. */
	double missed = state->exits / 2 / (double)state->hz[usual];
	double whole = missed + state->sampled_seconds;

	state->are_tasks_short =
		state->are_tasks_short
			? state->exits >= 1 && missed > SLOW_DOWN_SHARE * whole
			: state->exits >= FEWEST_EXITS && missed > SPEED_UP_SHARE * whole;
}

/* The samples a second that @rate would give now. */
static double load_at(const struct rate_control *state, enum rate rate)
{
	return state->sampled_seconds / state->elapsed_seconds * (double)state->hz[rate];
}

static enum rate bearable_rate(struct rate_control *state, enum rate rate)
{
	if (state->lost_seconds > OVERLOAD_SHARE * state->sampled_seconds)
		capacity_note_overload(&state->capacity, load_at(state, state->rate),
				       state->polled_ns);

	double capacity = capacity_at(&state->capacity, state->polled_ns);

	while (rate > RATE_SLOW && can_sample_at(state, rate - 1) &&
	       load_at(state, rate) > capacity * (rate > state->rate ? SPEED_UP_LOAD : 1))
		rate--;
	return rate;
}

static void tell_of_load(struct rate_control *state, enum rate rate)
{
	if (state->has_told_of_load)
		return;
	state->has_told_of_load = true;
	notes_inform(state->options->notes,
		     "to keep up, sampling drops to %" PRIu64
		     " Hz while this many CPUs are busy; -F sets a fixed rate",
		     state->hz[rate]);
}

static struct sonde_error *rate_control_poll(struct collector *collector,
					     struct buffer *records UNUSED, bool *has_enough UNUSED)
{
	struct rate_control *state = rate_control_of(collector);
	uint64_t passed_ns = clock_monotonic_ns() - state->polled_ns;
	double kept = (double)MEMORY_NS / (double)(MEMORY_NS + passed_ns);
	enum rate usual = usual_rate(state);

	state->polled_ns += passed_ns;
	state->elapsed_seconds += (double)passed_ns / NS_PER_SECOND;
	judge_tasks(state, usual);

	enum rate rate = bearable_rate(state, usual + state->are_tasks_short);

	if (rate < usual)
		tell_of_load(state, rate);
	state->exits *= kept;
	state->elapsed_seconds *= kept;
	state->sampled_seconds *= kept;
	state->lost_seconds *= kept;
	return change_rate(state, rate);
}

static struct sonde_error *rate_control_finish(struct collector *collector,
					       struct buffer *records UNUSED)
{
	struct rate_control *state = rate_control_of(collector);

	return switch_siblings(events_of(state, state->rate), false);
}

static void rate_control_close(struct collector *collector)
{
	struct rate_control *state = rate_control_of(collector);

	for (enum rate rate = 0; rate < RATE_COUNT; rate++)
		event_fds_close(&state->twins[rate].fds);
	free(state);
}

struct sonde_error *rate_control_new(enum sample_cost cost, struct collector **collector)
{
	struct rate_control *state = malloc(sizeof(*state));

	if (!state)
		return error_no_memory();
	*state = (struct rate_control){ { rate_control_open, rate_control_start,
					  rate_control_follow, rate_control_poll,
					  rate_control_finish, rate_control_close },
					cost };
	state->rate = state->own_rate = cost == SAMPLES_DEAR ? RATE_SLOW : RATE_MEDIUM;
	*collector = &state->collector;
	return NULL;
}
