/* Choosing an output format: --format, else the extension of -o, else text. */
#pragma once

#include "cli/command.h"

/* @names is as for format_choose(). The field is a string. */
#define FORMAT_FLAG(offset, names)                                                          \
	{                                                                                   \
		0, "format", "FORMAT", FLAG_STRING, offset,                                 \
			"what to write (default: by the extension of -o, else text)", names \
	}

#define OUTPUT_FLAG(offset)                                                                    \
	{                                                                                      \
		'o', "output", "FILE", FLAG_PATH, offset, "write here, not to standard output" \
	}

/* The formats of most commands. */
enum {
	TEXT_OUTPUT,
	JSON_OUTPUT
};
extern const char *const text_or_json[];

/*
 * @names ends with null and starts with the default. @requested and @path may be null. An extension
 * that stands for a format which the command lacks is an error, not a text file of that name.
 */
MUST_CHECK struct sonde_error *format_choose(const char *const *names, const char *requested,
					     const char *path, int *index);
