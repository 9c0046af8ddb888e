#include "perfdata/trace/evaluate.h"

static const struct trace_value unknown;

struct trace_value trace_number(uint64_t number, unsigned int size_bytes, bool is_signed)
{
	unsigned int spare_bits = 64 - 8 * MIN(MAX(size_bytes, 1U), 8U);

	number <<= spare_bits;
	number = is_signed ? (uint64_t)((int64_t)number >> spare_bits) : number >> spare_bits;
	return (struct trace_value){ VALUE_NUMBER, 8 - spare_bits / 8, is_signed, number };
}

static struct trace_value truth(bool is_true)
{
	return trace_number(is_true, sizeof(int), true);
}

static struct trace_value field_bytes(const struct trace_field *field, struct cursor *raw)
{
	return (struct trace_value){ VALUE_BYTES, field->element_bytes,
				     .bytes = trace_field_bytes(field, raw) };
}

struct trace_value trace_field_value(const struct trace_field *field, struct cursor *raw)
{
	if (!trace_field_is_number(field))
		return field_bytes(field, raw);
	return trace_number(trace_field_number(field, raw), field->size_bytes,
			    field->type == TRACE_SIGNED);
}

struct trace_value trace_element(struct trace_value array, uint64_t index, bool swap)
{
	struct cursor bytes = cursor_over(array.bytes.bytes, array.bytes.length);

	if (array.kind != VALUE_BYTES || !array.size_bytes ||
	    index >= array.bytes.length / array.size_bytes)
		return unknown;

	struct trace_field element = { index * array.size_bytes, array.size_bytes };

	bytes.swap = swap;

	uint64_t number = trace_field_number(&element, &bytes);

	return bytes.failed ? unknown : trace_number(number, array.size_bytes, false);
}

/* What is narrower than an int becomes one. */
static struct trace_value promote(struct trace_value value)
{
	return value.size_bytes < sizeof(int) ? trace_number(value.number, sizeof(int), true)
					      : value;
}

static void convert_alike(struct trace_value *a, struct trace_value *b)
{
	unsigned int size_bytes = MAX(a->size_bytes, b->size_bytes);
	bool is_signed = (a->is_signed || a->size_bytes < size_bytes) &&
			 (b->is_signed || b->size_bytes < size_bytes);

	*a = trace_number(a->number, size_bytes, is_signed);
	*b = trace_number(b->number, size_bytes, is_signed);
}

static struct trace_value shift(enum trace_operation operation, struct trace_value a,
				uint64_t count)
{
	if (count >= 64)
		return unknown;
	if (operation == NODE_SHIFT_LEFT)
		a.number <<= count;
	else
		a.number = a.is_signed ? (uint64_t)((int64_t)a.number >> count) : a.number >> count;
	return trace_number(a.number, a.size_bytes, a.is_signed);
}

/* @b is not 0. */
static uint64_t quotient(struct trace_value a, struct trace_value b)
{
	if (!a.is_signed)
		return a.number / b.number;
	return b.number == UINT64_MAX ? -a.number
				      : (uint64_t)((int64_t)a.number / (int64_t)b.number);
}

static uint64_t calculate(enum trace_operation operation, struct trace_value a,
			  struct trace_value b)
{
	switch (operation) {
	case NODE_MULTIPLY:
		return a.number * b.number;
	case NODE_DIVIDE:
		return quotient(a, b);
	case NODE_REMAINDER:
		return a.number - quotient(a, b) * b.number;
	case NODE_ADD:
		return a.number + b.number;
	case NODE_SUBTRACT:
		return a.number - b.number;
	case NODE_BIT_AND:
		return a.number & b.number;
	case NODE_BIT_XOR:
		return a.number ^ b.number;
	default:
		return a.number | b.number;
	}
}

static struct trace_value combine(enum trace_operation operation, struct trace_value a,
				  struct trace_value b)
{
	if (a.kind != VALUE_NUMBER || b.kind != VALUE_NUMBER)
		return unknown;
	a = promote(a);
	b = promote(b);
	if (operation == NODE_SHIFT_LEFT || operation == NODE_SHIFT_RIGHT)
		return shift(operation, a, b.number);
	convert_alike(&a, &b);

	int order = a.is_signed ? COMPARE((int64_t)a.number, (int64_t)b.number)
				: COMPARE(a.number, b.number);

	switch (operation) {
	case NODE_LESS:
		return truth(order < 0);
	case NODE_AT_MOST:
		return truth(order <= 0);
	case NODE_GREATER:
		return truth(order > 0);
	case NODE_AT_LEAST:
		return truth(order >= 0);
	case NODE_EQUAL:
		return truth(order == 0);
	case NODE_UNEQUAL:
		return truth(order != 0);
	default:
		if ((operation == NODE_DIVIDE || operation == NODE_REMAINDER) && !b.number)
			return unknown;
		return trace_number(calculate(operation, a, b), a.size_bytes, a.is_signed);
	}
}

/* An array is a pointer that is not null. */
static struct trace_value test(const struct trace_node *node, struct cursor *raw)
{
	struct trace_value value = trace_evaluate(node, raw);

	return value.kind ? truth(value.kind == VALUE_BYTES || value.number) : unknown;
}

static struct trace_value apply_logic(const struct trace_node *node, struct cursor *raw)
{
	struct trace_value first = test(node->operands[0], raw);

	if (!first.kind)
		return unknown;
	if (node->operation == NODE_NOT)
		return truth(!first.number);
	if (node->operation == NODE_CHOICE)
		return trace_evaluate(node->operands[first.number ? 1 : 2], raw);
	return first.number == (node->operation == NODE_OR) ? first : test(node->operands[1], raw);
}

static struct trace_value apply_unary(const struct trace_node *node, struct trace_value value)
{
	if (value.kind != VALUE_NUMBER)
		return node->operation == NODE_CAST ? value : unknown;
	if (node->operation == NODE_CAST)
		return trace_number(value.number, node->value.size_bytes, node->value.is_signed);
	value = promote(value);
	return trace_number(node->operation == NODE_NEGATE ? -value.number : ~value.number,
			    value.size_bytes, value.is_signed);
}

struct trace_value trace_evaluate(const struct trace_node *node, struct cursor *raw)
{
	switch (node->operation) {
	case NODE_CONSTANT:
		return node->value;
	case NODE_FIELD:
		return trace_field_value(node->field, raw);
	case NODE_FIELD_BYTES:
		return field_bytes(node->field, raw);
	case NODE_FIELD_LENGTH:
		return trace_number(trace_field_bytes(node->field, raw).length, sizeof(int), false);
	case NODE_CAST:
	case NODE_NEGATE:
	case NODE_COMPLEMENT:
		return apply_unary(node, trace_evaluate(node->operands[0], raw));
	case NODE_NOT:
	case NODE_CHOICE:
	case NODE_AND:
	case NODE_OR:
		return apply_logic(node, raw);
	default:
		break;
	}
	if (node->operation >= NODE_PRINT_FLAGS)
		return unknown;

	struct trace_value a = trace_evaluate(node->operands[0], raw);
	struct trace_value b = trace_evaluate(node->operands[1], raw);

	if (node->operation != NODE_INDEX)
		return combine(node->operation, a, b);
	return b.kind == VALUE_NUMBER ? trace_element(a, b.number, raw->swap) : unknown;
}
