#include "cli/man_page.h"

#include "cli/help.h"

static const char overview_description[] =
	"sonde counts events, records profiles and traces calls, on this machine or on\n"
	"another, and explains the results. It reads and writes the files of perf(1).\n"
	"\n"
	"  sonde record -- ./app\n"
	"  sonde report -o profile.html\n";

struct man_term {
	const char *name;
	const char *meaning;
};

static const struct man_term exit_statuses[] = {
	{ "0", "Success. A command that runs a workload exits with the workload's status." },
	{ "1", "A failure." },
	{ "2", "Bad usage." },
	{ "3", "'sonde diff' found a regression." },
	{ 0 },
};

static const struct man_term variables[] = {
	{ "SONDE_CACHE", "The store of saved binaries; by default $XDG_CACHE_HOME/sonde." },
	{ "SONDE_CACHE_SIZE", "How large the store may grow; by default 4G." },
	{ "SONDE_TABLES",
	  "CPU vendors' tables of events and metrics; by default $XDG_DATA_HOME/sonde/tables." },
	{ "SONDE_SSH", "The command to run in place of ssh." },
	{ "SONDE_AGENTS", "The folder of the agents that --target copies to a device." },
	{ "SONDE_LLVM", "The libLLVM to disassemble with." },
	{ "DEBUGINFOD_URLS", "Servers to ask for missing debug info." },
	{ "NO_COLOR", "Turns colour off." },
	{ 0 },
};

/* Without these escapes roff would set typographic marks, which cannot be pasted into a shell. */
static const char *escape_of(char character)
{
	switch (character) {
	case '\\':
		return "\\e";
	case '-':
		return "\\-";
	case '\'':
		return "\\(aq";
	case '`':
		return "\\(ga";
	case '~':
		return "\\(ti";
	case '^':
		return "\\(ha";
	default:
		return NULL;
	}
}

static void write_span(FILE *stream, const char *text, size_t length)
{
	if (text[0] == '.')
		fputs("\\&", stream);
	for (size_t i = 0; i < length; i++) {
		const char *escape = escape_of(text[i]);

		if (escape)
			fputs(escape, stream);
		else
			putc(text[i], stream);
	}
}

static void write_between(FILE *stream, const char *before, const char *text, const char *after)
{
	fputs(before, stream);
	write_span(stream, text, strlen(text));
	fputs(after, stream);
}

/* Indented lines are examples or tables, and keep their layout. */
static void write_description(FILE *stream, const char *text)
{
	bool in_example = false, after_blank = false;

	fputs(".SH DESCRIPTION\n", stream);
	for (size_t length; *text; text += length + (text[length] == '\n')) {
		length = strcspn(text, "\n");
		if (!length) {
			after_blank = true;
			continue;
		}

		bool indented = text[0] == ' ';
		if (in_example && (!indented || after_blank))
			fputs(".EE\n", stream);
		if (after_blank || indented != in_example)
			fputs(indented ? ".PP\n.EX\n" : ".PP\n", stream);
		write_span(stream, text, length);
		putc('\n', stream);
		in_example = indented;
		after_blank = false;
	}
	if (in_example)
		fputs(".EE\n", stream);
}

static void write_flag(FILE *stream, const struct flag *flag)
{
	CLEANUP(buffer_free) struct buffer help = { 0 };

	fputs(".TP\n", stream);
	if (flag->letter)
		fprintf(stream, "\\fB\\-%c\\fR%s", flag->letter, flag->name ? ", " : "");
	if (flag->name)
		write_between(stream, "\\fB\\-\\-", flag->name, "\\fR");
	if (flag->value_name)
		write_between(stream, " \\fI", flag->value_name, "\\fR");
	help_describe_flag(flag, &help);
	write_between(stream, "\n", buffer_string(&help), "\n");
}

static void write_terms(FILE *stream, const char *heading, const struct man_term *terms)
{
	fprintf(stream, ".SH %s\n", heading);
	for (; terms->name; terms++) {
		write_between(stream, ".TP\n.B ", terms->name, "\n");
		write_between(stream, "", terms->meaning, "\n");
	}
}

static void write_title(FILE *stream, const char *name, const char *summary)
{
	write_between(stream, ".TH ", name,
		      " 1 \"\" \"sonde " SONDE_VERSION "\" \"sonde manual\"\n");
	/* Names of flags and events must not be hyphenated. */
	fputs(".nh\n.ad l\n", stream);
	write_between(stream, ".SH NAME\n", name, " \\- ");
	write_between(stream, "", summary, "\n");
}

void man_page_name(const struct command *command, struct buffer *name)
{
	buffer_append_string(name, "sonde-");
	for (const char *letter = command->name; *letter; letter++)
		buffer_append(name, *letter == ' ' ? "-" : letter, 1);
}

void man_page_write_overview(FILE *stream)
{
	write_title(stream, "sonde", "Linux performance analysis");
	fputs(".SH SYNOPSIS\n.B sonde\n\\fICOMMAND\\fR [\\fIFLAGS\\fR]\n", stream);
	write_description(stream, overview_description);
	fputs(".SH COMMANDS\n", stream);
	for (const struct command *const *command = commands; *command; command++) {
		CLEANUP(buffer_free) struct buffer name = { 0 };

		if ((*command)->unlisted)
			continue;
		man_page_name(*command, &name);
		write_between(stream, ".TP\n.BR ", buffer_string(&name), " (1)\n");
		write_between(stream, "", (*command)->summary, "\n");
	}
	write_terms(stream, "EXIT STATUS", exit_statuses);
	write_terms(stream, "ENVIRONMENT", variables);
}

void man_page_write_command(FILE *stream, const struct command *command)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };

	man_page_name(command, &name);
	write_title(stream, buffer_string(&name), command->summary);
	write_between(stream, ".SH SYNOPSIS\n.B sonde ", command->name, "\n[\\fIFLAGS\\fR]");
	if (command->operands)
		write_between(stream, " ", command->operands, "");
	putc('\n', stream);
	write_description(stream, command->description);
	fputs(".SH FLAGS\n", stream);
	for (const struct flag_group *group = command->groups; group && group->flags; group++) {
		write_between(stream, ".SS ", group->title, "\n");
		for (const struct flag *flag = group->flags; flag->help; flag++)
			write_flag(stream, flag);
	}
	fputs(".SS Messages\n", stream);
	for (const struct flag *flag = verbosity_flags; flag->help; flag++)
		write_flag(stream, flag);
	fputs(".SH SEE ALSO\n.BR sonde (1)\n", stream);
}
