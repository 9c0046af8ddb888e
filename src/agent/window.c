#include "agent/window.h"

#include "base/parallel.h"
#include "collect/cpu_time.h"
#include "collect/processes.h"
#include "collect/rate_control.h"
#include "collect/runtimes.h"

/* The others follow waits and calls, which would straddle an edge. */
static bool can_be_cut(const char *collector)
{
	return equal_string(collector, COLLECTOR_CPU_TIME) ||
	       equal_string(collector, COLLECTOR_PROCESSES) ||
	       equal_string(collector, COLLECTOR_RUNTIMES) ||
	       equal_string(collector, COLLECTOR_RATE_CONTROL);
}

static const char *find_recording_obstacle(const struct plan *plan)
{
	static const char *const has_spans = "it times waits or calls, which span many moments";

	vec_for_each (collector, &plan->collectors)
		if (!can_be_cut(*collector))
			return has_spans;
	vec_for_each (event, &plan->events.events) {
		if (equal_string(event->name, "sched:sched_waking"))
			return has_spans;
		if (event->attr.sample_type & PERF_SAMPLE_READ)
			return "its samples carry running totals";
		if (!event->attr.use_clockid)
			return "only the kernel can read the clock of its events";
	}
	return NULL;
}

static const char *find_counting_obstacle(const struct measure_options *options)
{
	if (options->runs != 1 || options->exact)
		return "it repeats its command";
	/* The host replays the run by a clock that stands still, and would miss its end. */
	return options->interval_ns && options->timeout_ns ? "it has both -I and --timeout" : NULL;
}

static struct sonde_error *refuse(const struct window *window)
{
	return error_new(SONDE_ERROR_UNSUPPORTED, "it cannot be paused or marked, as %s",
			 window->obstacle);
}

/* A command or a time of the run's own already says when it begins. */
static bool begins_with_harness(const struct measurement *measurement)
{
	return !measurement->plan.command && !measurement->plan.duration_ns &&
	       !measurement->measure.timeout_ns && !measurement->measure.interval_ns;
}

struct sonde_error *window_init(struct window *window, const struct measurement *measurement,
				bool is_paused)
{
	*window = (struct window){ .obstacle =
					   measurement->kind == MEASUREMENT_STAT
						   ? find_counting_obstacle(&measurement->measure)
						   : find_recording_obstacle(&measurement->plan) };
	pthread_mutex_init(&window->lock, NULL);
	if (window->obstacle)
		return is_paused ? refuse(window) : NULL;
	if (is_paused)
		window->state = WINDOW_PAUSED;
	else if (begins_with_harness(measurement))
		window->state = WINDOW_SHUT;
	return NULL;
}

struct sonde_error *window_attach(struct window *window,
				  struct sonde_error *(*on_change)(void *context), void *context)
{
	LOCK_SCOPE(&window->lock);
	window->on_change = on_change;
	window->context = context;
	return window->state == WINDOW_OPEN && !*window->phase ? NULL : on_change(context);
}

void window_detach(struct window *window)
{
	LOCK_SCOPE(&window->lock);
	window->on_change = NULL;
}

static enum window_state state_after(enum window_state state, enum steering_action action)
{
	switch (action) {
	case STEER_PAUSE:
		return WINDOW_PAUSED;
	case STEER_RESUME:
		return WINDOW_OPEN;
	case STEER_OPEN:
		return state == WINDOW_SHUT ? WINDOW_OPEN : state;
	case STEER_SHUT:
		return state == WINDOW_OPEN ? WINDOW_SHUT : state;
	default:
		return state;
	}
}

struct sonde_error *window_steer(struct window *window, const struct steering *steering,
				 enum window_state *state)
{
	LOCK_SCOPE(&window->lock);
	*state = window->state;
	if (window->obstacle)
		return refuse(window);
	if (!window->on_change)
		return error_new(SONDE_ERROR_OTHER, "it has ended");
	*state = state_after(window->state, steering->action);
	if (steering->action == STEER_MARK)
		snprintf(window->phase, sizeof(window->phase), "%s", steering->phase);
	else if (*state == window->state)
		return NULL;
	window->state = *state;
	return window->on_change(window->context);
}
