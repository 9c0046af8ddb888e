/* Recursive descent. Like a cursor, the parser remembers a fault and yields harmless nodes after
 * it. */
#include "perfdata/trace/expression.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/text.h"
#include "perfdata/trace/evaluate.h"

enum {
	MAX_DEPTH = 200,
	LOWEST_PRECEDENCE = 1,
};

struct parser {
	const char *next;
	const struct trace_format *format;
	struct arena *arena;
	unsigned int depth;
	bool failed, lacks_memory;
};

static const struct trace_node unknown_node;

static const struct trace_node *fail(struct parser *parser)
{
	parser->failed = true;
	parser->next = "";
	return &unknown_node;
}

static void *keep(struct parser *parser, const void *bytes, size_t size_bytes)
{
	void *copy = arena_copy(parser->arena, bytes, size_bytes);

	if (!copy) {
		parser->lacks_memory = true;
		fail(parser);
	}
	return copy;
}

static char peek(struct parser *parser)
{
	while (isspace((unsigned char)*parser->next))
		parser->next++;
	return *parser->next;
}

static bool take(struct parser *parser, const char *token)
{
	if (peek(parser) != *token || !text_starts_with(parser->next, token))
		return false;
	parser->next += strlen(token);
	return true;
}

static void expect(struct parser *parser, const char *token)
{
	if (!take(parser, token))
		fail(parser);
}

static bool take_word(struct parser *parser, char word[TRACE_NAME_BYTES])
{
	size_t length = 0;

	if (isdigit((unsigned char)peek(parser)))
		return false;
	while (isalnum((unsigned char)parser->next[length]) || parser->next[length] == '_')
		length++;
	snprintf(word, TRACE_NAME_BYTES, "%.*s", (int)length, parser->next);
	parser->next += length;
	return length;
}

static const struct trace_node *add_node(struct parser *parser, struct trace_node node)
{
	bool is_constant = node.operands[0] && node.operation < NODE_PRINT_FLAGS;

	for (size_t i = 0; i < ARRAY_SIZE(node.operands) && node.operands[i]; i++) {
		node.height = MAX(node.height, node.operands[i]->height + 1);
		is_constant &= node.operands[i]->operation == NODE_CONSTANT;
	}
	if (parser->failed || node.height > MAX_DEPTH)
		return fail(parser);
	if (is_constant) {
		struct cursor no_fields = cursor_over(NULL, 0);

		node = (struct trace_node){ .value = trace_evaluate(&node, &no_fields) };
	}
	return keep(parser, &node, sizeof(node)) ?: &unknown_node;
}

static const struct trace_node *add_constant(struct parser *parser, struct trace_value value)
{
	return add_node(parser, (struct trace_node){ .value = value });
}

static const struct trace_node *parse_number(struct parser *parser)
{
	char *end;
	uint64_t number = strtoull(parser->next, &end, 0);
	bool is_decimal = *parser->next != '0', is_signed = true;
	unsigned int longs = 0;

	for (; *end && strchr("uUlL", *end); end++) {
		is_signed &= (*end | 0x20) != 'u';
		longs += (*end | 0x20) == 'l';
	}
	parser->next = end;

	unsigned int size_bytes = longs > 1 ? 8 : longs ? parser->format->long_bytes : 4;

	if (number > (is_decimal && is_signed ? INT32_MAX : UINT32_MAX))
		size_bytes = 8;
	is_signed &= !(number >> (8 * size_bytes - 1));
	return add_constant(parser, trace_number(number, size_bytes, is_signed));
}

char trace_literal_next(const char **text)
{
	char character = *(*text)++;

	if (character != '\\' || !**text)
		return character;
	character = *(*text)++;
	switch (character) {
	case 'n':
		return '\n';
	case 't':
		return '\t';
	case '0':
		return '\0';
	default:
		return character;
	}
}

static const struct trace_node *parse_strings(struct parser *parser)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	while (take(parser, "\"")) {
		while (*parser->next && *parser->next != '"')
			buffer_append(&text, &(char){ trace_literal_next(&parser->next) }, 1);
		expect(parser, "\"");
	}
	parser->lacks_memory |= text.failed;

	struct slice bytes = { keep(parser, buffer_string(&text), text.bytes.count + 1),
			       text.bytes.count };

	return add_constant(parser, (struct trace_value){ VALUE_BYTES, 1, .bytes = bytes });
}

static const struct trace_node *parse_character(struct parser *parser)
{
	uint8_t character = *parser->next ? trace_literal_next(&parser->next) : 0;

	expect(parser, "'");
	return add_constant(parser, trace_number(character, sizeof(int), true));
}

/*
 * Takes "TYPE)" if that is what follows. Its size is 0 if it is not known. A lone word may as well
 * be a value, unless an operand comes next.
 */
