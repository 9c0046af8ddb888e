#include "cli/input_flags.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define FIELD(name) offsetof(struct input_options, name)

const struct flag input_flags[] = {
	{ 'i', "input", "FILE", FLAG_PATH, FIELD(path),
	  "the recording or pack, or - for standard input (default: perf.data)" },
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

struct sonde_error *input_prepare(const struct input_options *input)
{
	allow_many_files();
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
	};
}

struct sonde_error *input_open(const struct input_options *input, struct notes *notes,
			       struct recording **recording)
{
	struct recording_options options = input_describe(input);

	options.notes = notes;
	TRY(input_prepare(input));

	struct sonde_error *error = recording_open(&options, recording);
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
