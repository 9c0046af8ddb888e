/* sonde diff: what changed between recordings, or between two files of counts. */
#include "cli/comparison_flags.h"
#include "cli/diff_sides.h"
#include "cli/job_flags.h"
#include "history/query/folders.h"

/* Among several files, it parts the two sides. */
#define VERSUS "vs"

#define FIELD(name) offsetof(struct comparison_flags, name)

static const struct flag event_flags[] = {
	{ 'e', "event", "NAME", FLAG_STRING, FIELD(wanted.event),
	  "compare only this event; counts also have 'elapsed'" },
	{ 0 },
};

static const struct flag folder_flags[] = {
	{ 'i', "input", "DIR", FLAG_PATH, 0,
	  "a folder of 'sonde exporter --profile-dir' that has both sides; may be repeated",
	  .parse = input_parse_path },
	{ 0 },
};

static struct sonde_error *take_operands(struct comparison_flags *flags, char **operands)
{
	bool are_two = operands[0] && operands[1] && !operands[2];
	string_vec *paths = flags->wanted.paths;
	enum side side = BEFORE;
	size_t pipes = 0;

	for (char **operand = operands; *operand; operand++) {
		if (!are_two && side == BEFORE && equal_string(*operand, VERSUS)) {
			side = AFTER;
			continue;
		}
		if (error_discard(
			    input_check_output(&(struct input_options){ *operand }, flags->output)))
			return error_new(SONDE_ERROR_USAGE, "the output %s is one of the inputs",
					 flags->output);
		pipes += equal_string(*operand, "-");
		TRY(vec_push(&paths[are_two ? (enum side)(operand - operands) : side], *operand));
	}
	if (!paths[BEFORE].count || !paths[AFTER].count)
		return error_new(SONDE_ERROR_USAGE,
				 "diff takes two files: BEFORE and AFTER\n"
				 "for several a side, put '" VERSUS "' between the sides");
	if (pipes > 1)
		return error_new(SONDE_ERROR_USAGE, "only one file can be standard input");
	return NULL;
}

struct sides {
	struct diff_side of[SIDES];
};

static void sides_free(struct sides *sides)
{
	for (enum side side = 0; side < SIDES; side++)
		diff_side_free(&sides->of[side]);
}

static struct sonde_error *take_choices(struct comparison_flags *flags, char **operands,
					struct sides *sides)
{
	bool are_two = operands[0] && operands[1] && !operands[2];
	enum side side = BEFORE;

	TRY(folders_refuse_part(flags->input.path));
	if (access(flags->input.path, F_OK) == 0 && !folders_recognise(flags->input.path))
		return error_new(SONDE_ERROR_USAGE,
				 "-i is for a folder of profiles, and %s is not one\n"
				 "recordings are given as BEFORE and AFTER",
				 flags->input.path);
	for (char **operand = operands; *operand; operand++) {
		enum side owner = are_two ? (enum side)(operand - operands) : side;

		if (side == BEFORE && equal_string(*operand, VERSUS))
			side = AFTER;
		else
			TRY(diff_side_add(&sides->of[owner], *operand));
	}
	for (side = 0; side < SIDES; side++) {
		if (!sides->of[side].own.active)
			return error_new(
				SONDE_ERROR_USAGE,
				"with -i, diff takes two ranges or two jobs, as in 02:00,02:05 03:00,03:05 or job=41 job=42\n"
				"for several words a side, put '" VERSUS "' between the sides");
		TRY(diff_side_combine(&sides->of[side], &flags->filter.filter));
		TRY(vec_push(&flags->wanted.paths[side], flags->input.path));
		flags->wanted.side_filters[side] = &sides->of[side].filter;
	}
	return NULL;
}

static struct sonde_error *honour_perf_options(struct comparison_flags *flags)
{
	const struct perf_options *perf = &flags->perf;

	flags->comparison.baseline_only = perf->baseline_only;
	if (perf->computation)
		TRY_WRAP(computation_parse(perf->computation, &flags->comparison.computation),
			 "-c");
	if (!perf->diff_key)
		return NULL;
	if (flags->comparison.children)
		return error_new(SONDE_ERROR_USAGE,
				 "--children is for functions, and not for -s %s", perf->diff_key);
	flags->wanted.key = equal_string(perf->diff_key, "dso") ? DIFF_BY_LIBRARY : DIFF_BY_COMMAND;
	flags->wanted.no_children = true;
	return NULL;
}

extern const struct command diff_command;

static struct sonde_error *run(int argc, char **argv, int *status)
{
	CLEANUP(comparison_flags_free) struct comparison_flags flags = COMPARISON_FLAGS_INIT;
	CLEANUP(sides_free) struct sides sides = { 0 };
	char **operands;

	TRY(command_parse(&diff_command, argc, argv, &flags, &operands));
	if (flags.input.path)
		TRY(take_choices(&flags, operands, &sides));
	/* As in perf, the latest two recordings are the default. */
	else if ((!operands[0] || !operands[1]) && access("perf.data", F_OK) == 0)
		TRY(take_operands(&flags,
				  (char *[]){ operands[0] ?: "perf.data.old", "perf.data", NULL }));
	else
		TRY(take_operands(&flags, operands));
	TRY(honour_perf_options(&flags));
	return comparison_flags_run(&flags, status);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "show what changed between two recordings, or two sets of counts",
	.operands = "[BEFORE [AFTER]]",
	.description =
		"Matches functions by name and ranks the changes in their absolute cost. The two\n"
		"files may also be the JSON of 'sonde stat -r'. Both runs must do equal work.\n"
		"By default they are perf.data.old and perf.data. With -i and a folder of the\n"
		"exporter's profiles, BEFORE and AFTER are ranges of time, or jobs.\n"
		"\n"
		"  sonde diff old.data new.data                 the functions that changed most\n"
		"  sonde diff old.data new.data -o diff.svg     a differential flame graph\n"
		"  sonde diff old*.data vs new*.data            several recordings a side\n"
		"  sonde diff -i DIR 02:00,02:05 03:00,03:05    two periods\n"
		"  sonde diff -i DIR job=41 job=42              two jobs\n"
		"  sonde diff old.json new.json --fail-above 5  a gate for a build",
	.groups =
		(const struct flag_group[]){
			{ "Folders", folder_flags, FIELD(input) },
			{ "Input", INPUT_FLAGS_WITHOUT_PATH, FIELD(input) },
			{ "Events", event_flags, 0 },
			{ "View", comparison_view_flags, 0 },
			{ "Filters", filter_flags, FIELD(filter) },
			{ "Jobs", job_flags, FIELD(filter) },
			{ "Output", comparison_output_flags, 0 },
			{ 0 },
		},
	.perf_offset = FIELD(perf),
	.run = run,
};
