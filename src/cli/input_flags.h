/* The flags of every command that reads a recording, and opening what they name. */
#pragma once

#include "cli/command.h"
#include "replay/recording.h"

enum {
	INPUT_MORE_PATHS = 255
};

/* A zeroed one has the defaults. */
struct input_options {
	const char *path;
	const char *symfs;
	const char *vmlinux;
	unsigned int jobs;
	/* From the second -i on. */
	const char *more_paths[INPUT_MORE_PATHS];
	size_t more_path_count;
	/* As in struct recording_options. No flag sets these. */
	int fd;
	struct file_set *files_used;
	struct sample_filter *filter;
	/* The command also reads samples from text. */
	bool takes_text;
};

/* -i, --symfs, --vmlinux and --jobs, which fill a struct input_options. */
extern const struct flag input_flags[];

/* The same without -i, for a command whose recordings are operands. */
#define INPUT_FLAGS_WITHOUT_PATH (input_flags + 1)

/* For one that words -i in its own way. */
MUST_CHECK flag_parser input_parse_path;

/* For commands whose results are made to be passed on. It sets a bool. */
#define COMMAND_LINE_FLAG(offset)                                                               \
	{                                                                                       \
		0, "command-line", NULL, FLAG_ON, offset,                                       \
			"include the arguments of the recorded command, which may hold secrets" \
	}

const char *input_path(const struct input_options *input);

/* Without notes. */
struct recording_options input_describe(const struct input_options *input);

MUST_CHECK struct sonde_error *input_open(const struct input_options *input, struct notes *notes,
					  struct recording **recording);

/* Refuses an output path, which may be null, that would replace the recording. */
MUST_CHECK struct sonde_error *input_check_output(const struct input_options *input,
						  const char *output_path);

/* What input_open() does first, for a command that has its recording from elsewhere. */
MUST_CHECK struct sonde_error *input_prepare(const struct input_options *input);

/* A pipe tells of its events and machine as it goes. This reads on to its first sample. */
MUST_CHECK struct sonde_error *input_read_events(struct recording *recording);
