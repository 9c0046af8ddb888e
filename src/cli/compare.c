/* sonde compare: runs two commands in turn, until it is clear which costs more. */
#include "cli/comparison_flags.h"
#include "cli/scope_flags.h"

enum {
	DEFAULT_SECONDS = 60
};

#define FIELD(name) offsetof(struct comparison_flags, name)

static const struct flag run_flags[] = {
	{ 'e', "event", "NAME", FLAG_STRING, FIELD(wanted.event),
	  "judge by this alone: an event, cpu-time or elapsed (default: instructions where they can be counted, and both times)" },
	{ 0, "max-time", "TIME", FLAG_DURATION, FIELD(wanted.duration_ns),
	  "give the verdict after this long, sure or not (default: 60 s)" },
	{ 0 },
};

extern const struct command compare_command;

static struct sonde_error *run(int argc, char **argv, int *status)
{
	CLEANUP(comparison_flags_free) struct comparison_flags flags = COMPARISON_FLAGS_INIT;
	struct machine machine = scope_flags_machine();
	char **operands;

	flags.wanted.machine = &machine;
	flags.wanted.duration_ns = DEFAULT_SECONDS * NS_PER_SECOND;
	TRY(command_parse(&compare_command, argc, argv, &flags, &operands));
	if (!operands[0] || !operands[1] || operands[2])
		return error_new(SONDE_ERROR_USAGE,
				 "compare takes two commands, each in quotes\n"
				 "for example: sonde compare './old input' './new input'");
	if (!flags.wanted.duration_ns)
		return error_new(SONDE_ERROR_USAGE, "--max-time must be above 0");
	for (enum side side = 0; side < SIDES; side++)
		flags.wanted.commands[side] = operands[side];
	return comparison_flags_run(&flags, status);
}

const struct command compare_command = {
	.name = "compare",
	.summary = "tell whether a new command is slower than an old one, and why",
	.operands = "'OLD COMMAND' 'NEW COMMAND'",
	.description =
		"Runs two shell commands in turn until it is clear how their costs differ, so\n"
		"that a busy machine is not taken for a slow program. If they differ, it records\n"
		"both and shows which functions changed. Their output is thrown away.\n"
		"\n"
		"  sonde compare './old input' './new input'\n"
		"  sonde compare --fail-above 5 ./old ./new     a gate for a build",
	.groups =
		(const struct flag_group[]){
			{ "Runs", run_flags, 0 },
			{ "View", comparison_view_flags, 0 },
			{ "Output", comparison_output_flags, 0 },
			{ 0 },
		},
	.run = run,
};
