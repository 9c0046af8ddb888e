#include "perfdata/trace/filter.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/parse.h"
#include "base/text.h"
#include "perfdata/trace/evaluate.h"

#define BLANKS " \t\r\n"

enum {
	MAX_STEPS = 256,
	MAX_DEPTH = 64,
	MAX_STRING_BYTES = 4096,
};

enum step_kind {
	STEP_EQUAL,
	STEP_UNEQUAL,
	STEP_MATCHES,
	STEP_AT_MOST,
	STEP_AT_LEAST,
	STEP_LESS,
	STEP_GREATER,
	STEP_HAS_BITS,

	STEP_NOT,
	STEP_AND,
	STEP_OR,
};

/* By kind. A token comes before those that are its beginning. */
static const char *const comparisons[] = { "==", "!=", "~", "<=", ">=", "<", ">", "&" };

struct trace_filter_step {
	enum step_kind kind;
	/* The rest is of a comparison. */
	size_t field;
	const char *text;
	bool is_number;
	uint64_t number;
};

/* In this order, "and" is the least of two and "or" the greatest. */
enum truth {
	TRUTH_FALSE,
	TRUTH_UNKNOWN,
	TRUTH_TRUE,
};

struct parser {
	struct trace_filter *filter;
	const char *next;
	unsigned int depth;
};

static bool take(struct parser *parser, const char *token)
{
	parser->next += strspn(parser->next, BLANKS);
	if (!text_starts_with(parser->next, token))
		return false;
	parser->next += strlen(token);
	return true;
}

static struct sonde_error *expected(const struct parser *parser, const char *what)
{
	if (!*parser->next)
		return error_new(SONDE_ERROR_USAGE, "%s is missing at the end", what);
	return error_new(SONDE_ERROR_USAGE, "%s should come before '%s'", what, parser->next);
}

static struct sonde_error *add_step(struct parser *parser, struct trace_filter_step step)
{
	if (parser->filter->steps.count == MAX_STEPS)
		return error_new(SONDE_ERROR_USAGE, "it has more than %d parts", MAX_STEPS);
	return vec_push(&parser->filter->steps, step);
}

static struct sonde_error *parse_value(struct parser *parser, struct trace_filter_step *step)
{
	const char *quote = take(parser, "\"") ? "\"" : take(parser, "'") ? "'" : NULL;
	size_t length = strcspn(parser->next, quote ?: BLANKS "()&|");
	int64_t negative;

	if (!quote && !length)
		return expected(parser, "a value");
	step->text = arena_strndup(&parser->filter->arena, parser->next, length);
	parser->next += length;
	if (!step->text)
		return error_no_memory();
	if (quote)
		return take(parser, quote) ? NULL : expected(parser, "a closing quote");
	step->is_number = parse_u64(step->text, &step->number);
	if (!step->is_number && parse_i64(step->text, &negative)) {
		step->is_number = true;
		step->number = negative;
	}
	return NULL;
}

static struct sonde_error *parse_comparison(struct parser *parser)
{
	struct trace_filter *filter = parser->filter;
	struct trace_filter_step step = { .field = filter->fields.count };
	size_t length = 0;

	while (isalnum((unsigned char)parser->next[length]) || parser->next[length] == '_')
		length++;
	if (!length)
		return expected(parser, "a field");

	const char *name = arena_strndup(&filter->arena, parser->next, length);

	TRY(name ? vec_push(&filter->fields, name) : error_no_memory());
	parser->next += length;
	while (step.kind < ARRAY_SIZE(comparisons) && !take(parser, comparisons[step.kind]))
		step.kind++;
	if (step.kind == ARRAY_SIZE(comparisons))
		return expected(parser, "one of == != < <= > >= & and ~");
	TRY(parse_value(parser, &step));
	return add_step(parser, step);
}

static struct sonde_error *parse_either(struct parser *parser);

static struct sonde_error *parse_term(struct parser *parser)
{
	if (++parser->depth > MAX_DEPTH)
		return error_new(SONDE_ERROR_USAGE, "it is nested too deeply");
	if (take(parser, "!")) {
		TRY(parse_term(parser));
		TRY(add_step(parser, (struct trace_filter_step){ STEP_NOT }));
	} else if (take(parser, "(")) {
		TRY(parse_either(parser));
		if (!take(parser, ")"))
			return expected(parser, "a closing )");
	} else {
		TRY(parse_comparison(parser));
	}
	parser->depth--;
	return NULL;
}

