#include "cli/help.h"

#include "base/text.h"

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
	fputs("\n'sonde help COMMAND' describes one; 'sonde --version' gives the version.\n",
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
	if (flag->value_name)
		column += fprintf(stream, " %s", flag->value_name);

	help_describe_flag(flag, &help);
	write_wrapped(stream, buffer_string(&help), column);
}

void help_write_command(FILE *stream, const struct command *command)
{
	fprintf(stream, "usage: sonde %s [FLAGS]%s%s\n\n%s\n", command->name,
		command->operands ? " " : "", command->operands ? command->operands : "",
		command->description);
	for (const struct flag_group *group = command->groups; group && group->flags; group++) {
		fprintf(stream, "\n%s:\n", group->title);
		for (const struct flag *flag = group->flags; flag->help; flag++)
			write_flag(stream, flag);
	}
}
