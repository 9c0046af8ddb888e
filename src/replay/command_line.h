/* The command line that made a recording. Arguments may hold secrets, so results leave them out. */
#pragma once

#include "replay/recording.h"

/*
 * Appends the recorder's name, its command, and the name of the program that it ran, if it ran one.
 * The recording must have been read.
 */
MUST_CHECK struct sonde_error *command_line_without_arguments(const struct recording *recording,
							      string_vec *words);

/*
 * Yields those words, or @with_arguments all, as one line that lasts as long as @arena. A folder of
 * profiles has no command, and gives the time and the jobs that were read.
 */
MUST_CHECK struct sonde_error *command_line_describe(const struct recording *recording,
						     bool with_arguments, struct arena *arena,
						     const char **line);