static struct sonde_error *parse_both(struct parser *parser)
{
	TRY(parse_term(parser));
	while (take(parser, "&&")) {
		TRY(parse_term(parser));
		TRY(add_step(parser, (struct trace_filter_step){ STEP_AND }));
	}
	return NULL;
}

static struct sonde_error *parse_either(struct parser *parser)
{
	TRY(parse_both(parser));
	while (take(parser, "||")) {
		TRY(parse_both(parser));
		TRY(add_step(parser, (struct trace_filter_step){ STEP_OR }));
	}
	return NULL;
}

struct sonde_error *trace_filter_parse(struct trace_filter *filter, const char *text)
{
	struct parser parser = { filter, text };

	TRY(parse_either(&parser));
	return *parser.next ? expected(&parser, "&& or ||") : NULL;
}

void trace_filter_free(struct trace_filter *filter)
{
	vec_free(&filter->steps);
	vec_free(&filter->fields);
	arena_free(&filter->arena);
}

struct sonde_error *trace_filter_check(const struct trace_filter *filter, size_t index,
				       const struct trace_field *field)
{
	vec_for_each (step, &filter->steps) {
		if (step->kind >= STEP_NOT || step->field != index)
			continue;
		if (field->type == TRACE_TEXT && step->kind > STEP_MATCHES)
			return error_new(SONDE_ERROR_USAGE,
					 "%s is a string, which takes ==, != and ~", field->name);
		if (field->type != TRACE_TEXT && (step->kind == STEP_MATCHES || !step->is_number))
			return error_new(SONDE_ERROR_USAGE,
					 "%s is a number, and cannot be compared by %s with '%s'",
					 field->name, comparisons[step->kind], step->text);
		if (field->type == TRACE_UNSIGNED && !step->number &&
		    (step->kind == STEP_LESS || step->kind == STEP_AT_LEAST))
			return error_new(
				SONDE_ERROR_USAGE,
				"%s was recorded without a sign, so it is never below 0\n"
				"a probe's field has one with the type s32 or s64, as in (retval:s64)",
				field->name);
	}
	return NULL;
}

static bool compare_text(const struct trace_filter_step *step, struct slice text)
{
	char terminated[MAX_STRING_BYTES];

	if (step->kind != STEP_MATCHES)
		return equal_slice(text, slice_of(step->text)) == (step->kind == STEP_EQUAL);
	snprintf(terminated, sizeof(terminated), "%.*s", (int)text.length, text.bytes);
	return fnmatch(step->text, terminated, 0) == 0;
}

static bool compare_number(const struct trace_filter_step *step, struct trace_value value)
{
	int order = value.is_signed ? COMPARE((int64_t)value.number, (int64_t)step->number)
				    : COMPARE(value.number, step->number);

	switch (step->kind) {
	case STEP_EQUAL:
		return order == 0;
	case STEP_UNEQUAL:
		return order != 0;
	case STEP_AT_MOST:
		return order <= 0;
	case STEP_AT_LEAST:
		return order >= 0;
	case STEP_LESS:
		return order < 0;
	case STEP_GREATER:
		return order > 0;
	default:
		return value.number & step->number;
	}
}

static enum truth compare(const struct trace_filter_step *step, const struct trace_field *field,
			  struct cursor raw)
{
	if (!*field->name)
		return TRUTH_UNKNOWN;

	bool holds = field->type == TRACE_TEXT
			     ? compare_text(step, trace_field_text(field, &raw))
			     : compare_number(step, trace_field_value(field, &raw));

	return raw.failed ? TRUTH_UNKNOWN : holds ? TRUTH_TRUE : TRUTH_FALSE;
}

bool trace_filter_accepts(const struct trace_filter *filter, const struct trace_field *fields,
			  struct cursor raw)
{
	uint8_t stack[MAX_STEPS + 1] = { TRUTH_TRUE };
	size_t top = 0;

	vec_for_each (step, &filter->steps) {
		if (step->kind < STEP_NOT) {
			stack[++top] = compare(step, &fields[step->field], raw);
		} else if (step->kind == STEP_NOT) {
			stack[top] = TRUTH_TRUE - stack[top];
		} else if (top) {
			uint8_t right = stack[top--], left = stack[top];

			stack[top] = step->kind == STEP_AND ? MIN(left, right) : MAX(left, right);
		}
	}
	return stack[top] == TRUTH_TRUE;
}
