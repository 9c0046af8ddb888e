/* sonde doctor */
#include "views/machine/output/doctor.h"
#include "base/outfile.h"
#include "cli/console.h"
#include "cli/format.h"
#include "cli/targets.h"
#include "format/style.h"
#include "views/machine/output/self_test.h"

extern const struct command doctor_command;

struct options {
	struct target_flags devices;
	const char *format;
	const char *output;
	bool self_test;
};

static const struct flag flags[] = {
	{ 0, "self-test", NULL, FLAG_ON, offsetof(struct options, self_test),
	  "measure loops with known answers, in each way that the machine offers" },
	FORMAT_FLAG(offsetof(struct options, format), text_or_json),
	OUTPUT_FLAG(offsetof(struct options, output)),
	{ 0 },
};

static struct sonde_error *examine(const struct target_turn *turn, void *context,
				   int *status UNUSED)
{
	CLEANUP(diagnosis_free) struct diagnosis diagnosis = { 0 };
	CLEANUP(outfile_close) struct outfile file = { 0 };
	const struct options *options = context;
	int format;

	TRY(format_choose(text_or_json, options->format, options->output, &format));
	TRY(outfile_open(&file, turn->output_path));
	TRY(doctor_examine(&turn->target.machine, &diagnosis));
	TRY(turn_begin_results(turn, format == TEXT_OUTPUT ? file.stream : stderr));
	if (format == JSON_OUTPUT)
		doctor_write_json(file.stream, &diagnosis);
	else
		TRY(doctor_write_text(file.stream, &diagnosis, style_suits(file.stream)));
	return outfile_commit(&file);
}

static struct sonde_error *test_self(const struct target_turn *turn, void *context, int *status)
{
	CLEANUP(self_test_free) struct self_test test = { 0 };
	CLEANUP(outfile_close) struct outfile file = { 0 };
	const struct options *options = context;
	int format;

	TRY(format_choose(text_or_json, options->format, options->output, &format));
	TRY(outfile_open(&file, turn->output_path));
	TRY(self_test_run(&turn->target, &test));
	if (format == JSON_OUTPUT)
		self_test_write_json(file.stream, &test);
	else
		TRY(self_test_write_text(file.stream, &test));
	*status = self_test_has_failed(&test) ? EXIT_FAILURE : EXIT_SUCCESS;
	TRY(outfile_commit(&file));
	return self_test_require_result(&test);
}

static struct sonde_error *run(int argc, char **argv, int *status)
{
	struct options options = { 0 };
	struct sonde_error *error = command_parse(&doctor_command, argc, argv, &options, NULL);

	if (!error && options.self_test && target_flags_are_given(&options.devices))
		error = error_new(
			SONDE_ERROR_USAGE,
			"--self-test runs only on this machine\ncopy sonde to the device, and run it there");
	if (!error)
		error = targets_run(&options.devices, options.output,
				    options.self_test ? test_self : examine, &options, status);
	target_flags_free(&options.devices);
	return error;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "say what works on this machine, and how to fix what does not",
	.description =
		"Checks permissions, the PMU, limits, kernel symbols, BPF and branch tracing for\n"
		"the user who runs it, and prints the command that closes each gap. It changes\n"
		"nothing itself.",
	.groups = (const struct flag_group[]){ { "Output", flags },
					       { "Devices", target_flags,
						 offsetof(struct options, devices) },
					       { 0 } },
	.run = run,
};
