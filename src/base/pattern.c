#include "base/pattern.h"

#include <regex.h>

#include "base/buffer.h"
#include "base/text.h"

#define IGNORE_CASE "(?i)"
#define PLAIN_GROUP "(?:"

enum {
	/* regcomp() recurses into each, and has no limit of its own. */
	MAX_GROUPS = 1000
};

struct pattern {
	regex_t compiled;
};

/* In POSIX's brackets a backslash stands for itself, and [.x.] quotes. */
static void translate_member(char escaped, struct buffer *posix)
{
	if (escaped == 'd')
		buffer_append_string(posix, "0-9");
	else if (escaped == 's')
		buffer_append_string(posix, "[:space:]");
	else if (escaped == 'w')
		buffer_append_string(posix, "[:alnum:]_");
	else
		buffer_printf(posix, "[.%c.]", escaped);
}

/* Each of these takes what @next starts with, and returns the rest. */
static const char *translate_brackets(const char *next, struct buffer *posix)
{
	const char *first_member = next + 1 + (next[1] == '^');

	buffer_append(posix, next, first_member - next);
	for (next = first_member; *next && (*next != ']' || next == first_member);) {
		const char *class_end = text_starts_with(next, "[:") ? strstr(next, ":]") : NULL;
		size_t length = class_end ? class_end + strlen(":]") - next : 1;

		if (*next == '\\' && next[1]) {
			translate_member(next[1], posix);
			length = 2;
		} else {
			buffer_append(posix, next, length);
		}
		next += length;
	}
	return next;
}

static const char *translate_next(const char *next, struct buffer *posix)
{
	if (*next == '[')
		return translate_brackets(next, posix);
	if (text_starts_with(next, PLAIN_GROUP)) {
		buffer_append_string(posix, "(");
		return next + strlen(PLAIN_GROUP);
	}
	if (*next == '\\' && next[1]) {
		/* The C library would take the last two for the ends of a word. */
		if (next[1] == 'd' || next[1] == 'D')
			buffer_append_string(posix, next[1] == 'd' ? "[0-9]" : "[^0-9]");
		else if (next[1] == '<' || next[1] == '>')
			buffer_append(posix, next + 1, 1);
		else
			buffer_append(posix, next, 2);
		return next + 2;
	}
	buffer_append(posix, next, 1);
	/* Laziness changes how much is matched, and not whether anything is. */
	return next + 1 + (strchr("*+?}", *next) && next[1] == '?');
}

struct sonde_error *pattern_compile(const char *expression, struct pattern **result)
{
	CLEANUP(freep) struct pattern *pattern = malloc(sizeof(*pattern));
	CLEANUP(buffer_free) struct buffer posix = { 0 };
	bool ignores_case = text_starts_with(expression, IGNORE_CASE);
	size_t groups = 0;
	char reason[128];

	if (!pattern)
		return error_no_memory();
	if (!*expression)
		return error_new(SONDE_ERROR_USAGE, "no expression is given");
	for (const char *next = expression + ignores_case * strlen(IGNORE_CASE); *next;) {
		if (*next == '(' && ++groups > MAX_GROUPS)
			return error_new(SONDE_ERROR_USAGE, "it has more than %d groups",
					 MAX_GROUPS);
		next = translate_next(next, &posix);
	}
	TRY(buffer_check(&posix));

	int status = regcomp(&pattern->compiled, buffer_string(&posix),
			     REG_EXTENDED | REG_NOSUB | (ignores_case ? REG_ICASE : 0));

	if (status == REG_ESPACE)
		return error_no_memory();
	if (status != 0) {
		regerror(status, &pattern->compiled, reason, sizeof(reason));
		return error_new(
			SONDE_ERROR_USAGE,
			"'%s' is not a regular expression: %s\n"
			"put a backslash before any of ()[]{}*+?.|^$ that is part of a name",
			expression, reason);
	}
	*result = TAKE(pattern);
	return NULL;
}

void pattern_free(struct pattern *pattern)
{
	if (pattern)
		regfree(&pattern->compiled);
	free(pattern);
}

bool pattern_matches(const struct pattern *pattern, const char *text)
{
	return regexec(&pattern->compiled, text, 0, NULL, 0) == 0;
}
