/* sonde manual: writing the manual pages, as installing does. */
#include "base/file.h"
#include "base/outfile.h"
#include "cli/man_page.h"

extern const struct command manual_command;

/* A null @command stands for the overview. */
static struct sonde_error *write_page(const char *folder, const struct command *command)
{
	CLEANUP(outfile_close) struct outfile page = { 0 };
	CLEANUP(buffer_free) struct buffer path = { 0 };

	buffer_printf(&path, "%s/", folder);
	if (command)
		man_page_name(command, &path);
	buffer_append_string(&path, command ? ".1" : "sonde.1");
	TRY(buffer_check(&path));
	TRY(outfile_open(&page, buffer_string(&path)));
	if (command)
		man_page_write_command(page.stream, command);
	else
		man_page_write_overview(page.stream);
	return outfile_commit(&page);
}

static struct sonde_error *run(int argc, char **argv, int *status UNUSED)
{
	const char *folder = ".";

	TRY(command_parse(&manual_command, argc, argv, &folder, NULL));
	TRY(directory_create(folder, 0777));
	for (const struct command *const *command = commands; *command; command++)
		if (!(*command)->unlisted)
			TRY(write_page(folder, *command));
	return write_page(folder, NULL);
}

static const struct flag flags[] = {
	{ 'o', "output", "DIR", FLAG_PATH, 0, "the folder to write to (default: this one)" },
	{ 0 },
};

static const struct flag_group groups[] = { { "Output", flags }, { 0 } };

const struct command manual_command = {
	.name = "manual",
	.summary = "write the manual pages",
	.description = "Writes sonde.1, and a page for each command.",
	.unlisted = true,
	.groups = groups,
	.run = run,
};
