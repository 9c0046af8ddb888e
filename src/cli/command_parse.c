/* Reads a command line by a command's own flags, and by those that it takes from perf. */
#include <fnmatch.h>

#include "base/text.h"
#include "cli/console.h"
#include "cli/help.h"
#include "cli/perf_flags.h"

struct binding {
	const struct flag *flag;
	void *field;
	/* Null for one of sonde's own. */
	const struct perf_flag *perf;
};

struct parser {
	const struct command *command;
	/* In order of rank. */
	VEC(struct binding) bindings;
	/* Those that are still to be read. */
	char **words;
	VEC(char *) operands;
};

/* A flag as the user wrote it. */
struct use {
	/* One of these. */
	char letter;
	const char *name;
	/* What follows the letter or the equals sign, or null. */
	const char *attached;
};

static const struct flag help_flag = { 'h', "help" };

static void parser_free(struct parser *parser)
{
	vec_free(&parser->bindings);
	vec_free(&parser->operands);
}

static struct sonde_error *bind_own(struct parser *parser, const struct flag *flags, char *options)
{
	for (const struct flag *flag = flags; flag->help; flag++)
		TRY(vec_push(&parser->bindings,
			     (struct binding){ flag, options ? options + flag->offset : NULL }));
	return NULL;
}

static struct sonde_error *bind_perf(struct parser *parser, char *options, bool outranking)
{
	for (const struct perf_flag *row = perf_flags; row->commands; row++) {
		struct binding binding = { &row->flag, NULL, row };

		if (!perf_flag_is_for(row, parser->command) ||
		    outranking != (row->only_before != NULL))
			continue;
		if (row->treatment == PERF_FLAG_HONOURED)
			binding.field = options + parser->command->perf_offset + row->flag.offset;
		TRY(vec_push(&parser->bindings, binding));
	}
	return NULL;
}

static struct sonde_error *bind_flags(struct parser *parser, char *options)
{
	TRY(bind_perf(parser, options, true));
	for (const struct flag_group *group = parser->command->groups; group && group->flags;
	     group++)
		TRY(bind_own(parser, group->flags, options + group->offset));
	TRY(bind_own(parser, verbosity_flags, NULL));
	TRY(vec_push(&parser->bindings, (struct binding){ &help_flag }));
	return bind_perf(parser, options, false);
}

static bool is_spelt(const struct flag *flag, struct use use)
{
	return use.letter ? flag->letter == use.letter
			  : flag->name && strcmp(flag->name, use.name) == 0;
}

static bool matches_any(const char *patterns, const char *word)
{
	for (int length; *patterns; patterns += length + (patterns[length] == ' ')) {
		char pattern[32];

		length = (int)strcspn(patterns, " ");
		snprintf(pattern, sizeof(pattern), "%.*s", length, patterns);
		if (fnmatch(pattern, word, 0) == 0)
			return true;
	}
	return false;
}

static const struct binding *find_binding(const struct parser *parser, struct use use)
{
	vec_for_each (binding, &parser->bindings) {
		const char *patterns = binding->perf ? binding->perf->only_before : NULL;

		if (!is_spelt(binding->flag, use))
			continue;
		if (!patterns || ((binding->flag->value_name || !use.attached) &&
				  matches_any(patterns, use.attached ?: *parser->words ?: "-")))
			return binding;
	}
	return NULL;
}

static const struct binding *find_own_binding(const struct parser *parser, struct use use)
{
	vec_for_each (binding, &parser->bindings)
		if (!binding->perf && is_spelt(binding->flag, use))
			return binding;
	return NULL;
}

static struct sonde_error *unknown_name(const struct parser *parser, const char *typed)
{
	const char *nearest = NULL;
	size_t least = 3;

	vec_for_each (binding, &parser->bindings) {
		const char *name = binding->flag->name;

		if (!name || (binding->perf && binding->perf->treatment == PERF_FLAG_REFUSED))
			continue;

		size_t distance = text_starts_with(name, typed) ? 1 : text_distance(typed, name);

		if (distance < least) {
			least = distance;
			nearest = name;
		}
	}
	if (!nearest || !*typed)
		return error_new(SONDE_ERROR_USAGE, "unknown flag --%s", typed);
	return error_new(SONDE_ERROR_USAGE, "unknown flag --%s; did you mean --%s?", typed,
			 nearest);
}

/*
 * A name may be cut short if it then fits only one flag, of sonde's and perf's together. What
 * leaves out whole words, as --per-core would of --per-core-type, is likelier to be another flag.
 */
