#include "cli/command.h"

#include <getopt.h>
#include <limits.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/help.h"

/* getopt_long() returns this plus the binding's index for a long flag. */
enum {
	FIRST_LONG_CODE = 256
};

struct binding {
	const struct flag *flag;
	void *field;
};

struct parser {
	VEC(struct binding) bindings;
	VEC(struct option) long_flags;
	struct buffer letters;
};

static void parser_free(struct parser *parser)
{
	vec_free(&parser->bindings);
	vec_free(&parser->long_flags);
	buffer_free(&parser->letters);
}

static struct sonde_error *parser_add(struct parser *parser, const struct flag *flag, void *field)
{
	int code = FIRST_LONG_CODE + (int)parser->bindings.count;
	int has_value = flag->value_name ? required_argument : no_argument;

	if (flag->letter)
		buffer_printf(&parser->letters, "%c%s", flag->letter, flag->value_name ? ":" : "");
	if (flag->name)
		TRY(vec_push(&parser->long_flags,
			     (struct option){ flag->name, has_value, NULL, code }));
	return vec_push(&parser->bindings, (struct binding){ flag, field });
}

static struct sonde_error *parser_init(struct parser *parser, const struct command *command,
				       char *options)
{
	buffer_append_string(&parser->letters, command->runs_workload ? "+:h" : ":h");
	for (const struct flag_group *group = command->groups; group && group->flags; group++)
		for (const struct flag *flag = group->flags; flag->help; flag++)
			TRY(parser_add(parser, flag, options + group->offset + flag->offset));
	TRY(vec_push(&parser->long_flags, (struct option){ "help", no_argument, NULL, 'h' }));
	TRY(vec_push(&parser->long_flags, (struct option){ 0 }));
	return buffer_check(&parser->letters);
}

static const struct binding *binding_of(const struct parser *parser, int code)
{
	vec_for_each (binding, &parser->bindings) {
		int long_code = FIRST_LONG_CODE + (int)(binding - parser->bindings.items);

		if (code && (code == binding->flag->letter || code == long_code))
			return binding;
	}
	return NULL;
}

struct sonde_error *choice_parse(const char *value, const char *const *choices, int *index)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };

	for (int i = 0; choices[i]; i++) {
		if (!*choices[i])
			continue;
		if (strcasecmp(value, choices[i]) == 0) {
			*index = i;
			return NULL;
		}
		buffer_printf(&names, "%s%s", names.bytes.count ? ", " : "", choices[i]);
	}
	return error_new(SONDE_ERROR_USAGE, "'%s' is not one of %s", value, buffer_string(&names));
}

static struct sonde_error *expect(bool parsed, const char *value, const char *expected)
{
	return parsed ? NULL : error_new(SONDE_ERROR_USAGE, "'%s' is not %s", value, expected);
}

static struct sonde_error *store_value(const struct flag *flag, void *field, const char *value)
{
	uint64_t number;

	switch (flag->kind) {
	case FLAG_ON:
	case FLAG_OFF:
		*(bool *)field = flag->kind == FLAG_ON;
		return NULL;
	case FLAG_STRING:
	case FLAG_PATH:
		*(const char **)field = value;
		return NULL;
	case FLAG_STRINGS:
		return vec_push((string_vec *)field, value);
	case FLAG_UINT:
		TRY(expect(parse_u64(value, &number) && number <= UINT_MAX, value,
			   "a whole number below 2^32"));
		*(unsigned int *)field = number;
		return NULL;
	case FLAG_U64:
		return expect(parse_u64(value, field), value, "a whole number");
	case FLAG_DOUBLE:
		return expect(parse_double(value, field), value, "a number such as 0.5");
	case FLAG_SIZE:
		return expect(parse_size(value, field), value, "a size such as 64M");
	case FLAG_DURATION:
		return expect(parse_duration(value, NS_PER_SECOND, field), value,
			      "a duration such as 10, 1.5s or 250ms");
	case FLAG_CHOICE:
		return choice_parse(value, flag->choices, field);
	case FLAG_CUSTOM:
		break;
	}
	return flag->parse(value, field);
}

