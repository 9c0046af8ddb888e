#include "cli/input_flags.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "history/query/folders.h"
#include "trace/text_input.h"

#define FIELD(name) offsetof(struct input_options, name)

struct sonde_error *input_parse_path(const char *value, void *field)
{
	struct input_options *input = field;

	if (!input->path) {
		input->path = value;
		return NULL;
	}
	if (input->more_path_count == INPUT_MORE_PATHS)
		return error_new(SONDE_ERROR_USAGE,
				 "there are too many inputs\nname the folder that holds them");
	input->more_paths[input->more_path_count++] = value;
	return NULL;
}

const struct flag input_flags[] = {
	{ 'i', "input", "FILE", FLAG_PATH, 0,
	  "the recording or pack, - for standard input, or a folder of 'sonde exporter "
	  "--profile-dir', of which there may be several (default: perf.data)",
	  .parse = input_parse_path },
	{ 0, "symfs", "DIR", FLAG_PATH, FIELD(symfs), "look for binaries below this folder first" },
	{ 'k', "vmlinux", "FILE", FLAG_PATH, FIELD(vmlinux),
	  "the recorded kernel, for its code and lines" },
	{ 'j', "jobs", "N", FLAG_UINT, FIELD(jobs), "threads to use (default: one for each CPU)" },
	{ 0 },
};

const char *input_path(const struct input_options *input)
{
	return input->path ?: "perf.data";
}

static struct sonde_error *check_folder(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return error_os(errno, "%s", path);
	return S_ISDIR(status.st_mode) ? NULL : error_os(ENOTDIR, "%s", path);
}

/* Each binary stays open, and a recording of a whole machine has more than the usual 1,024. */
static void allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static struct sonde_error *check_one_of_several(const char *path)
{
	if (access(path, R_OK) < 0)
		return error_os(errno, "cannot open %s", path);
	if (folders_recognise(path))
		return NULL;
	TRY(folders_refuse_part(path));
	return error_new(SONDE_ERROR_USAGE,
			 "-i can be repeated only for folders of profiles, and %s is not one",
			 path);
}

struct sonde_error *input_prepare(const struct input_options *input)
{
	allow_many_files();
	TRY(folders_refuse_part(input_path(input)));
	if (input->more_path_count)
		TRY(check_one_of_several(input->path));
	for (size_t i = 0; i < input->more_path_count; i++)
		TRY(check_one_of_several(input->more_paths[i]));
	if (input->symfs)
		TRY_WRAP(check_folder(input->symfs), "--symfs");
	return NULL;
}

struct recording_options input_describe(const struct input_options *input)
{
	return (struct recording_options){
		.path = input_path(input),
		.fd = input->fd,
		.symfs = input->symfs,
		.vmlinux = input->vmlinux,
		.files_used = input->files_used,
		.jobs = input->jobs,
		.more_paths = input->more_paths,
		.more_path_count = input->more_path_count,
		.filter = input->filter,
	};
}

struct sonde_error *input_open(const struct input_options *input, struct notes *notes,
			       struct recording **recording)
{
	struct recording_options options = input_describe(input);

	options.notes = notes;
	TRY(input_prepare(input));

	struct sonde_error *error = input->takes_text ? text_input_open(&options, recording)
						      : recording_open(&options, recording);
	if (error && !input->path && sonde_error_code(error) == SONDE_ERROR_NOT_FOUND)
		return error_advise(error, "make one with 'sonde record -- COMMAND', or name "
					   "another with -i");
	return error;
}

struct sonde_error *input_check_output(const struct input_options *input, const char *output_path)
{
	struct stat in, out;

	if (!output_path || stat(input_path(input), &in) || stat(output_path, &out) ||
	    in.st_dev != out.st_dev || in.st_ino != out.st_ino)
		return NULL;
	return error_new(SONDE_ERROR_USAGE, "the output %s is the recording itself", output_path);
}

struct sonde_error *input_read_events(struct recording *recording)
{
	struct sample sample;
	bool found;

	return recording_next_sample(recording, &sample, &found);
}