static struct sonde_error *expand_name(const struct parser *parser, const char *typed,
				       const char **name)
{
	const char *first = NULL, *second = NULL;

	vec_for_each (binding, &parser->bindings) {
		*name = binding->flag->name;
		if (!*name || !text_starts_with(*name, typed))
			continue;
		if (strcmp(*name, typed) == 0)
			return NULL;
		if (!first)
			first = *name;
		else if (strcmp(first, *name) != 0)
			second = *name;
	}
	if (!first || !*typed || (!second && strchr(first + strlen(typed), '-')))
		return unknown_name(parser, typed);
	if (second)
		return error_new(SONDE_ERROR_USAGE, "--%s could be --%s or --%s", typed, first,
				 second);
	*name = first;
	return NULL;
}

static struct sonde_error *take_value(struct parser *parser, const struct flag *flag,
				      struct use use, const char **value)
{
	*value = flag->value_name ? use.attached : NULL;
	if (!flag->value_name)
		return use.attached && !use.letter ? error_new(SONDE_ERROR_USAGE, "takes no value")
						   : NULL;
	if (*value || *flag->value_name == '[')
		return NULL;
	if (!*parser->words)
		return error_new(SONDE_ERROR_USAGE, "%s is missing", flag->value_name);
	*value = *parser->words++;
	return NULL;
}

static struct sonde_error *apply(struct parser *parser, const struct binding *binding,
				 struct use use)
{
	const struct perf_flag *perf = binding->perf;
	const char *value;

	if (binding->flag == &help_flag) {
		help_write_command(stdout, parser->command);
		exit(console_finish(NULL, EXIT_SUCCESS));
	}
	if (perf && perf->treatment == PERF_FLAG_REFUSED)
		return error_new(SONDE_ERROR_USAGE, "sonde does not have this flag of perf's\n%s",
				 perf->flag.help);
	TRY(take_value(parser, binding->flag, use, &value));
	if (!perf)
		return flag_store(binding->flag, binding->field, value);
	if (perf->treatment == PERF_FLAG_NEEDLESS)
		return NULL;
	if (perf->treatment == PERF_FLAG_ALIAS)
		binding = find_own_binding(parser, (struct use){ .name = perf->flag.help });
	return flag_store(binding->flag, binding->field, perf->value ?: value);
}

static struct sonde_error *parse_long_flag(struct parser *parser, const char *text)
{
	const char *equals = strchr(text, '=');
	CLEANUP(freep) char *typed = strndup(text, strcspn(text, "="));
	struct use use = { .attached = equals ? equals + 1 : NULL };

	if (!typed)
		return error_no_memory();
	TRY(expand_name(parser, typed, &use.name));

	const struct binding *binding = find_binding(parser, use);

	if (!binding)
		return error_new(SONDE_ERROR_USAGE, "--%s does not take that value", use.name);
	TRY_WRAP(apply(parser, binding, use), "--%s", use.name);
	return NULL;
}

static struct sonde_error *parse_letters(struct parser *parser, const char *letters)
{
	for (; *letters; letters++) {
		struct use use = { *letters, .attached = letters[1] ? letters + 1 : NULL };
		const struct binding *binding = find_binding(parser, use);

		if (!binding)
			return error_new(SONDE_ERROR_USAGE, "unknown flag -%c", *letters);
		TRY_WRAP(apply(parser, binding, use), "-%c", *letters);
		if (binding->flag->value_name)
			break;
	}
	return NULL;
}

static struct sonde_error *parse_words(struct parser *parser)
{
	bool has_flags = true;

	while (*parser->words) {
		char *word = *parser->words++;

		if (!has_flags || word[0] != '-' || !word[1]) {
			has_flags &= !parser->command->runs_workload;
			TRY(vec_push(&parser->operands, word));
		} else if (strcmp(word, "--") == 0) {
			has_flags = false;
		} else {
			TRY(word[1] == '-' ? parse_long_flag(parser, word + 2)
					   : parse_letters(parser, word + 1));
		}
	}
	if (parser->command->operands || !parser->operands.count)
		return NULL;

	const struct binding *input = find_own_binding(parser, (struct use){ 'i' });

	return error_new(SONDE_ERROR_USAGE, "unexpected argument '%s'%s", parser->operands.items[0],
			 input && input->flag->kind == FLAG_PATH ? "\nname the input with -i" : "");
}

struct sonde_error *command_parse(const struct command *command, int argc, char **argv,
				  void *options, char ***operands)
{
	CLEANUP(parser_free) struct parser parser = { command, .words = argv + 1 };
	struct sonde_error *error = bind_flags(&parser, options) ?: parse_words(&parser);

	if (error)
		return error_advise(error, "see 'sonde help %s'", command->name);
	if (!operands)
		return NULL;
	*operands = argv + argc - parser.operands.count;
	for (size_t i = 0; i < parser.operands.count; i++)
		(*operands)[i] = parser.operands.items[i];
	return NULL;
}
