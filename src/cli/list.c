/* sonde list */
#include "metric/list.h"
#include "base/outfile.h"
#include "cli/console.h"
#include "cli/format.h"
#include "cli/targets.h"
#include "views/machine/output/catalog.h"

extern const struct command list_command;

struct options {
	struct target_flags devices;
	char **filters;
	bool all, hides_descriptions;
	const char *format;
	const char *output;
};

static const struct flag flags[] = {
	{ 0, "all", NULL, FLAG_ON, offsetof(struct options, all),
	  "also show events that this machine or user cannot count" },
	{ 0, "no-desc", NULL, FLAG_ON, offsetof(struct options, hides_descriptions),
	  "leave out the descriptions" },
	FORMAT_FLAG(offsetof(struct options, format), text_or_json),
	OUTPUT_FLAG(offsetof(struct options, output)),
	{ 0 },
};

static void keep_usable(struct catalog *catalog, struct notes *notes)
{
	bool forbidden = false;
	size_t kept = 0;

	vec_for_each (entry, &catalog->entries) {
		forbidden |= entry->status == CATALOG_NOT_PERMITTED;
		if (entry->status < CATALOG_NOT_PERMITTED)
			catalog->entries.items[kept++] = *entry;
	}
	if (forbidden)
		notes_warn(notes,
			   "events that need more privileges are left out; --all shows them, and "
			   "'sonde doctor' gives the remedy");
	else if (!kept && catalog->entries.count)
		notes_warn(notes,
			   "this machine has none of the events that match; --all shows them");
	catalog->entries.count = kept;
}

static struct sonde_error *list(const struct target_turn *turn, void *context, int *status UNUSED)
{
	CLEANUP(catalog_free) struct catalog catalog = { .pmus.machine = &turn->target.machine };
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	CLEANUP(outfile_close) struct outfile file = { 0 };
	const struct options *options = context;
	int format;

	TRY(format_choose(text_or_json, options->format, options->output, &format));
	TRY(outfile_open(&file, turn->output_path));
	TRY(catalog_build(&catalog, options->filters, &notes));
	TRY(metrics_add_to_catalog(&catalog, options->filters, &notes));
	if (!catalog.entries.count)
		notes_warn(&notes, "no event matches");
	if (!options->all)
		keep_usable(&catalog, &notes);
	if (options->hides_descriptions)
		vec_for_each (entry, &catalog.entries)
			entry->description = "";
	TRY(turn_begin_results(turn, format == TEXT_OUTPUT ? file.stream : stderr));
	if (format == JSON_OUTPUT)
		catalog_write_json(file.stream, &catalog);
	else
		catalog_write_text(file.stream, &catalog, console_columns(file.stream));
	TRY(outfile_commit(&file));
	console_print_warnings(&notes);
	return NULL;
}

static struct sonde_error *run(int argc, char **argv, int *status)
{
	struct options options = { 0 };
	struct sonde_error *error =
		command_parse(&list_command, argc, argv, &options, &options.filters);

	if (!error)
		error = targets_run(&options.devices, options.output, list, &options, status);
	target_flags_free(&options.devices);
	return error;
}

const struct command list_command = {
	.name = "list",
	.summary = "show the events and metrics that this machine can count",
	.operands = "[FILTER]...",
	.description =
		"Opens each event to see whether it works. A filter is part of a name, a wildcard\n"
		"pattern, or a kind: hardware, cache, software, pmu, vendor, tracepoint or\n"
		"metric. Metrics are for 'sonde stat -M', and a filter also matches their groups.\n"
		"Probes are listed on request: 'kprobe:vfs_*', uprobe:PATH or usdt:PATH.\n"
		"\n"
		"Besides these names, -e takes:\n"
		"  r1a8                      a raw event, in hexadecimal\n"
		"  cpu/event=0xa8,umask=1/   a PMU and its terms\n"
		"  mem:0x404040/8:w          a breakpoint: address, length and access\n"
		"  kprobe:vfs_read           a kernel function; kretprobe: is its return\n"
		"  uprobe:./app:parse        a function of a program or a library\n"
		"  usdt:./app:db:query       a marker that was compiled into one\n"
		"  cycles:u                  modifiers, here for user space only\n"
		"  {cycles,instructions}     a group, which is counted together",
	.groups = (const struct flag_group[]){ { "Output", flags },
					       { "Devices", target_flags,
						 offsetof(struct options, devices) },
					       { 0 } },
	.run = run,
};
