/* Finds the command, runs it, and turns its outcome into an exit status. */
#include <signal.h>

#include "base/mapping_guard.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/help.h"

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

static struct sonde_error *dispatch(int count, char **words, int *status)
{
	bool help = asks_for_help(words[0]);
	int used;

	if (words[0] && strcmp(words[0], "--version") == 0) {
		puts("sonde " SONDE_VERSION);
		return NULL;
	}

	words += help;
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

	struct sonde_error *error = dispatch(argc - 1, argv + 1, &status);

	return console_finish(error, status);
}
