/* Choosing an output format: --format, else the extension of -o, else text. */
#pragma once

#include "base/error.h"

/*
 * @names ends with null and starts with the default. @requested and @path may be null. An extension
 * that stands for a format which the command lacks is an error, not a text file of that name.
 */
MUST_CHECK struct sonde_error *format_choose(const char *const *names, const char *requested,
					     const char *path, int *index);
