/*
 * A new rate would reach only the tasks that start later, and stay with them for life. So every
 * task inherits a faster twin of the event, and the two take turns. They write alike into the same
 * rings, and each sample states its own period.
 */
#include "collect/short_tasks.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "capture/capture.h"
#include "capture/sampler.h"

/* How far back the figures below look. */
#define MEMORY_NS (200 * NS_PER_MS)
/* The share of the time that the usual rate would miss, above which the twin takes over. */
#define SPEED_UP_SHARE 0.08
#define SLOW_DOWN_SHARE 0.04

enum {
	FAST_HZ = 7919,
	/* A script's few first commands are no reason to sample faster. */
	FEWEST_EXITS = 8,
};

struct short_tasks {
	struct collector collector;
	const struct opened_events *usual;
	/* It borrows the usual one's events and places. Without descriptors, there is no twin. */
	struct opened_events twin;
	bool is_fast;

	uint64_t polled_ns;
	/* Both fade over time. Samples count in periods of the usual rate. */
	double exits, samples;
};

static struct short_tasks *short_tasks_of(struct collector *collector)
{
	return container_of(collector, struct short_tasks, collector);
}

static const struct event *usual_event(const struct short_tasks *state)
{
	return &state->usual->list->events.items[0];
}

static struct sonde_error *open_twin(struct short_tasks *state, const struct sampler *sampler)
{
	struct event twin = *usual_event(state);
	struct event_list list = { { &twin, 1 }, 1 };
	const struct places *places = &state->usual->places;

	twin.attr.sample_freq = FAST_HZ;
	twin.attr.enable_on_exec = 0;
	TRY(event_list_open(&list, places, UNSUPPORTED_FAILS, NULL, &state->twin.fds));
	for (size_t i = 0; i < places->list.count; i++) {
		const int_vec *ring_fds = &sampler->rings.items[places->list.items[i].cpu].fds;
		int fd = event_fd(&state->twin.fds, 0, i);

		if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fds->items[0]) < 0)
			return error_os(errno, "cannot make events share a ring buffer");
	}
	return NULL;
}

/* The twin only sharpens a profile that is whole without it, so it may fail. */
static struct sonde_error *short_tasks_open(struct collector *collector,
					    const struct capture_options *options,
					    const struct sampler *sampler,
					    const struct meta *meta UNUSED,
					    struct buffer *records UNUSED)
{
	struct short_tasks *state = short_tasks_of(collector);

	state->usual = &sampler->sampled;
	state->twin.list = state->usual->list;
	if (machine_kernel_setting(options->machine, "perf_event_max_sample_rate", INT64_MAX) >=
		    2 * FAST_HZ &&
	    error_discard(open_twin(state, sampler)))
		event_fds_close(&state->twin.fds);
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
		state->samples +=
			state->is_fast ? (double)usual_event(state)->attr.sample_freq / FAST_HZ : 1;
	return NULL;
}

/* Each also reports mappings and tasks, so for a moment both are on rather than neither. */
static struct sonde_error *take_turns(struct short_tasks *state)
{
	state->is_fast = !state->is_fast;
	TRY(opened_events_switch(state->is_fast ? &state->twin : state->usual, 0, true));
	return opened_events_switch(state->is_fast ? state->usual : &state->twin, 0, false);
}

static struct sonde_error *short_tasks_poll(struct collector *collector,
					    struct buffer *records UNUSED, bool *has_enough UNUSED)
{
	struct short_tasks *state = short_tasks_of(collector);
	uint64_t now_ns = clock_monotonic_ns();
	double kept = (double)MEMORY_NS / (double)(MEMORY_NS + now_ns - state->polled_ns);
	/* On average, a task ends half way through a period. */
	double missed = state->exits / 2, whole = missed + state->samples;
	bool is_wanted = state->is_fast
				 ? state->exits >= 1 && missed > SLOW_DOWN_SHARE * whole
				 : state->exits >= FEWEST_EXITS && missed > SPEED_UP_SHARE * whole;

	state->polled_ns = now_ns;
	state->exits *= kept;
	state->samples *= kept;
	return state->twin.fds.place_count && is_wanted != state->is_fast ? take_turns(state)
									  : NULL;
}

static struct sonde_error *short_tasks_finish(struct collector *collector,
					      struct buffer *records UNUSED)
{
	return opened_events_switch(&short_tasks_of(collector)->twin, 0, false);
}

static void short_tasks_close(struct collector *collector)
{
	struct short_tasks *state = short_tasks_of(collector);

	event_fds_close(&state->twin.fds);
	free(state);
}

struct sonde_error *short_tasks_new(struct collector **collector)
{
	struct short_tasks *state = malloc(sizeof(*state));

	if (!state)
		return error_no_memory();
	*state =
		(struct short_tasks){ { short_tasks_open, short_tasks_start, short_tasks_follow,
					short_tasks_poll, short_tasks_finish, short_tasks_close } };
	*collector = &state->collector;
	return NULL;
}
