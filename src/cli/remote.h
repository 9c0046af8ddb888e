/* What the files of `sonde remote` share. */
#pragma once

#include "cli/targets.h"

extern const struct command remote_start_command, remote_stop_command, remote_pause_command,
	remote_resume_command, remote_mark_command, remote_status_command, remote_fetch_command,
	remote_remove_command, remote_session_command;

/*
 * These do a command: the first start, status, fetch or remove, and the second one of the others.
 * With a @session they use its connection, and with null those of --target.
 */
MUST_CHECK struct sonde_error *remote_manage(const struct command *command, int argc, char **argv,
					     const struct target_turn *session, int *status);
MUST_CHECK struct sonde_error *remote_steer(const struct command *command, int argc, char **argv,
					    const struct target_turn *session, int *status);

static inline struct sonde_error *remote_check_targets(const struct command *command,
						       const struct target_flags *flags,
						       const struct target_turn *session)
{
	if (session && (flags->targets.count || flags->sudo))
		return error_new(SONDE_ERROR_USAGE,
				 "a session has its --target and --sudo already");
	if (!session && !flags->targets.count)
		return error_new(SONDE_ERROR_USAGE, "--target is missing\nsee 'sonde help %s'",
				 command->name);
	return NULL;
}
