/* sonde evlist and sonde buildid-list: what is in a recording, as perf's commands of those names
 * say. */
#include "views/machine/output/recording_info.h"
#include "cli/console.h"
#include "cli/input_flags.h"

struct options {
	struct input_options input;
	bool shows_rates;
	struct build_id_choice binaries;
};

#define FIELD(name) offsetof(struct options, name)
#define INPUT_FLAG                                                   \
	{                                                            \
		'i', "input", "FILE", FLAG_PATH, FIELD(input.path),  \
			"the recording or pack (default: perf.data)" \
	}

static const struct flag evlist_flags[] = {
	INPUT_FLAG,
	{ 'F', "freq", NULL, FLAG_ON, FIELD(shows_rates), "give each event's rate or period" },
	{ 0 },
};

static const struct flag buildid_list_flags[] = {
	INPUT_FLAG,
	{ 'k', "kernel", NULL, FLAG_ON, FIELD(binaries.kernel_only),
	  "only the recorded kernel's ID" },
	{ 'H', "with-hits", NULL, FLAG_ON, FIELD(binaries.with_hits),
	  "only binaries that are in a sample or its call chain" },
	{ 0 },
};

extern const struct command evlist_command, buildid_list_command;

static struct sonde_error *run(const struct command *command, int argc, char **argv)
{
	struct options options = { 0 };

	TRY(command_parse(command, argc, argv, &options, NULL));

	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_AT_ONCE);
	CLEANUP(recording_closep) struct recording *recording = NULL;

	TRY(input_open(&options.input, &notes, &recording));
	if (command == &buildid_list_command)
		return recording_write_build_ids(stdout, recording, options.binaries);
	TRY(input_read_events(recording));
	if (console_verbosity() == VERBOSITY_VERBOSE)
		recording_write_events(stdout, recording->meta, EVENT_ATTRIBUTES);
	else
		recording_write_events(stdout, recording->meta,
				       options.shows_rates ? EVENT_RATE : EVENT_NAME);
	return NULL;
}

static struct sonde_error *run_evlist(int argc, char **argv, int *status UNUSED)
{
	return run(&evlist_command, argc, argv);
}

static struct sonde_error *run_buildid_list(int argc, char **argv, int *status UNUSED)
{
	return run(&buildid_list_command, argc, argv);
}

const struct command evlist_command = {
	.name = "evlist",
	.summary = "list the events of a recording",
	.unlisted = true,
	.description = "Prints the name of each event, and with -v its attributes.",
	.groups = (const struct flag_group[]){ { "Input", evlist_flags }, { 0 } },
	.run = run_evlist,
};

const struct command buildid_list_command = {
	.name = "buildid-list",
	.summary = "list the binaries of a recording",
	.unlisted = true,
	.description = "Prints the build ID and the path of each binary that was mapped.",
	.groups = (const struct flag_group[]){ { "Input", buildid_list_flags }, { 0 } },
	.run = run_buildid_list,
};
