#include "cli/help.h"

#include "base/text.h"
#include "cli/perf_commands.h"
#include "cli/perf_flags.h"

enum {
	HELP_COLUMN = 28,
	PAGE_COLUMNS = 80
};

void help_write_overview(FILE *stream, const char *prefix)
{
	fputs("usage: sonde COMMAND [FLAGS]\n\n", stream);
	for (const struct command *const *command = commands; *command; command++)
		if (!(*command)->unlisted && text_starts_with((*command)->name, prefix))
			fprintf(stream, "  %-16s %s\n", (*command)->name, (*command)->summary);
	fputs("\n'sonde help COMMAND' describes one; 'sonde --version' gives the version.\n"
	      "If you know perf, see 'sonde help perf'.\n",
	      stream);
}

/* Fills the right-hand column with @text, given that the line has reached @column. */
static void write_wrapped(FILE *stream, const char *text, int column)
{
	bool must_break = column > HELP_COLUMN - 2;

	while (*text) {
		int length = (int)strcspn(text, " ");

		if (must_break || column + 1 + length > PAGE_COLUMNS) {
			putc('\n', stream);
			column = 0;
			must_break = false;
		}
		column +=
			fprintf(stream, "%*s%.*s", MAX(HELP_COLUMN - column, 1), "", length, text);
		text += length + (text[length] == ' ');
	}
	putc('\n', stream);
}

void help_describe_flag(const struct flag *flag, struct buffer *text)
{
	const char *separator = ": ";

	buffer_append_string(text, flag->help);
	for (const char *const *choice = flag->choices; choice && *choice; choice++) {
		if (**choice) {
			buffer_printf(text, "%s%s", separator, *choice);
			separator = ", ";
		}
	}
}

static void write_flag(FILE *stream, const struct flag *flag)
{
	CLEANUP(buffer_free) struct buffer help = { 0 };
	int column = flag->letter ? fprintf(stream, "  -%c%s", flag->letter, flag->name ? ", " : "")
				  : fprintf(stream, "      ");

	if (flag->name)
		column += fprintf(stream, "--%s", flag->name);
	if (flag->value_name && *flag->value_name == '[')
		column += fprintf(stream, "[=%s", flag->value_name + 1);
	else if (flag->value_name)
		column += fprintf(stream, " %s", flag->value_name);

	help_describe_flag(flag, &help);
	write_wrapped(stream, buffer_string(&help), column);
}

static void write_group(FILE *stream, const char *title, const struct flag *flags)
{
	fprintf(stream, "\n%s:\n", title);
	for (const struct flag *flag = flags; flag->help; flag++)
		write_flag(stream, flag);
}

static bool takes_perf_flags(const struct command *command)
{
	for (const struct perf_flag *row = perf_flags; row->commands; row++)
		if (perf_flag_is_for(row, command) && row->treatment != PERF_FLAG_REFUSED)
			return true;
	return false;
}

void help_write_command(FILE *stream, const struct command *command)
{
	fprintf(stream, "usage: sonde %s [FLAGS]%s%s\n\n%s\n", command->name,
		command->operands ? " " : "", command->operands ? command->operands : "",
		command->description);
	for (const struct flag_group *group = command->groups; group && group->flags; group++)
		write_group(stream, group->title, group->flags);
	write_group(stream, "Messages", verbosity_flags);
	if (takes_perf_flags(command))
		fprintf(stream, "\nIt takes perf's flags too: see 'sonde help perf %s'.\n",
			command->name);
}

static void write_perf_flag(FILE *stream, const struct perf_flag *row)
{
	CLEANUP(buffer_free) struct buffer help = { 0 };
	struct flag flag = row->flag;

	if (row->only_before && flag.value_name)
		buffer_printf(&help, "for %s: ", row->only_before);
	buffer_printf(&help, "%s%s", row->treatment == PERF_FLAG_ALIAS ? "--" : "", flag.help);
	if (row->treatment == PERF_FLAG_ALIAS && row->value)
		buffer_printf(&help, " %s", row->value);
	flag.help = buffer_string(&help);
	write_flag(stream, &flag);
}

void help_write_perf_flags(FILE *stream, const struct command *command)
{
	static const char *const titles[] = {
		[PERF_FLAG_HONOURED] = "Honoured",
		[PERF_FLAG_ALIAS] = "Read as sonde's own",
		[PERF_FLAG_NEEDLESS] = "Accepted, with nothing to do",
		[PERF_FLAG_REFUSED] = "Refused, with sonde's way",
	};

	fprintf(stream, "The flags of 'perf %s' that 'sonde help %s' does not list.\n",
		command->name, command->name);
	for (enum perf_treatment treatment = 0; treatment < ARRAY_SIZE(titles); treatment++) {
		const char *title = titles[treatment];

		for (const struct perf_flag *row = perf_flags; row->commands; row++) {
			if (row->treatment != treatment || !perf_flag_is_for(row, command))
				continue;
			if (title)
				fprintf(stream, "\n%s:\n", TAKE(title));
			write_perf_flag(stream, row);
		}
	}
}

void help_write_perf_commands(FILE *stream)
{
	fputs("sonde has perf's main commands, and takes their flags: 'sonde help perf COMMAND'\n"
	      "lists those. For perf's other commands:\n\n",
	      stream);
	for (const struct perf_command *other = perf_commands; other->name; other++)
		write_wrapped(stream, other->way, fprintf(stream, "  %s", other->name));
}
