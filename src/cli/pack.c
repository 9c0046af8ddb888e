/* sonde pack: a recording and all that names its code, in one file. */
#include "store/pack.h"

#include "base/outfile.h"
#include "binary/binary.h"
#include "cli/console.h"
#include "cli/input_flags.h"
#include "perfdata/file/reader.h"
#include "replay/redact.h"
#include "views/profile/profile.h"

struct options {
	struct input_options input;
	struct redact_options redact;
	bool all;
	const char *output;
};

#define FIELD(name) offsetof(struct options, name)

static const struct flag pack_flags[] = {
	{ 'o', "output", "FILE", FLAG_PATH, FIELD(output), "the pack to write" },
	{ 0, "all", NULL, FLAG_ON, FIELD(all),
	  "also pack binaries that were mapped but never sampled (default for branch traces and "
	  "memory samples)" },
	COMMAND_LINE_FLAG(FIELD(redact.keeps_arguments)),
	{ 0, "stack-memory", NULL, FLAG_ON, FIELD(redact.keeps_stack_memory),
	  "keep the copies of stacks that --call-graph dwarf makes, and not only their call chains" },
	{ 0 },
};

/* Whether the recording has addresses that are in no sample's stack. */
static bool reaches_beyond_stacks(const struct meta *meta)
{
	vec_for_each (event, &meta->events)
		if (event->attr.sample_type & PERF_SAMPLE_ADDR)
			return true;
	vec_for_each (pmu, &meta->pmus)
		vec_for_each (event, &meta->events)
			if (event->attr.type == pmu->type && strcmp(pmu->name, "intel_pt") == 0)
				return true;
	return false;
}

/* The most detailed report opens every file that any other would. */
static struct sonde_error *find_files(const struct options *options, struct recording *recording)
{
	CLEANUP(profile_free) struct profile profile = { 0 };
	struct sample_options needs = {
		.jobs = options->input.jobs,
		.inline_frames = true,
		.keep_branches = true,
	};

	TRY(profile_build(recording, &needs, &profile));
	if (options->all || reaches_beyond_stacks(recording->meta))
		binary_set_load_all(recording->binaries);
	return NULL;
}

static struct sonde_error *redact(const struct options *options, struct notes *notes, int *fd)
{
	CLEANUP(recording_closep) struct recording *recording = NULL;

	TRY(input_open(&options->input, notes, &recording));
	return redact_recording(recording, &options->redact, fd);
}

static struct sonde_error *pack(struct options options)
{
	CLEANUP(file_set_free) struct file_set files = { 0 };
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	CLEANUP(recording_closep) struct recording *recording = NULL;
	CLEANUP(outfile_close) struct outfile output = { 0 };
	CLEANUP(closep) int redacted_fd = -1;

	options.input.files_used = &files;
	TRY(input_check_output(&options.input, options.output));
	TRY(input_open(&options.input, &notes, &recording));
	if (recording->folder)
		return error_new(
			SONDE_ERROR_UNSUPPORTED,
			"a folder of profiles cannot be packed, but each of its files can\n"
			"they carry their function names, so a copy of them reads anywhere");
	if (reader_file(recording->reader) < 0)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "only a recording that is one file can be packed, and %s is not",
				 reader_name(recording->reader));

	TRY(outfile_open_private(&output, options.output));
	if (isatty(fileno(output.stream)))
		return error_new(SONDE_ERROR_USAGE, "a pack cannot be written to a terminal");
	TRY(find_files(&options, recording));
	TRY(redact(&options, &notes, &redacted_fd));
	TRY(pack_write(output.stream, redacted_fd, &files, &notes));
	TRY(outfile_commit(&output));
	console_print_warnings(&notes);
	console_notice("packed %s and %zu other files into %s", reader_name(recording->reader),
		       files.files.count, options.output);
	return NULL;
}

extern const struct command pack_command, archive_command;

static struct sonde_error *run_pack(int argc, char **argv, int *status UNUSED)
{
	struct options options = { 0 };

	TRY(command_parse(&pack_command, argc, argv, &options, NULL));
	if (!options.output)
		return error_new(SONDE_ERROR_USAGE, "name the pack with -o FILE");
	return pack(options);
}

static struct sonde_error *run_archive(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct options options = { 0 };
	char **operands;

	TRY(command_parse(&archive_command, argc, argv, &options, &operands));
	if (operands[0] && operands[1])
		return error_new(SONDE_ERROR_USAGE, "archive takes one recording");
	options.input.path = operands[0];
	buffer_printf(&name, "%s.pack", input_path(&options.input));
	TRY(buffer_check(&name));
	options.output = buffer_string(&name);
	return pack(options);
}

const struct command archive_command = {
	.name = "archive",
	.summary = "pack a recording under its own name",
	.operands = "[FILE]",
	.unlisted = true,
	.description = "Is 'sonde pack -i FILE -o FILE.pack'. By default FILE is perf.data.",
	.run = run_archive,
};

const struct command pack_command = {
	.name = "pack",
	.summary = "put a recording and all that it needs into one file",
	.description =
		"A pack holds a recording with its binaries, debug info, kernel symbols and JIT\n"
		"names. Give it to -i on any machine, in place of the recording. It holds no\n"
		"source files, arguments or stack memory.\n"
		"\n"
		"  sonde pack -o slow.pack\n"
		"  sonde report -i slow.pack",
	.groups =
		(const struct flag_group[]){
			{ "Input", input_flags, FIELD(input) },
			{ "Output", pack_flags, 0 },
			{ 0 },
		},
	.run = run_pack,
};
