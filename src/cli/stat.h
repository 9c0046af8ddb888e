/* The part of `sonde stat` that also serves a run that is fetched from a device. */
#pragma once

#include "cli/stat_flags.h"

extern const struct command stat_command;

/*
 * Measures as @flags say, prints the result, and yields the command's exit status.
 * @metrics may be null.
 */
MUST_CHECK struct sonde_error *stat_count_and_print(struct count_source *source,
						    struct stat_flags *flags,
						    const struct metric_set *metrics,
						    const struct target_turn *turn, int *status);
