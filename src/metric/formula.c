#include "metric/formula.h"

#include <ctype.h>
#include <math.h>

#include "base/text.h"

/* Parsing and evaluating recurse, and a table is the user's input. */
enum {
	DEPTH_LIMIT = 500
};

enum operation {
	NUMBER,
	NAME,
	CHOOSE,
	OR,
	AND,
	LESS,
	LESS_OR_EQUAL,
	GREATER,
	GREATER_OR_EQUAL,
	ADD,
	SUBTRACT,
	MULTIPLY,
	DIVIDE,
	MINIMUM,
	MAXIMUM,
};

struct formula {
	enum operation operation;
	unsigned int depth;
	double number;
	const char *name;
	size_t variable;
	/* CHOOSE has @left if @condition holds. */
	struct formula *left, *right, *condition;
};

/* Longer spellings come before their beginnings. */
static const struct infix {
	const char *spelling;
	enum operation operation;
	int precedence;
} infixes[] = {
	{ "||", OR, 1 },
	{ "|", OR, 1 },
	{ "&&", AND, 2 },
	{ "&", AND, 2 },
	{ "<=", LESS_OR_EQUAL, 3 },
	{ "< =", LESS_OR_EQUAL, 3 },
	{ "<", LESS, 3 },
	{ ">=", GREATER_OR_EQUAL, 3 },
	{ "> =", GREATER_OR_EQUAL, 3 },
	{ ">", GREATER, 3 },
	{ "+", ADD, 4 },
	{ "-", SUBTRACT, 4 },
	{ "*", MULTIPLY, 5 },
	{ "/", DIVIDE, 5 },
};

struct parser {
	const char *next;
	struct arena *arena;
	unsigned int nesting;
};

static size_t name_length(const char *text)
{
	size_t length = 0;

	while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '.')
		length++;
	return length;
}

static bool comes_next(struct parser *parser, const char *token)
{
	parser->next += strspn(parser->next, " \t\r\n");
	return text_starts_with(parser->next, token) &&
	       (!isalpha((unsigned char)*token) || name_length(parser->next) == strlen(token));
}

static bool take(struct parser *parser, const char *token)
{
	bool is_there = comes_next(parser, token);

	if (is_there)
		parser->next += strlen(token);
	return is_there;
}

static struct sonde_error *lacks(const struct parser *parser, const char *what)
{
	if (!*parser->next)
		return error_new(SONDE_ERROR_FORMAT, "its formula lacks %s at the end", what);
	return error_new(SONDE_ERROR_FORMAT, "its formula lacks %s before \"%.20s\"", what,
			 parser->next);
}

static struct sonde_error *expect(struct parser *parser, const char *token)
{
	return take(parser, token) ? NULL : lacks(parser, token);
}

static struct sonde_error *too_deep(void)
{
	return error_new(SONDE_ERROR_FORMAT, "its formula is nested more than %d deep",
			 DEPTH_LIMIT);
}

static struct sonde_error *make(struct parser *parser, struct formula node, struct formula **made)
{
	const struct formula *parts[] = { node.left, node.right, node.condition };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i])
			node.depth = MAX(node.depth, parts[i]->depth + 1);
	if (node.depth > DEPTH_LIMIT)
		return too_deep();
	*made = arena_copy(parser->arena, &node, sizeof(node));
	return *made ? NULL : error_no_memory();
}

static struct sonde_error *parse_choice(struct parser *parser, struct formula **formula);

static struct sonde_error *parse_call(struct parser *parser, enum operation operation,
				      struct formula **formula)
{
	struct formula call = { operation };

	TRY(expect(parser, "("));
	TRY(parse_choice(parser, &call.left));
	TRY(expect(parser, ","));
	TRY(parse_choice(parser, &call.right));
	TRY(expect(parser, ")"));
	return make(parser, call, formula);
}

static struct sonde_error *parse_name(struct parser *parser, struct formula **formula)
{
	bool is_quoted = take(parser, "'");
	size_t length = is_quoted ? strcspn(parser->next, "'") : name_length(parser->next);
	const char *name = arena_strndup(parser->arena, parser->next, length);

	if (!name)
		return error_no_memory();
	if (!length)
		return lacks(parser, "a number or a name");
	parser->next += length;
	if (is_quoted)
		TRY(expect(parser, "'"));
	return make(parser, (struct formula){ NAME, .name = name }, formula);
}

static struct sonde_error *parse_operand(struct parser *parser, struct formula **formula)
{
	if (take(parser, "(")) {
		TRY(parse_choice(parser, formula));
		return expect(parser, ")");
	}
	if (take(parser, "min"))
		return parse_call(parser, MINIMUM, formula);
	if (take(parser, "max"))
		return parse_call(parser, MAXIMUM, formula);
	if (!isdigit((unsigned char)*parser->next))
		return parse_name(parser, formula);

