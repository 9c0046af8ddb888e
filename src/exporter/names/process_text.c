#include "exporter/names/process_text.h"

#include "base/text.h"

/* The first if @word is null, and null after the last. */
static const char *next_word(const struct buffer *text, const char *word)
{
	size_t at = word ? word - buffer_string(text) + strlen(word) + 1 : 0;

	return at < text->bytes.count ? buffer_string(text) + at : NULL;
}

struct slice environment_value(const struct buffer *environment, const char *name)
{
	for (const char *variable = NULL; (variable = next_word(environment, variable));)
		if (text_starts_with(variable, name) && variable[strlen(name)] == '=')
			return slice_of(variable + strlen(name) + 1);
	return slice_of("");
}

struct slice stepd_job_number(const struct buffer *command)
{
	static const char opening[] = ": [";
	const char *title = buffer_string(command), *colon = strchrnul(title, ':');

	/* Debian's program is slurmstepd-wlm. */
	if (!text_starts_with(title, "slurmstepd") || !text_starts_with(colon, opening))
		return slice_of("");

	const char *number = colon + strlen(opening);
	size_t digits = strspn(number, "0123456789");

	return (struct slice){ number, number[digits] == '.' ? digits : 0 };
}

static struct slice flag_value(const struct buffer *command, const char *flag)
{
	for (const char *word = NULL; (word = next_word(command, word));)
		if (equal_string(word, flag))
			return slice_of(next_word(command, word) ?: "");
	return slice_of("");
}

struct slice conmon_container_name(const struct buffer *command, const char *id)
{
	return equal_slice(flag_value(command, "-c"), slice_of(id)) ? flag_value(command, "-n")
								    : slice_of("");
}