static struct sonde_error *name_flag(struct sonde_error *error, const struct flag *flag, int code)
{
	return code == flag->letter ? error_wrap(error, "-%c", flag->letter)
				    : error_wrap(error, "--%s", flag->name);
}

static struct sonde_error *unknown_long_flag(const struct parser *parser, const char *argument)
{
	CLEANUP(freep) char *name = strndup(argument + 2, strcspn(argument + 2, "="));
	const char *nearest = NULL;
	size_t least = 3;

	if (!name)
		return error_no_memory();
	for (const struct option *option = parser->long_flags.items; option->name; option++) {
		size_t distance = text_distance(name, option->name);

		if (distance < least) {
			least = distance;
			nearest = option->name;
		}
	}
	if (!nearest)
		return error_new(SONDE_ERROR_USAGE, "unknown flag --%s", name);
	return error_new(SONDE_ERROR_USAGE, "unknown flag --%s; did you mean --%s?", name, nearest);
}

/* Explains why getopt_long() refused the flag in optopt, or in @argument if that is 0. */
static struct sonde_error *misuse(const struct parser *parser, const char *argument)
{
	const struct binding *binding = binding_of(parser, optopt);

	if (!optopt)
		return unknown_long_flag(parser, argument);
	if (!binding)
		return error_new(SONDE_ERROR_USAGE, "unknown flag -%c", optopt);

	const char *value_name = binding->flag->value_name;
	return name_flag(value_name ? error_new(SONDE_ERROR_USAGE, "%s is missing", value_name)
				    : error_new(SONDE_ERROR_USAGE, "takes no value"),
			 binding->flag, optopt);
}

static struct sonde_error *parse_flags(const struct command *command, int argc, char **argv,
				       void *options)
{
	CLEANUP(parser_free) struct parser parser = { 0 };
	int code;

	TRY(parser_init(&parser, command, options));
	optind = 0;
	while ((code = getopt_long(argc, argv, buffer_string(&parser.letters),
				   parser.long_flags.items, NULL)) != -1) {
		if (code == 'h') {
			help_write_command(stdout, command);
			exit(console_finish(NULL, EXIT_SUCCESS));
		}

		const struct binding *binding = binding_of(&parser, code);
		if (!binding)
			return misuse(&parser, argv[optind - 1]);

		struct sonde_error *error = store_value(binding->flag, binding->field, optarg);
		if (error)
			return name_flag(error, binding->flag, code);
	}
	if (command->operands || optind == argc)
		return NULL;

	const struct binding *input = binding_of(&parser, 'i');

	return error_new(SONDE_ERROR_USAGE, "unexpected argument '%s'%s", argv[optind],
			 input && input->flag->kind == FLAG_PATH ? "\nname the input with -i" : "");
}

struct sonde_error *command_parse(const struct command *command, int argc, char **argv,
				  void *options, char ***operands)
{
	struct sonde_error *error = parse_flags(command, argc, argv, options);

	if (error)
		return error_advise(error, "see 'sonde help %s'", command->name);
	if (operands)
		*operands = argv + optind;
	return NULL;
}

/* How many of @words, which end with null, spell @name: 1 or 2, or else 0. */
static int words_matching(const char *name, char **words)
{
	size_t length = strcspn(name, " ");

	if (strlen(words[0]) != length || strncmp(words[0], name, length) != 0)
		return 0;
	if (!name[length])
		return 1;
	return words[1] && strcmp(words[1], name + length + 1) == 0 ? 2 : 0;
}

const struct command *command_find(char **words, int *word_count)
{
	for (const struct command *const *command = commands; *command; command++) {
		*word_count = words_matching((*command)->name, words);
		if (*word_count)
			return *command;
	}
	return NULL;
}

struct sonde_error *percent_parse(const char *value, void *field)
{
	CLEANUP(freep) char *number = strndup(value, strcspn(value, "%"));
	const char *sign = strchr(value, '%');
	double *percent = field;

	if (!number)
		return error_no_memory();
	if ((sign && sign[1]) || !parse_double(number, percent) || *percent < 0 || *percent > 100)
		return error_new(SONDE_ERROR_USAGE, "'%s' is not a percentage from 0 to 100",
				 value);
	return NULL;
}
