/*
 * What a harness tells detached runs while they go on. A run's window is the time whose counts and
 * samples are kept. Its events stay enabled throughout, so that moving an edge costs next to
 * nothing.
 */
#pragma once

#include "protocol/wire.h"

enum {
	PHASE_MAX_NAME_LENGTH = 64
};

/* Runs on devices hear these from later builds too, so the numbers stay. */
enum steering_action {
	STEER_STOP,
	STEER_PAUSE,
	STEER_RESUME,
	/* What follows belongs to the named phase. */
	STEER_MARK,
	/* The last step of a start and the first of a stop. They keep the rest out of the window.
	 */
	STEER_OPEN,
	STEER_SHUT,
	/* Changes nothing. */
	STEER_ASK,
};

/* As journals hold it. */
enum window_state {
	WINDOW_OPEN,
	WINDOW_PAUSED,
	/* The run is starting or stopping. */
	WINDOW_SHUT,
};

struct steering {
	enum steering_action action;
	/* None stands for every run that is going. */
	string_vec labels;
	/* For STEER_MARK. */
	const char *phase;
};

void wire_steering(struct wire *wire, struct steering *steering);

static inline void steering_free(struct steering *steering)
{
	vec_free(&steering->labels);
}

MUST_CHECK struct sonde_error *steering_check_phase(const char *name);
