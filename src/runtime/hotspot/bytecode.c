#include "runtime/hotspot/bytecode.h"

enum {
	IINC = 132,
	IFEQ = 153,
	GOTO = 167,
	TABLESWITCH = 170,
	LOOKUPSWITCH = 171,
	IRETURN = 172,
	RETURN = 177,
	INVOKEVIRTUAL = 182,
	INVOKESPECIAL = 183,
	INVOKESTATIC = 184,
	INVOKEINTERFACE = 185,
	INVOKEDYNAMIC = 186,
	ATHROW = 191,
	WIDE = 196,
	IFNULL = 198,
	IFNONNULL = 199,
	GOTO_W = 200,
	/* HotSpot's own. */
	FAST_INVOKEVFINAL = 227,
	FAST_LINEARSWITCH = 228,
	FAST_BINARYSWITCH = 229,
	INVOKEHANDLE = 233,
};

/* By opcode, 32 to a row. HotSpot's fused instructions leave the later ones in place. */
static const char operand_bytes[] = "00000000000000001212211111000000"
				    "00000000000000000000001111100000"
				    "00000000000000000000000000000000"
				    "00000000000000000000000000000000"
				    "00002000000000000000000002222222"
				    "22222222210000000022222224421200"
				    "22000322440222222222222222220000"
				    "11120012022201";

static uint32_t read_big_endian(struct cursor *code, size_t size_bytes)
{
	uint32_t value = 0;

	while (size_bytes--)
		value = value << 8 | cursor_u8(code);
	return value;
}

static void skip_switch(struct cursor *code, bool is_table)
{
	/* The padding, and the default. */
	cursor_bytes(code, -cursor_offset(code) % 4 + 4);

	uint32_t first = read_big_endian(code, 4);

	if (is_table)
		cursor_array(code, read_big_endian(code, 4) - first + 1, 4);
	else
		cursor_array(code, first, 8);
}

static enum call_kind kind_of_call(uint8_t opcode)
{
	switch (opcode) {
	case INVOKESPECIAL:
	case INVOKESTATIC:
	case FAST_INVOKEVFINAL:
		return CALL_FIXED;
	case INVOKEVIRTUAL:
		return CALL_VIRTUAL;
	case INVOKEINTERFACE:
	case INVOKEDYNAMIC:
	case INVOKEHANDLE:
		return CALL_DYNAMIC;
	default:
		return CALL_NONE;
	}
}

bool bytecode_next(struct cursor *code, struct bytecode *instruction)
{
	*instruction = (struct bytecode){ cursor_offset(code) };

	uint8_t opcode = cursor_u8(code);
	struct cursor operands = *code;

	instruction->call = kind_of_call(opcode);
	instruction->is_end = opcode == GOTO || opcode == GOTO_W || opcode == ATHROW ||
			      (opcode >= IRETURN && opcode <= RETURN);
	instruction->is_switch = opcode == TABLESWITCH || opcode == LOOKUPSWITCH ||
				 opcode == FAST_LINEARSWITCH || opcode == FAST_BINARYSWITCH;
	/* HotSpot rewrites this in the byte order of the machine. */
	instruction->cache_index = cursor_u16(&operands);
	if ((opcode >= IFEQ && opcode <= GOTO) || opcode == IFNULL || opcode == IFNONNULL)
		instruction->distance = (int16_t)read_big_endian(code, 2);
	else if (opcode == GOTO_W)
		instruction->distance = (int32_t)read_big_endian(code, 4);
	else if (instruction->is_switch)
		skip_switch(code, opcode == TABLESWITCH);
	else if (opcode == WIDE)
		cursor_bytes(code, cursor_u8(code) == IINC ? 4 : 2);
	else if (opcode < sizeof(operand_bytes) - 1)
		cursor_bytes(code, operand_bytes[opcode] - '0');
	else
		cursor_fail(code);
	return !code->failed;
}

bool bytecode_find_loop(struct cursor code, uint32_t bci, struct bci_range *loop)
{
	/* An inner loop closes first. */
	for (struct bytecode next; bytecode_next(&code, &next);) {
		*loop = (struct bci_range){ next.bci + next.distance, next.bci };
		if (next.distance < 0 && bci >= loop->first && bci <= loop->last)
			return true;
	}
	return false;
}
