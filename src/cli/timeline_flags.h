/* The flags of every command that writes a timeline, and the writing. */
#pragma once

#include "base/outfile.h"
#include "cli/browser.h"
#include "cli/filter_flags.h"
#include "views/timeline/timeline.h"

/* A zeroed one has the defaults. */
struct timeline_options {
	/* First, because its flags' parsers take the group's struct for it. */
	struct filter_options filter;
	const char *format_name;
	const char *path;
	struct browser browser;
	bool shows_arguments;

	/* Of the recording, if there is one. */
	struct meta_clock clock;
	int format;
	struct outfile file;
};

/* --format, -o and --open; and --time, --tid, -c and -S. Both fill a struct timeline_options. */
extern const struct flag timeline_output_flags[], timeline_filter_flags[];
/* For a command to which --pid means what to measure. */
#define TIMELINE_FILTER_FLAGS_BUT_PID (timeline_filter_flags + 1)

/* Chooses the format and opens the output, so that mistakes show before any work is done. */
MUST_CHECK struct sonde_error *timeline_output_open(struct timeline_options *options);

/* Finishes @timeline, gives it the warnings in @notes, writes it, and then prints them. */
MUST_CHECK struct sonde_error *timeline_output_write(struct timeline_options *options,
						     struct timeline *timeline,
						     struct notes *notes);

void timeline_options_free(struct timeline_options *options);
