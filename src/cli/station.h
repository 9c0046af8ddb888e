/* Where a command does its work: on this machine, or on each device that --target names. */
#pragma once

#include "cli/command.h"
#include "remote/run.h"

struct station_flags {
	VEC(struct target) targets;
	bool sudo;
};

/* --target and --sudo. They fill a struct station_flags. */
extern const struct flag station_flags[];

static inline bool station_flags_are_given(const struct station_flags *flags)
{
	return flags->targets.count || flags->sudo;
}

static inline void station_flags_free(struct station_flags *flags)
{
	vec_free(&flags->targets);
}

struct station {
	struct machine machine;
	/* Both are null for this machine. */
	struct connection *connection;
	const char *url;
	/* What -o stands for here. Each of several devices has a file of its own. */
	const char *output_path;
	/* Orders the output of several devices. -1 unless there are several. */
	int turn_fd;
};

static inline bool station_is_one_of_several(const struct station *station)
{
	return station->turn_fd >= 0;
}

typedef struct sonde_error *station_task(const struct station *station, void *context, int *status);

/*
 * Connects, and calls @task. Several devices get a process each, which returns from here as if its
 * device were the only one. The first process then yields the first exit status that is not 0.
 */
MUST_CHECK struct sonde_error *stations_run(const struct station_flags *flags,
					    const char *output_path, station_task *task,
					    void *context, int *status);

/*
 * Call it before printing what the machine answered. It fails if the connection did meanwhile. If
 * several devices share the output, it waits for this one's turn, and writes the device's name to
 * @heading unless that is null.
 */
MUST_CHECK struct sonde_error *station_begin_results(const struct station *station, FILE *heading);

/* The same, for results that come after the connection has been closed. */
MUST_CHECK struct sonde_error *station_await_turn(const struct station *station, FILE *heading);

/* Ends the turn early, for a command that will print again. */
void station_end_results(const struct station *station);

/* How a command on this station's device is to reach the terminal. */
struct relay_options station_relay_options(const struct station *station, struct notes *notes);
