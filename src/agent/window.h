/* The window of a detached run, and its current phase. See protocol/steering.h. */
#pragma once

#include <pthread.h>

#include "protocol/protocol.h"

struct window {
	pthread_mutex_t lock;
	enum window_state state;
	/* Empty until the first mark. */
	char phase[PHASE_MAX_NAME_LENGTH + 1];
	/* Why this run is open for good, or null. */
	const char *obstacle;
	/* Set for as long as something is measured. It is called under @lock, after each change. */
	struct sonde_error *(*on_change)(void *context);
	void *context;
};

MUST_CHECK struct sonde_error *window_init(struct window *window,
					   const struct measurement *measurement, bool is_paused);

/* Sets on_change(), and calls it at once unless the window is open. */
MUST_CHECK struct sonde_error *window_attach(struct window *window,
					     struct sonde_error *(*on_change)(void *context),
					     void *context);
void window_detach(struct window *window);

/* Any thread may call this. Yields the new state, even on failure. */
MUST_CHECK struct sonde_error *window_steer(struct window *window, const struct steering *steering,
					    enum window_state *state);
