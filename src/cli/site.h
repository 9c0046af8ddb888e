/* Where a command does its work: on this machine, or on each device that --target names. */
#pragma once

#include "cli/command.h"
#include "remote/run.h"

struct site_flags {
	VEC(struct target) targets;
	bool sudo;
};

/* --target and --sudo. They fill a struct site_flags. */
extern const struct flag site_flags[];

static inline bool site_flags_are_given(const struct site_flags *flags)
{
	return flags->targets.count || flags->sudo;
}

static inline void site_flags_free(struct site_flags *flags)
{
	vec_free(&flags->targets);
}

struct site {
	struct machine machine;
	/* Both are null for this machine. */
	struct connection *connection;
	const char *url;
	/* What -o stands for here. Each of several devices has a file of its own. */
	const char *output_path;
	/* Orders the output of several devices. -1 unless there are several. */
	int turn_fd;
};

static inline bool site_is_one_of_several(const struct site *site)
{
	return site->turn_fd >= 0;
}

typedef struct sonde_error *site_task(const struct site *site, void *context, int *status);

/*
 * Connects, and calls @task. Several devices get a process each, which returns from here as if its
 * device were the only one. The first process then yields the first exit status that is not 0.
 */
MUST_CHECK struct sonde_error *sites_run(const struct site_flags *flags, const char *output_path,
					 site_task *task, void *context, int *status);

/*
 * Call it before printing what the machine answered. It fails if the connection did meanwhile. If
 * several devices share the output, it waits for this one's turn, and writes the device's name to
 * @heading unless that is null.
 */
MUST_CHECK struct sonde_error *site_begin_results(const struct site *site, FILE *heading);

/* Ends the turn early, for a command that will print again. */
void site_end_results(const struct site *site);

/* How a command on this site's device is to reach the terminal. */
struct relay_options site_relay_options(const struct site *site, struct notes *notes);
