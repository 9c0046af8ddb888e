#include "format/fit.h"

#include "base/text.h"

#define ELLIPSIS "..."

enum {
	ELLIPSIS_COLUMNS = sizeof(ELLIPSIS) - 1,
	/* Brackets nested deeper than this are never worth their room. */
	DEEPEST_KEPT = 4
};

/* The length of what starts at @text and is not a bracket, though it may look like one. */
static size_t operator_length(const char *text)
{
	static const char *const operators[] = {
		"operator<=>", "operator<<", "operator>>", "operator->",
		"operator()",  "operator<",  "operator>",  "->",
	};

	for (size_t i = 0; (*text == 'o' || *text == '-') && i < ARRAY_SIZE(operators); i++)
		if (text_starts_with(text, operators[i]))
			return strlen(operators[i]);
	return 0;
}

/* Steps over a character or an operator, and follows the depth of brackets. */
static const char *step(const char *text, size_t *depth)
{
	size_t length = operator_length(text);

	if (length)
		return text + length;
	if (*text == '<' || *text == '(')
		++*depth;
	else if ((*text == '>' || *text == ')') && *depth)
		--*depth;
	return text + 1;
}

/* The bracket that closes the one before @content, or null. */
static const char *closing_bracket(const char *content)
{
	size_t depth = 1;

	while (*content && depth)
		content = step(content, &depth);
	return depth ? NULL : content - 1;
}

static void empty_brackets(const char *name, size_t kept_depth, struct buffer *shown)
{
	const char *unwritten = name;
	size_t depth = 0;

	/* Rust's "<Type as Trait>::method" has what matters inside its first brackets. */
	kept_depth += *name == '<';
	buffer_clear(shown);
	for (const char *next = name; *next;) {
		next = step(next, &depth);
		if (depth <= kept_depth)
			continue;

		const char *end = closing_bracket(next);
		if (!end)
			break;
		if (end - next > ELLIPSIS_COLUMNS) {
			buffer_append(shown, unwritten, next - unwritten);
			buffer_append_string(shown, ELLIPSIS);
			unwritten = end;
		}
		next = end;
	}
	buffer_append_string(shown, unwritten);
}

/* The first "::" outside brackets from which @name fits, or else the last; null if it has none. */
static const char *inner_scopes(const char *name, size_t columns)
{
	size_t depth = 0, length = strlen(name);
	const char *last = NULL;

	for (const char *next = name; *next; next = step(next, &depth)) {
		if (depth || !text_starts_with(next, "::"))
			continue;
		if (length - (next - name) <= columns && text_width(next) <= columns)
			return next;
		last = next;
	}
	return last;
}

static const char *ending_that_fits(const char *text, size_t columns)
{
	const char *ending = text + strlen(text);

	for (const char *start = ending; start-- > text;) {
		bool continues_character = (*start & 0xc0) == 0x80;

		if (continues_character)
			continue;
		if (text_width(start) > columns)
			break;
		ending = start;
	}
	return ending;
}

/* Appends @text, if need be with an ellipsis in place of all but its last @tail_columns. */
static void append_cut(struct buffer *shown, const char *text, size_t columns, size_t tail_columns)
{
	size_t dots = MIN(columns, (size_t)ELLIPSIS_COLUMNS);

	if (text_width(text) <= columns) {
		buffer_append_string(shown, text);
		return;
	}
	buffer_append(shown, text, text_prefix_fitting(text, columns - dots - tail_columns));
	buffer_append(shown, ELLIPSIS, dots);
	buffer_append_string(shown, ending_that_fits(text, tail_columns));
}

const char *fit_name(const char *name, size_t columns, struct buffer *scratch)
{
	if (text_width(name) <= columns)
		return name;
	for (size_t depth = DEEPEST_KEPT + 1; depth--;) {
		empty_brackets(name, depth, scratch);
		if (text_width(buffer_string(scratch)) <= columns)
			return buffer_string(scratch);
	}

	CLEANUP(buffer_free) struct buffer bare = TAKE(*scratch);
	size_t room = columns - MIN(columns, (size_t)ELLIPSIS_COLUMNS);
	const char *scopes = inner_scopes(buffer_string(&bare), room);

	scratch->failed = bare.failed;
	if (!scopes)
		append_cut(scratch, buffer_string(&bare), columns, room / 2);
	else if (text_width(scopes) > room)
		append_cut(scratch, scopes + strlen("::"), columns, 0);
	else
		buffer_printf(scratch, ELLIPSIS "%s", scopes);
	return buffer_string(scratch);
}

size_t fit_line(const char **text, size_t columns)
{
	const char *line = *text;
	size_t length = strcspn(line, "\n"), fitting = text_prefix_fitting(line, columns);

	if (length > fitting) {
		const char *space = memrchr(line + 1, ' ', fitting);

		length = space ? (size_t)(space - line) : fitting;
	}
	*text += length + (line[length] == ' ' || line[length] == '\n');
	return length;
}
