/* Where a command does its work: on this machine, or on each device that --target names. */
#pragma once

#include "cli/command.h"
#include "remote/target.h"

struct target_flags;

/* A command's work on an app that no agent can reach. */
typedef struct sonde_error *profileable_task(const struct target_flags *flags,
					     const struct target_address *address,
					     const struct deploy_options *options,
					     const char *output_path);

struct target_flags {
	VEC(struct target_address) targets;
	bool sudo;
	bool has_password_fd;
	int password_fd;
	const char *app;
	/* Set by a command that has one. */
	profileable_task *for_profileable;
	/* Likewise: after the task, the connection becomes a remote/control_master.h. */
	bool stays_connected;
};

/* --target, --sudo and --app. They fill a struct target_flags. */
extern const struct flag target_flags[];

static inline bool target_flags_are_given(const struct target_flags *flags)
{
	return flags->targets.count || flags->sudo || flags->app;
}

static inline void target_flags_free(struct target_flags *flags)
{
	vec_free(&flags->targets);
}

/* A command's work on one of its targets. */
struct target_turn {
	struct target target;
	/* What -o stands for here. Each of several devices has a file of its own. */
	const char *output_path;
	/* Orders the output of several devices. */
	int turn_fd;
};

typedef struct sonde_error *target_task(const struct target_turn *turn, void *context, int *status);

/*
 * Connects, and calls @task. Several devices get a process each, which returns from here as if its
 * device were the only one. The first process then yields the first exit status that is not 0.
 */
MUST_CHECK struct sonde_error *targets_run(const struct target_flags *flags,
					   const char *output_path, target_task *task,
					   void *context, int *status);

/*
 * Call it before printing what the machine answered. It fails if the connection did meanwhile. If
 * several devices share the output, it waits for this one's turn, and writes the device's name to
 * @heading unless that is null.
 */
MUST_CHECK struct sonde_error *turn_begin_results(const struct target_turn *turn, FILE *heading);

/* The same, for results that come after the connection has been closed. */
MUST_CHECK struct sonde_error *turn_await(const struct target_turn *turn, FILE *heading);

/* Ends the turn early, for a command that will print again. */
void turn_end_results(const struct target_turn *turn);
