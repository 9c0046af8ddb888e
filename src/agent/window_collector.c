#include "agent/window_collector.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "capture/capture.h"
#include "perfdata/build.h"
#include "perfdata/phase_fact.h"

struct edge {
	uint64_t time_ns;
	bool opens;
};

struct window_collector {
	struct collector collector;
	struct window *window;
	clockid_t clock_id;

	/* The window's lock guards the rest. */
	VEC(struct edge) edges;
	char noted_phase[PHASE_MAX_NAME_LENGTH + 1];
	bool has_noted_pause;
	bool has_started;
	/* They wait for the next round. */
	struct buffer facts;
};

static struct window_collector *state_of(struct collector *collector)
{
	return container_of(collector, struct window_collector, collector);
}

/* The time is taken under the lock, so no later sample has been judged yet. */
static struct sonde_error *note_change(void *context)
{
	struct window_collector *state = context;
	const struct window *window = state->window;
	uint64_t time_ns = state->has_started ? clock_read_ns(state->clock_id) : 0;

	if (!equal_string(window->phase, state->noted_phase)) {
		phase_fact_build(&state->facts, &(struct phase_fact){ time_ns, window->phase });
		memcpy(state->noted_phase, window->phase, sizeof(state->noted_phase));
	}
	if (window->state == WINDOW_PAUSED && !state->has_noted_pause) {
		build_number_fact(&state->facts, FACT_PAUSED, 1);
		state->has_noted_pause = true;
	}
	TRY(buffer_check(&state->facts));
	return vec_push(&state->edges, (struct edge){ time_ns, window->state == WINDOW_OPEN });
}

static bool keeps_sample(struct collector *collector, uint64_t time_ns)
{
	struct window_collector *state = state_of(collector);

	LOCK_SCOPE(&state->window->lock);
	const struct edge *edges = state->edges.items;
	size_t passed = PARTITION_POINT(i, state->edges.count, edges[i].time_ns <= time_ns);

	return !passed || edges[passed - 1].opens;
}

static struct sonde_error *attach(struct collector *collector,
				  const struct capture_options *options,
				  const struct sampler *sampler UNUSED, struct meta *meta UNUSED,
				  struct buffer *records UNUSED)
{
	struct window_collector *state = state_of(collector);

	state->clock_id = options->events->events.items[0].attr.clockid;
	return window_attach(state->window, note_change, state);
}

static struct sonde_error *start(struct collector *collector)
{
	struct window_collector *state = state_of(collector);

	LOCK_SCOPE(&state->window->lock);
	state->has_started = true;
	return NULL;
}

static struct sonde_error *ignore(struct collector *collector UNUSED,
				  const struct record *record UNUSED)
{
	return NULL;
}

static struct sonde_error *hand_over(struct collector *collector, struct buffer *records,
				     bool *has_enough UNUSED)
{
	struct window_collector *state = state_of(collector);

	LOCK_SCOPE(&state->window->lock);
	buffer_append(records, state->facts.bytes.items, state->facts.bytes.count);
	buffer_clear(&state->facts);
	return NULL;
}

static struct sonde_error *finish(struct collector *collector, struct buffer *records)
{
	window_detach(state_of(collector)->window);
	return hand_over(collector, records, NULL);
}

static void destroy(struct collector *collector)
{
	struct window_collector *state = state_of(collector);

	window_detach(state->window);
	vec_free(&state->edges);
	buffer_free(&state->facts);
	free(state);
}

struct sonde_error *window_collector_new(struct window *window, struct collector **collector)
{
	struct window_collector *state = malloc(sizeof(*state));

	if (!state)
		return error_no_memory();
	*state = (struct window_collector){ { attach, start, ignore, hand_over, finish, destroy,
					      .keeps_sample = keeps_sample },
					    window };
	*collector = &state->collector;
	return NULL;
}