static bool take_type(struct parser *parser, struct trace_value *type)
{
	const char *start = parser->next;
	char word[TRACE_NAME_BYTES];
	size_t word_count = 0;

	while (take_word(parser, word))
		word_count++;
	while (word_count && take(parser, "*"))
		word_count++;
	if (word_count && take(parser, ")")) {
		char name[2 * TRACE_NAME_BYTES];

		snprintf(name, sizeof(name), "%.*s", (int)(parser->next - start), start);
		type->size_bytes =
			trace_type_bytes(name, parser->format->long_bytes, &type->is_signed);
		if (type->size_bytes || word_count > 1 || isalnum((unsigned char)peek(parser)) ||
		    (*parser->next && strchr("_(~!\"", *parser->next)))
			return true;
	}
	parser->next = start;
	return false;
}

static const struct trace_node *parse_expression(struct parser *parser);

static const struct trace_node *parse_field(struct parser *parser, enum trace_operation operation)
{
	char name[TRACE_NAME_BYTES];
	struct trace_field field;

	if (!take_word(parser, name) || !trace_format_field(parser->format, name, &field))
		return fail(parser);
	return add_node(parser, (struct trace_node){
					operation, .field = keep(parser, &field, sizeof(field)) });
}

/* Entries are ", { NUMBER, NAME }". Those that cannot match, such as an end mark, are dropped. */
static void parse_names(struct parser *parser, struct trace_node *node)
{
	CLEANUP(vec_free) VEC(struct trace_name) names = { 0 };

	while (take(parser, ",")) {
		if (!take(parser, "{") || take(parser, "}"))
			continue;

		struct trace_value number = parse_expression(parser)->value;

		expect(parser, ",");

		const struct trace_node *name = parse_expression(parser);

		take(parser, ",");
		expect(parser, "}");
		if (number.kind == VALUE_NUMBER && name->value.kind == VALUE_BYTES)
			parser->lacks_memory |= error_discard(
				vec_push(&names, (struct trace_name){ number.number,
								      name->value.bytes.bytes }));
	}
	node->name_count = names.count;
	if (names.count)
		node->names = keep(parser, names.items, names.count * sizeof(*names.items));
}

static const struct trace_node *parse_printer(struct parser *parser, enum trace_operation operation,
					      size_t operand_count)
{
	struct trace_node node = { operation };

	for (size_t i = 0; i < operand_count; i++) {
		if (i)
			expect(parser, ",");
		node.operands[i] = parse_expression(parser);
	}
	if (operation <= NODE_PRINT_SYMBOLIC)
		parse_names(parser, &node);
	return add_node(parser, node);
}

