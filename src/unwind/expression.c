#include "unwind/expression.h"

#include <dwarf.h>

enum {
	MAX_DEPTH = 32,
	/* Branches can loop. */
	MAX_OPERATIONS = 256
};

/* Any fault fails @code, which ends the run. */
struct machine {
	struct cursor code;
	const struct expression_frame *frame;
	uint64_t stack[MAX_DEPTH];
	size_t depth;
};

static void require(struct machine *machine, bool condition)
{
	if (!condition)
		cursor_fail(&machine->code);
}

static void push(struct machine *machine, uint64_t value)
{
	require(machine, machine->depth < MAX_DEPTH);
	if (!machine->code.failed)
		machine->stack[machine->depth++] =
			machine->frame->word_bytes == 4 ? (uint32_t)value : value;
}

static uint64_t peek(struct machine *machine, size_t from_top)
{
	require(machine, from_top < machine->depth);
	return from_top < machine->depth ? machine->stack[machine->depth - 1 - from_top] : 0;
}

static uint64_t pop(struct machine *machine)
{
	uint64_t value = peek(machine, 0);

	machine->depth -= !machine->code.failed;
	return value;
}

static int64_t as_signed(const struct machine *machine, uint64_t value)
{
	return machine->frame->word_bytes == 4 ? (int32_t)value : (int64_t)value;
}

static uint64_t combine(struct machine *machine, uint8_t opcode)
{
	uint64_t right = pop(machine), left = pop(machine);
	int64_t signed_right = as_signed(machine, right), signed_left = as_signed(machine, left);

	switch (opcode) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_div:
		require(machine, right);
		/* The lowest number divided by -1 would trap. */
		return signed_right == -1 || !right ? -left
						    : (uint64_t)(signed_left / signed_right);
	case DW_OP_mod:
		require(machine, right);
		return right ? left % right : 0;
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_shra:
		return signed_left >> MIN(right, 63);
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_lt:
		return signed_left < signed_right;
	case DW_OP_le:
		return signed_left <= signed_right;
	case DW_OP_gt:
		return signed_left > signed_right;
	case DW_OP_ge:
		return signed_left >= signed_right;
	default:
		require(machine, false);
		return 0;
	}
}

static uint64_t read_register_plus_offset(struct machine *machine, uint64_t number)
{
	uint64_t value = 0;

	require(machine, machine->frame->read_register(machine->frame, number, &value));
	return value + cursor_sleb128(&machine->code);
}

static uint64_t dereference(struct machine *machine, size_t size_bytes)
{
	uint64_t address = pop(machine), value = 0;

	require(machine,
		!machine->code.failed &&
			machine->frame->read_memory(machine->frame, address, size_bytes, &value));
	return value;
}

/* Runs an operation that ends by pushing one value, and returns that. */
static uint64_t compute(struct machine *machine, uint8_t opcode)
{
	struct cursor *code = &machine->code;

	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return opcode - DW_OP_lit0;
	case DW_OP_const1u:
		return cursor_u8(code);
	case DW_OP_const1s:
		return (int8_t)cursor_u8(code);
	case DW_OP_const2u:
		return cursor_u16(code);
	case DW_OP_const2s:
		return (int16_t)cursor_u16(code);
	case DW_OP_const4u:
		return cursor_u32(code);
	case DW_OP_const4s:
		return (int32_t)cursor_u32(code);
	case DW_OP_const8u:
	case DW_OP_const8s:
		return cursor_u64(code);
	case DW_OP_constu:
		return cursor_uleb128(code);
	case DW_OP_consts:
		return cursor_sleb128(code);
	case DW_OP_breg0 ... DW_OP_breg31:
		return read_register_plus_offset(machine, opcode - DW_OP_breg0);
	case DW_OP_bregx:
		return read_register_plus_offset(machine, cursor_uleb128(code));
	case DW_OP_deref:
		return dereference(machine, machine->frame->word_bytes);
	case DW_OP_deref_size:
		return dereference(machine, cursor_u8(code));
	case DW_OP_dup:
		return peek(machine, 0);
	case DW_OP_over:
		return peek(machine, 1);
	case DW_OP_pick:
		return peek(machine, cursor_u8(code));
	case DW_OP_plus_uconst:
		return pop(machine) + cursor_uleb128(code);
	case DW_OP_neg:
		return -pop(machine);
	case DW_OP_not:
		return ~pop(machine);
	case DW_OP_abs:
		return as_signed(machine, peek(machine, 0)) < 0 ? -pop(machine) : pop(machine);
	default:
		return combine(machine, opcode);
	}
}

/* Moves the top value under the @count - 1 values below it. */
static void rotate(struct machine *machine, size_t count)
{
	uint64_t top = peek(machine, 0);

	require(machine, count <= machine->depth);
	if (machine->code.failed)
		return;

	uint64_t *first = &machine->stack[machine->depth - count];

	memmove(first + 1, first, (count - 1) * sizeof(*first));
	*first = top;
}

static void branch(struct machine *machine, bool is_taken)
{
	struct cursor *code = &machine->code;
	int16_t distance = cursor_u16(code);

	if (is_taken && !code->failed)
		*code = cursor_at(code, code->next - code->start + distance);
}

static void execute(struct machine *machine, uint8_t opcode)
{
	switch (opcode) {
	case DW_OP_nop:
		break;
	case DW_OP_drop:
		pop(machine);
		break;
	case DW_OP_swap:
		rotate(machine, 2);
		break;
	case DW_OP_rot:
		rotate(machine, 3);
		break;
	case DW_OP_skip:
		branch(machine, true);
		break;
	case DW_OP_bra:
		branch(machine, pop(machine));
		break;
	default:
		push(machine, compute(machine, opcode));
	}
}

bool expression_evaluate(struct cursor code, const struct expression_frame *frame,
			 const uint64_t *initial, uint64_t *result)
{
	struct machine machine = { .code = code, .frame = frame };

	if (initial)
		push(&machine, *initial);
	for (unsigned int count = 0; cursor_left(&machine.code); count++) {
		require(&machine, count < MAX_OPERATIONS);
		execute(&machine, cursor_u8(&machine.code));
	}
	*result = pop(&machine);
	return !machine.code.failed;
}