	char *end;
	double number = strtod(parser->next, &end);
	parser->next = end;
	return make(parser, (struct formula){ NUMBER, .number = number }, formula);
}

static struct sonde_error *parse_signed(struct parser *parser, struct formula **formula)
{
	struct formula negation = { SUBTRACT };

	if (!take(parser, "-"))
		return parse_operand(parser, formula);
	TRY(make(parser, (struct formula){ NUMBER }, &negation.left));
	TRY(parse_operand(parser, &negation.right));
	return make(parser, negation, formula);
}

static const struct infix *next_infix(struct parser *parser)
{
	for (size_t i = 0; i < ARRAY_SIZE(infixes); i++)
		if (comes_next(parser, infixes[i].spelling))
			return &infixes[i];
	return NULL;
}

/* Takes the operators that bind more tightly than @precedence. */
static struct sonde_error *parse_infixes(struct parser *parser, int precedence,
					 struct formula **formula)
{
	const struct infix *infix;

	TRY(parse_signed(parser, formula));
	while ((infix = next_infix(parser)) && infix->precedence > precedence) {
		struct formula node = { infix->operation, .left = *formula };

		parser->next += strlen(infix->spelling);
		TRY(parse_infixes(parser, infix->precedence, &node.right));
		TRY(make(parser, node, formula));
	}
	return NULL;
}

static struct sonde_error *parse_choice(struct parser *parser, struct formula **formula)
{
	if (++parser->nesting > DEPTH_LIMIT)
		return too_deep();
	TRY(parse_infixes(parser, 0, formula));
	if (take(parser, "if")) {
		struct formula choice = { CHOOSE, .left = *formula };

		TRY(parse_infixes(parser, 0, &choice.condition));
		TRY(expect(parser, "else"));
		TRY(parse_choice(parser, &choice.right));
		TRY(make(parser, choice, formula));
	}
	parser->nesting--;
	return NULL;
}

/* Also works out each part without variables, which may show a condition to be constant. */
static struct sonde_error *bind_names(struct formula *node, formula_binder *bind, void *context)
{
	if (node->operation == NUMBER)
		return NULL;
	if (node->operation == NAME) {
		struct formula_meaning meaning = { 0 };

		TRY(bind(context, node->name, &meaning));
		node->variable = meaning.variable;
		if (meaning.is_constant)
			*node = (struct formula){ NUMBER, .number = meaning.constant };
		return NULL;
	}
	if (node->condition) {
		TRY(bind_names(node->condition, bind, context));
		if (node->condition->operation == NUMBER) {
			*node = node->condition->number ? *node->left : *node->right;
			return bind_names(node, bind, context);
		}
	}
	TRY(bind_names(node->left, bind, context));
	TRY(bind_names(node->right, bind, context));
	if (!node->condition && node->left->operation == NUMBER && node->right->operation == NUMBER)
		*node = (struct formula){ NUMBER, .number = formula_evaluate(node, NULL) };
	return NULL;
}

struct sonde_error *formula_compile(const char *text, formula_binder *bind, void *context,
				    struct arena *arena, const struct formula **formula)
{
	struct parser parser = { text, arena };
	struct formula *root;

	TRY(parse_choice(&parser, &root));
	if (*parser.next)
		return lacks(&parser, "an operator");
	TRY(bind_names(root, bind, context));
	*formula = root;
	return NULL;
}

static double apply(enum operation operation, double left, double right)
{
	switch (operation) {
	case OR:
		return left || right;
	case AND:
		return left && right;
	case LESS:
		return left < right;
	case LESS_OR_EQUAL:
		return left <= right;
	case GREATER:
		return left > right;
	case GREATER_OR_EQUAL:
		return left >= right;
	case ADD:
		return left + right;
	case SUBTRACT:
		return left - right;
	case MULTIPLY:
		return left * right;
	case DIVIDE:
		return right ? left / right : NAN;
	case MINIMUM:
		return MIN(left, right);
	default:
		return MAX(left, right);
	}
}

double formula_evaluate(const struct formula *formula, const double *variables)
{
	if (formula->operation == NUMBER)
		return formula->number;
	if (formula->operation == NAME)
		return variables[formula->variable];
	if (formula->operation == CHOOSE) {
		double condition = formula_evaluate(formula->condition, variables);

		if (isnan(condition))
			return NAN;
		return formula_evaluate(condition ? formula->left : formula->right, variables);
	}

	double left = formula_evaluate(formula->left, variables);
	double right = formula_evaluate(formula->right, variables);
	return isnan(left) || isnan(right) ? NAN : apply(formula->operation, left, right);
}
