/*
 * The C expressions in a tracepoint's "print fmt", as trees over its fields. What is constant is
 * worked out when it is parsed: a table of flags can take kilobytes of casts and shifts.
 */
#pragma once

#include "perfdata/trace_format.h"

struct trace_value {
	enum {
		/* It depends on a variable or an enum that only the kernel knows. */
		VALUE_UNKNOWN,
		VALUE_NUMBER,
		VALUE_BYTES
	} kind;
	/* Of the number, or of one element of the bytes. */
	uint8_t size_bytes;
	bool is_signed;
	/* Extended to 64 bits. */
	uint64_t number;
	struct slice bytes;
};

enum trace_operation {
	NODE_CONSTANT,
	NODE_FIELD,
	/* A field's bytes, whatever its type, and how many they are. */
	NODE_FIELD_BYTES,
	NODE_FIELD_LENGTH,
	/* To the type of the node's value. */
	NODE_CAST,
	NODE_NEGATE,
	NODE_COMPLEMENT,
	NODE_NOT,
	NODE_CHOICE,
	NODE_INDEX,

	NODE_MULTIPLY,
	NODE_DIVIDE,
	NODE_REMAINDER,
	NODE_ADD,
	NODE_SUBTRACT,
	NODE_SHIFT_LEFT,
	NODE_SHIFT_RIGHT,
	NODE_LESS,
	NODE_AT_MOST,
	NODE_GREATER,
	NODE_AT_LEAST,
	NODE_EQUAL,
	NODE_UNEQUAL,
	NODE_BIT_AND,
	NODE_BIT_XOR,
	NODE_BIT_OR,
	NODE_AND,
	NODE_OR,

	/* The kernel's helpers, which make text and have no value. */
	NODE_PRINT_FLAGS,
	NODE_PRINT_SYMBOLIC,
	NODE_PRINT_HEX,
	NODE_PRINT_HEX_STRING,
	NODE_PRINT_ARRAY,
	NODE_PRINT_BITMASK,
};

struct trace_name {
	uint64_t number;
	const char *text;
};

struct trace_node {
	enum trace_operation operation;
	/* Of its tree, which is bounded, so that it can be walked by recursion. */
	unsigned int height;
	const struct trace_node *operands[3];
	struct trace_value value;
	const struct trace_field *field;
	/* The table of NODE_PRINT_FLAGS and NODE_PRINT_SYMBOLIC. */
	const struct trace_name *names;
	size_t name_count;
};

typedef VEC(const struct trace_node *) trace_node_vec;

/*
 * Parses @text, which is ", EXPRESSION" any number of times, into @arena. The code is
 * SONDE_ERROR_FORMAT if it holds statements or calls that only the kernel could run.
 */
MUST_CHECK struct sonde_error *trace_expressions_parse(const char *text,
						       const struct trace_format *format,
						       struct arena *arena, trace_node_vec *nodes);

/* Steps over a character of a string literal, or a whole escape, and returns what it stands for. */
char trace_literal_next(const char **text);
