#include "views/annotate/source_fit.h"

#include "base/text.h"

#define BLANKS " \t\f\v"
#define MACRO_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define LETTERS MACRO_LETTERS "abcdefghijklmnopqrstuvwxyz"

enum {
	/* A shorter word is in many names by chance. */
	LEAST_WORD_BYTES = 3
};

static bool is_comment(const char *text)
{
	const char *end = strstr(text, "*/");

	return text_starts_with(text, "//") ||
	       (text_starts_with(text, "/*") && (!end || !end[2 + strspn(end + 2, BLANKS)]));
}

/* Whether a word of @line is a macro's name, or a part of @name that a macro may have added to. */
static bool may_make_name(const char *line, struct slice name)
{
	while (*line && !is_comment(line)) {
		size_t length = strspn(line, LETTERS);

		if (length >= LEAST_WORD_BYTES &&
		    ((*line > '9' && strspn(line, MACRO_LETTERS) == length) ||
		     memmem(name.bytes, name.length, line, length)))
			return true;
		line += length ?: 1;
	}
	return false;
}

static bool has_parameters_after(const char *line, struct slice name)
{
	for (size_t length; *line; line += length ?: 1) {
		length = strspn(line, LETTERS);
		if (equal_slice((struct slice){ line, length }, name) &&
		    line[length + strspn(line + length, BLANKS)] == '(')
			return true;
	}
	return false;
}

bool source_fits_definition(const string_vec *lines, const struct source_definition *definition)
{
	struct slice name = { definition->name, strspn(definition->name, LETTERS) };

	if (definition->line > lines->count)
		return false;

	if (!name.length)
		return true;
	/* GCC gives the line on which a qualified name starts, and a long one takes several. */
	for (uint32_t number = definition->line; source_fits_code(lines, number); number++) {
		const char *text = lines->items[number - 1];

		if (memmem(text, strlen(text), name.bytes, name.length) ||
		    may_make_name(text, name))
			return true;
		if (strpbrk(text, ";{}"))
			break;
	}
	vec_for_each (line, lines)
		if (has_parameters_after(*line, name))
			return false;
	return true;
}

bool source_fits_code(const string_vec *lines, uint32_t number)
{
	const char *text = number <= lines->count ? lines->items[number - 1] : "";

	text += strspn(text, BLANKS);
	return *text && !is_comment(text);
}
