/* sonde complete: what may come next on a command line. The shells' scripts only pass it on. */
#include "base/text.h"
#include "cli/command.h"
#include "event/catalog.h"
#include "event/machine_local.h"
#include "os/machine.h"

extern const struct command complete_command;

/* The word under the cursor. Only its @stem is completed: what follows "--flag=" or a comma. */
struct partial_word {
	const char *text;
	const char *stem;
};

static void offer(struct partial_word word, const char *candidate, size_t length,
		  const char *meaning)
{
	if (strlen(word.stem) > length || !text_starts_with(candidate, word.stem))
		return;
	printf("%.*s%.*s\t", (int)(word.stem - word.text), word.text, (int)length, candidate);
	text_write(stdout, meaning);
	putchar('\n');
}

/* @parent is the first word of a two-word command, or null. */
static void offer_commands(struct partial_word word, const char *parent)
{
	const char *previous = "";

	puts("words");
	for (const struct command *const *command = commands; *command; command++) {
		const char *name = (*command)->name;
		size_t length = strcspn(name, " ");

		if ((*command)->unlisted)
			continue;
		if (parent) {
			if (name[length] && strlen(parent) == length &&
			    text_starts_with(name, parent))
				offer(word, name + length + 1, strlen(name + length + 1),
				      (*command)->summary);
		} else if (strncmp(name, previous, length + 1) != 0) {
			offer(word, name, length, name[length] ? "" : (*command)->summary);
		}
		previous = name;
	}
}

static void offer_group(struct partial_word word, const struct flag *flags)
{
	for (const struct flag *flag = flags; flag->help; flag++) {
		char spelling[64];

		if (flag->name)
			snprintf(spelling, sizeof(spelling), "--%s", flag->name);
		else
			snprintf(spelling, sizeof(spelling), "-%c", flag->letter);
		offer(word, spelling, strlen(spelling), flag->help);
	}
}

static void offer_flags(struct partial_word word, const struct command *command)
{
	puts("words");
	for (const struct flag_group *group = command->groups; group && group->flags; group++)
		offer_group(word, group->flags);
	offer_group(word, verbosity_flags);
}

static void offer_events(struct partial_word word)
{
	struct machine machine = machine_local(NULL);
	CLEANUP(catalog_free) struct catalog catalog = { .pmus.machine = &machine };

	/* A kind that this user may not list has nothing to offer. */
	for (enum catalog_kind kind = 0; kind < CATALOG_KINDS; kind++)
		error_discard(catalog_collect(&catalog, kind));
	vec_for_each (entry, &catalog.entries)
		offer(word, entry->name, strlen(entry->name), catalog_kind_names[entry->kind]);
}

static void offer_values(struct partial_word word, const struct flag *flag)
{
	const char *comma = strrchr(word.stem, ',');

	puts(flag->kind == FLAG_PATH ? "files" : "words");
	if (comma)
		word.stem = comma + 1;
	for (const char *const *choice = flag->choices; choice && *choice; choice++)
		if (**choice)
			offer(word, *choice, strlen(*choice), "");
	if (strcmp(flag->value_name, "EVENTS") == 0)
		offer_events(word);
}

/* By @letter, or if that is 0 by the first @length bytes of @name. */
static const struct flag *find_flag(const struct command *command, char letter, const char *name,
				    size_t length)
{
	for (const struct flag_group *group = command->groups; group && group->flags; group++)
		for (const struct flag *flag = group->flags; flag->help; flag++)
			if (letter ? flag->letter == letter
				   : flag->name && strlen(flag->name) == length &&
					     text_starts_with(name, flag->name))
				return flag;
	return NULL;
}

/* The flag in @word, such as --event or the e of -ae, whose value is the next word; or null. */
static const struct flag *flag_awaiting_value(const struct command *command, const char *word)
{
	const struct flag *flag;

	if (word[1] == '-') {
		flag = find_flag(command, 0, word + 2, strlen(word + 2));
		return flag && flag->value_name ? flag : NULL;
	}
	for (word++; *word; word++) {
		flag = find_flag(command, *word, NULL, 0);
		if (flag && flag->value_name)
			return word[1] ? NULL : flag;
	}
	return NULL;
}

/* @words are all that follow "sonde", and the command's arguments begin at @first. */
static void complete_arguments(const struct command *command, char **words, int first, int last)
{
	struct partial_word word = { words[last], words[last] };
	const struct flag *flag = NULL;

	for (int i = first; i < last; i++) {
		bool ends_flags = strcmp(words[i], "--") == 0;

		if (!flag && command->runs_workload && (ends_flags || words[i][0] != '-')) {
			printf("command %d\n", i + 1 + ends_flags);
			return;
		}
		flag = !flag && words[i][0] == '-' ? flag_awaiting_value(command, words[i]) : NULL;
	}

	const char *equals = strchr(word.text, '=');
	if (!flag && equals && text_starts_with(word.text, "--")) {
		flag = find_flag(command, 0, word.text + 2, equals - word.text - 2);
		word.stem = equals + 1;
	}
	if (flag && flag->value_name)
		offer_values(word, flag);
	else if (word.text[0] == '-' || !command->operands)
		offer_flags(word, command);
	else if (command->runs_workload)
		printf("command %d\n", last + 1);
	else
		puts("files");
}

static struct sonde_error *run(int argc, char **argv, int *status UNUSED)
{
	char **words;
	int used;

	TRY(command_parse(&complete_command, argc, argv, NULL, &words));
	if (!words[0])
		return error_new(SONDE_ERROR_USAGE, "there is no word to complete");

	bool for_help = words[1] && strcmp(words[0], "help") == 0;
	words += for_help;

	int last = (int)(argv + argc - words) - 1;
	struct partial_word word = { words[last], words[last] };
	const struct command *command = command_find(words, &used);
	if (command && used <= last && !for_help)
		complete_arguments(command, words, used, last);
	else if (last <= 1)
		offer_commands(word, last ? words[0] : NULL);
	else
		puts("words");
	return NULL;
}

const struct command complete_command = {
	.name = "complete",
	.summary = "complete a command line for a shell",
	.operands = "-- WORD...",
	.description =
		"The words are those after 'sonde', and the last is the one to complete. The\n"
		"answer's first line says what belongs there:\n"
		"\n"
		"  words      one of the lines that follow: a word, a tab and its meaning\n"
		"  files      a path\n"
		"  command N  part of another command line, which starts at word N, from 1",
	.unlisted = true,
	.run = run,
};