/* What lies between the parentheses. */
static const struct trace_node *parse_call(struct parser *parser, const char *name)
{
	static const struct {
		const char *name;
		enum trace_operation operation;
		/* 0 if it takes the name of a field. */
		size_t operand_count;
	} helpers[] = {
		{ "__get_str", NODE_FIELD_BYTES },
		{ "__get_rel_str", NODE_FIELD_BYTES },
		{ "__get_dynamic_array", NODE_FIELD_BYTES },
		{ "__get_rel_dynamic_array", NODE_FIELD_BYTES },
		{ "__get_sockaddr", NODE_FIELD_BYTES },
		{ "__get_dynamic_array_len", NODE_FIELD_LENGTH },
		{ "__get_rel_dynamic_array_len", NODE_FIELD_LENGTH },
		{ "__get_bitmask", NODE_PRINT_BITMASK },
		{ "__get_rel_bitmask", NODE_PRINT_BITMASK },
		{ "__get_cpumask", NODE_PRINT_BITMASK },
		{ "__get_rel_cpumask", NODE_PRINT_BITMASK },
		{ "__print_flags", NODE_PRINT_FLAGS, 2 },
		{ "__print_flags_u64", NODE_PRINT_FLAGS, 2 },
		{ "__print_symbolic", NODE_PRINT_SYMBOLIC, 1 },
		{ "__print_symbolic_u64", NODE_PRINT_SYMBOLIC, 1 },
		{ "__print_hex", NODE_PRINT_HEX, 2 },
		{ "__print_hex_str", NODE_PRINT_HEX_STRING, 2 },
		{ "__print_array", NODE_PRINT_ARRAY, 3 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		if (strcmp(name, helpers[i].name) == 0)
			return helpers[i].operand_count
				       ? parse_printer(parser, helpers[i].operation,
						       helpers[i].operand_count)
				       : parse_field(parser, helpers[i].operation);
	if (strcmp(name, "__builtin_expect") != 0)
		return fail(parser);

	const struct trace_node *value = parse_expression(parser);

	expect(parser, ",");
	parse_expression(parser);
	return value;
}

static const struct trace_node *parse_named(struct parser *parser, const char *word)
{
	struct trace_value type = { 0 };

	if (strcmp(word, "REC") == 0) {
		expect(parser, "->");
		return parse_field(parser, NODE_FIELD);
	}
	if (!take(parser, "(")) {
		bool is_true = strcmp(word, "true") == 0;

		return is_true || strcmp(word, "false") == 0
			       ? add_constant(parser, trace_number(is_true, sizeof(int), true))
			       : &unknown_node;
	}
	if (strcmp(word, "sizeof") == 0 && take_type(parser, &type))
		return type.size_bytes
			       ? add_constant(parser,
					      trace_number(type.size_bytes,
							   parser->format->long_bytes, false))
			       : &unknown_node;

	const struct trace_node *node = parse_call(parser, word);

	expect(parser, ")");
	return node;
}

static const struct trace_node *parse_primary(struct parser *parser)
{
	char word[TRACE_NAME_BYTES];

	if (take_word(parser, word))
		return parse_named(parser, word);
	if (isdigit((unsigned char)peek(parser)))
		return parse_number(parser);
	if (peek(parser) == '"')
		return parse_strings(parser);
	if (take(parser, "'"))
		return parse_character(parser);
	if (take(parser, "(REC)->"))
		return parse_field(parser, NODE_FIELD);
	if (!take(parser, "("))
		return fail(parser);

	const struct trace_node *node = parse_expression(parser);

	expect(parser, ")");
	return node;
}

static const struct trace_node *parse_unary(struct parser *parser);

static const struct trace_node *parse_prefixed(struct parser *parser)
{
	const char *start = parser->next;
	struct trace_node node = { NODE_CAST };

	if (take(parser, "&REC->"))
		return parse_field(parser, NODE_FIELD_BYTES);
	if (take(parser, "-"))
		node.operation = NODE_NEGATE;
	else if (take(parser, "~"))
		node.operation = NODE_COMPLEMENT;
	else if (take(parser, "!"))
		node.operation = NODE_NOT;
	else if (!take(parser, "+") && !(take(parser, "(") && take_type(parser, &node.value))) {
		parser->next = start;
		return parse_primary(parser);
	}
	node.operands[0] = parse_unary(parser);
	/* A cast to a type of unknown size changes nothing. */
	return node.operation == NODE_CAST && !node.value.size_bytes ? node.operands[0]
								     : add_node(parser, node);
}

static const struct trace_node *parse_unary(struct parser *parser)
{
	const struct trace_node *node =
		++parser->depth > MAX_DEPTH ? fail(parser) : parse_prefixed(parser);

	while (take(parser, "[")) {
		const struct trace_node *index = parse_expression(parser);

		expect(parser, "]");
		node = add_node(parser,
				(struct trace_node){ NODE_INDEX, .operands = { node, index } });
	}
	parser->depth--;
	return node;
}

static const struct binary_operator {
	const char *token;
	enum trace_operation operation;
	unsigned int precedence;
} binary_operators[] = {
	/* A token comes before those that are its beginning. */
	{ "||", NODE_OR, 1 },       { "&&", NODE_AND, 2 },        { "|", NODE_BIT_OR, 3 },
	{ "^", NODE_BIT_XOR, 4 },   { "&", NODE_BIT_AND, 5 },     { "==", NODE_EQUAL, 6 },
	{ "!=", NODE_UNEQUAL, 6 },  { "<<", NODE_SHIFT_LEFT, 8 }, { ">>", NODE_SHIFT_RIGHT, 8 },
	{ "<=", NODE_AT_MOST, 7 },  { ">=", NODE_AT_LEAST, 7 },   { "<", NODE_LESS, 7 },
	{ ">", NODE_GREATER, 7 },   { "+", NODE_ADD, 9 },         { "-", NODE_SUBTRACT, 9 },
	{ "*", NODE_MULTIPLY, 10 }, { "/", NODE_DIVIDE, 10 },     { "%", NODE_REMAINDER, 10 },
};

static const struct binary_operator *take_operator(struct parser *parser, unsigned int precedence)
{
	peek(parser);
	for (size_t i = 0; i < ARRAY_SIZE(binary_operators); i++) {
		const struct binary_operator *found = &binary_operators[i];

		if (text_starts_with(parser->next, found->token))
			return found->precedence >= precedence && take(parser, found->token) ? found
											     : NULL;
	}
	return NULL;
}

static const struct trace_node *parse_binary(struct parser *parser, unsigned int precedence)
{
	const struct trace_node *left = parse_unary(parser);

	for (const struct binary_operator *found; (found = take_operator(parser, precedence));) {
		const struct trace_node *right = parse_binary(parser, found->precedence + 1);

		left = add_node(parser, (struct trace_node){ found->operation,
							     .operands = { left, right } });
	}
	return left;
}

static const struct trace_node *parse_expression(struct parser *parser)
{
	struct trace_node choice = { NODE_CHOICE,
				     .operands[0] = parse_binary(parser, LOWEST_PRECEDENCE) };

	if (!take(parser, "?"))
		return choice.operands[0];
	parser->depth++;
	choice.operands[1] = parse_expression(parser);
	expect(parser, ":");
	choice.operands[2] = parse_expression(parser);
	parser->depth--;
	return add_node(parser, choice);
}

struct sonde_error *trace_expressions_parse(const char *text, const struct trace_format *format,
					    struct arena *arena, trace_node_vec *nodes)
{
	struct parser parser = { text, format, arena };

	while (take(&parser, ",") && peek(&parser))
		TRY(vec_push(nodes, parse_expression(&parser)));
	if (parser.lacks_memory)
		return error_no_memory();
	if (parser.failed || peek(&parser))
		return error_new(SONDE_ERROR_FORMAT, "only the kernel can follow its format");
	return NULL;
}
