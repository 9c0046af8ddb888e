/* Finds the command, runs it, and turns its outcome into an exit status. */
#include <signal.h>

#include "base/mapping_guard.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/help.h"
#include "cli/perf_commands.h"

static bool has_subcommands(const char *word)
{
	for (const struct command *const *command = commands; *command; command++)
		if (text_starts_with((*command)->name, word) &&
		    (*command)->name[strlen(word)] == ' ')
			return true;
	return false;
}

static bool asks_for_help(const char *word)
{
	return word && (strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 ||
			strcmp(word, "-h") == 0);
}

static struct sonde_error *unknown_command(const char *word)
{
	for (const struct command *const *command = commands; *command; command++)
		if (text_distance(word, (*command)->name) <= 2)
			return error_new(SONDE_ERROR_USAGE,
					 "unknown command '%s'; did you mean '%s'?", word,
					 (*command)->name);
	return error_new(SONDE_ERROR_USAGE, "unknown command '%s'\n'sonde help' lists the commands",
			 word);
}

static struct sonde_error *refuse_perf_command(char **words)
{
	for (const struct perf_command *other = perf_commands; words[0] && other->name; other++)
		if (command_words_matching(other->name, words))
			return error_new(SONDE_ERROR_USAGE,
					 "sonde does not have perf's command '%s'\n%s", other->name,
					 other->way);
	return NULL;
}

static struct sonde_error *help_with_perf(char **words)
{
	int used;
	const struct command *command = words[0] ? command_find(words, &used) : NULL;

	TRY(refuse_perf_command(words));
	if (command)
		help_write_perf_flags(stdout, command);
	else
		help_write_perf_commands(stdout);
	return NULL;
}

static bool asks_for_version(const char *word)
{
	return word && (strcmp(word, "--version") == 0 || strcmp(word, "version") == 0 ||
			strcmp(word, "-v") == 0);
}

static struct sonde_error *dispatch(int count, char **words, int *status)
{
	bool help = asks_for_help(words[0]);
	int used;

	if (asks_for_version(words[0])) {
		puts("sonde " SONDE_VERSION);
		return NULL;
	}

	words += help;
	if (help && words[0] && strcmp(words[0], "perf") == 0)
		return help_with_perf(words + 1);
	TRY(refuse_perf_command(words));

	const struct command *command = words[0] ? command_find(words, &used) : NULL;
	if (command && !help)
		return command->run(count - (used - 1), words + (used - 1), status);
	if (command) {
		help_write_command(stdout, command);
		return NULL;
	}
	if (words[0] && !has_subcommands(words[0]))
		return unknown_command(words[0]);

	help = help || (words[0] && asks_for_help(words[1]));
	help_write_overview(help ? stdout : stderr, words[0] ? words[0] : "");
	*status = help ? EXIT_SUCCESS : EXIT_USAGE;
	return NULL;
}

static void do_nothing(int signal UNUSED)
{
}

/*
 * Makes a closed pipe or a limit on file size an error like a full disk, so that no workload or
 * temporary file is left behind. Unlike ignoring the signal, a handler is not passed on to a
 * workload.
 */
static void survive_signal(int number)
{
	if (signal(number, do_nothing) == SIG_IGN)
		signal(number, SIG_IGN);
}

int main(int argc, char **argv)
{
	int status = EXIT_SUCCESS;

	survive_signal(SIGPIPE);
	survive_signal(SIGXFSZ);
	mapping_guards_enable();

	/* Scripts give perf this before the command. sonde never starts a pager. */
	int skipped = argc > 1 && strcmp(argv[1], "--no-pager") == 0 ? 2 : 1;
	struct sonde_error *error = dispatch(argc - skipped, argv + skipped, &status);

	return console_finish(error, status);
}
