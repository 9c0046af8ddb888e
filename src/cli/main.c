/* Finds the command, runs it, and turns its outcome into an exit status. */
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

int main(int argc, char **argv)
{
	int status = EXIT_SUCCESS;
	CLEANUP(sonde_error_freep)
	struct sonde_error *error = dispatch(argc - 1, argv + 1, &status);

	if (!error)
		return status;
	console_error(error);
	return sonde_error_code(error) == SONDE_ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}
