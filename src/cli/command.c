#include "cli/command.h"

#include <limits.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/parse.h"
#include "cli/console.h"

static struct sonde_error *be_quiet(const char *value UNUSED, void *field UNUSED)
{
	console_set_verbosity(VERBOSITY_QUIET);
	return NULL;
}

static struct sonde_error *be_verbose(const char *value UNUSED, void *field UNUSED)
{
	console_set_verbosity(VERBOSITY_VERBOSE);
	return NULL;
}

const struct flag verbosity_flags[] = {
	{ 'q', "quiet", NULL, FLAG_CUSTOM, 0, "print nothing but the result, and errors",
	  .parse = be_quiet },
	{ 'v', "verbose", NULL, FLAG_CUSTOM, 0,
	  "print warnings in full, and what does not change the result", .parse = be_verbose },
	{ 0 },
};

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

struct sonde_error *flag_store(const struct flag *flag, void *field, const char *value)
{
	uint64_t number;

	switch (flag->kind) {
	case FLAG_ON:
	case FLAG_OFF:
		*(bool *)field = flag->kind == FLAG_ON;
		return NULL;
	case FLAG_STRING:
	case FLAG_PATH:
		if (flag->parse)
			return flag->parse(value, field);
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

int command_words_matching(const char *name, char **words)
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
		*word_count = command_words_matching((*command)->name, words);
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
