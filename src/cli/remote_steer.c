/* sonde remote stop, pause, resume and mark: the calls whose delay enters a run's window. */
#include "cli/console.h"
#include "cli/remote.h"
#include "remote/control_master.h"
#include "remote/detach.h"

struct options {
	struct target_flags devices;
	struct steering steering;
};

#define FIELD(member) offsetof(struct options, member)

static void options_free(struct options *options)
{
	target_flags_free(&options->devices);
	steering_free(&options->steering);
}

static struct sonde_error *parse(const struct command *command, int argc, char **argv,
				 const struct target_turn *session, struct options *options)
{
	struct steering *steering = &options->steering;
	char **operands;

	steering->action = command == &remote_pause_command    ? STEER_PAUSE
			   : command == &remote_resume_command ? STEER_RESUME
			   : command == &remote_mark_command   ? STEER_MARK
							       : STEER_STOP;
	TRY(command_parse(command, argc, argv, options, command->operands ? &operands : NULL));
	TRY(remote_check_targets(command, &options->devices, session));
	vec_for_each (label, &steering->labels)
		TRY(detached_check_label(*label));
	if (steering->action == STEER_STOP && !steering->labels.count)
		return error_new(SONDE_ERROR_USAGE, "--label is missing\nsee 'sonde help %s'",
				 command->name);
	if (!command->operands)
		return NULL;
	if (!operands[0] || operands[1])
		return error_new(SONDE_ERROR_USAGE, "give one name, for the phase that begins");
	steering->phase = operands[0];
	return steering_check_phase(steering->phase);
}

/* Leaves in @devices those that have no master. A failure does not keep the others waiting. */
static struct sonde_error *steer_through_masters(struct target_flags *devices,
						 const struct steering *steering)
{
	struct sonde_error *first = NULL;
	bool are_several = devices->targets.count > 1, was_served;
	size_t kept = 0;

	/* Ending a run takes a while, which the other devices should not measure. */
	if (are_several && steering->action == STEER_STOP)
		vec_for_each (target, &devices->targets)
			error_discard(control_master_steer(
				target, devices->app,
				&(struct steering){ STEER_SHUT, steering->labels }, &was_served));
	vec_for_each (target, &devices->targets) {
		struct sonde_error *error =
			control_master_steer(target, devices->app, steering, &was_served);

		if (error && are_several)
			error = error_wrap(error, "%s", target->url);
		first = error_first(first, error);
		if (!was_served)
			devices->targets.items[kept++] = *target;
	}
	devices->targets.count = kept;
	return first;
}

static struct sonde_error *steer(const struct target_turn *turn, void *steering, int *status UNUSED)
{
	return detach_steer(turn->target.connection, steering);
}

struct sonde_error *remote_steer(const struct command *command, int argc, char **argv,
				 const struct target_turn *session, int *status)
{
	CLEANUP(options_free) struct options options = { 0 };

	TRY(parse(command, argc, argv, session, &options));
	if (session)
		return steer(session, &options.steering, status);

	struct sonde_error *error = steer_through_masters(&options.devices, &options.steering);

	if (!options.devices.targets.count)
		return error;
	if (error) {
		console_error(error);
		sonde_error_free(error);
		*status = EXIT_FAILURE;
	}
	return targets_run(&options.devices, NULL, steer, &options.steering, status);
}

static struct sonde_error *run_stop(int argc, char **argv, int *status)
{
	return remote_steer(&remote_stop_command, argc, argv, NULL, status);
}

static struct sonde_error *run_pause(int argc, char **argv, int *status)
{
	return remote_steer(&remote_pause_command, argc, argv, NULL, status);
}

static struct sonde_error *run_resume(int argc, char **argv, int *status)
{
	return remote_steer(&remote_resume_command, argc, argv, NULL, status);
}

static struct sonde_error *run_mark(int argc, char **argv, int *status)
{
	return remote_steer(&remote_mark_command, argc, argv, NULL, status);
}

static const struct flag label_flags[] = {
	{ 0, "label", "LABEL", FLAG_STRINGS, FIELD(steering.labels),
	  "a run's name on the device; may be repeated" },
	{ 0 },
};

static const struct flag_group groups[] = {
	{ "Devices", target_flags, FIELD(devices) },
	{ "Runs", label_flags },
	{ 0 },
};

const struct command remote_stop_command = {
	.name = "remote stop",
	.summary = "end runs on a device",
	.description = "Acts as Ctrl-C does, on those runs alone, and returns once their data are\n"
		       "complete. Their windows end together.",
	.groups = groups,
	.run = run_stop,
};

const struct command remote_pause_command = {
	.name = "remote pause",
	.summary = "leave what follows out of runs on a device",
	.description =
		"Until 'remote resume', no count, sample or elapsed time is kept. A command\n"
		"runs on. With no --label, it pauses every run that is going.",
	.groups = groups,
	.run = run_pause,
};

const struct command remote_resume_command = {
	.name = "remote resume",
	.summary = "go on with paused runs on a device",
	.description = "With no --label, it resumes every run that is going, all at the same time.",
	.groups = groups,
	.run = run_resume,
};

const struct command remote_mark_command = {
	.name = "remote mark",
	.summary = "begin a named phase in runs on a device",
	.operands = "NAME",
	.description =
		"The phase lasts until the next mark, and a name may come again. With no --label,\n"
		"it marks every run that is going. 'remote fetch --phase NAME' cuts counts to a\n"
		"phase, and 'report --phase NAME' a recording.",
	.groups = groups,
	.run = run_mark,
};
