#include <dwarf.h>

#include "unwind/row.h"

enum {
	/* Compilers nest one deep. */
	MAX_REMEMBERED_ROWS = 8,
	/* Three instructions keep an operand in the low bits of their opcode. */
	PACKED_OPERAND_MASK = 0x3f
};

struct interpreter {
	const struct elf_file *file;
	const struct frame_entry *entry;
	struct cursor code;
	uint64_t address;

	struct row *row;
	/* Null while the common instructions run. */
	const struct row *initial;
	struct row *remembered;
	size_t remembered_count;
};

static int32_t narrow(struct interpreter *interpreter, uint64_t offset)
{
	if ((int64_t)offset != (int32_t)offset)
		cursor_fail(&interpreter->code);
	return (int32_t)offset;
}

static int32_t scale(struct interpreter *interpreter, uint64_t factored)
{
	return narrow(interpreter, factored * interpreter->entry->data_alignment);
}

static uint8_t read_source_register(struct cursor *code)
{
	uint64_t number = cursor_uleb128(code);

	return number < ARCH_MAX_REGISTERS ? number : ARCH_NO_REGISTER;
}

static struct location read_expression(struct cursor *code, enum location_kind kind)
{
	uint64_t size_bytes = cursor_uleb128(code);

	if (size_bytes > UINT16_MAX)
		cursor_fail(code);
	return (struct location){ .kind = kind,
				  .expression_bytes = size_bytes,
				  .expression = cursor_bytes(code, size_bytes) };
}

/* Runs an instruction that gives a new location to register @number. */
static void define_register(struct interpreter *interpreter, uint8_t opcode, uint64_t number)
{
	struct cursor *code = &interpreter->code;
	struct location location = { .kind = LOCATION_UNCHANGED };

	switch (opcode) {
	case DW_CFA_offset_extended:
		location = location_at_cfa(scale(interpreter, cursor_uleb128(code)));
		break;
	case DW_CFA_offset_extended_sf:
		location = location_at_cfa(scale(interpreter, cursor_sleb128(code)));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		location = location_at_cfa(scale(interpreter, -cursor_uleb128(code)));
		break;
	case DW_CFA_val_offset:
		location.kind = LOCATION_IS_CFA;
		location.offset = scale(interpreter, cursor_uleb128(code));
		break;
	case DW_CFA_val_offset_sf:
		location.kind = LOCATION_IS_CFA;
		location.offset = scale(interpreter, cursor_sleb128(code));
		break;
	case DW_CFA_register:
		location = location_is_register(read_source_register(code), 0);
		break;
	case DW_CFA_expression:
		location = read_expression(code, LOCATION_AT_EXPRESSION);
		break;
	case DW_CFA_val_expression:
		location = read_expression(code, LOCATION_IS_EXPRESSION);
		break;
	case DW_CFA_restore_extended:
		if (interpreter->initial && number < ARCH_MAX_REGISTERS)
			location = interpreter->initial->registers[number];
		break;
	case DW_CFA_undefined:
		location.kind = LOCATION_UNDEFINED;
		break;
	case DW_CFA_same_value:
		break;
	default:
		cursor_fail(code);
	}
	if (number < ARCH_MAX_REGISTERS)
		interpreter->row->registers[number] = location;
}

/* Returns false if @opcode is not about the CFA. */
static bool define_cfa(struct interpreter *interpreter, uint8_t opcode)
{
	struct cursor *code = &interpreter->code;
	struct location *cfa = &interpreter->row->cfa;

	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
	    opcode == DW_CFA_def_cfa_register)
		*cfa = location_is_register(read_source_register(code), cfa->offset);

	switch (opcode) {
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_offset:
		cfa->offset = narrow(interpreter, cursor_uleb128(code));
		return true;
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_offset_sf:
		cfa->offset = scale(interpreter, cursor_sleb128(code));
		return true;
	case DW_CFA_def_cfa_expression: {
		/* Hand-written code goes back to a register and expects the offset to be there. */
		int32_t offset = cfa->offset;

		*cfa = read_expression(code, LOCATION_IS_EXPRESSION);
		cfa->offset = offset;
		return true;
	}
	default:
		return opcode == DW_CFA_def_cfa_register;
	}
}

static void advance(struct interpreter *interpreter, uint64_t steps)
{
	interpreter->address += steps * interpreter->entry->code_alignment;
}

static void run_extended(struct interpreter *interpreter, uint8_t opcode)
{
	struct cursor *code = &interpreter->code;

	switch (opcode) {
	case DW_CFA_advance_loc1:
		advance(interpreter, cursor_u8(code));
		break;
	case DW_CFA_advance_loc2:
		advance(interpreter, cursor_u16(code));
		break;
	case DW_CFA_advance_loc4:
		advance(interpreter, cursor_u32(code));
		break;
	case DW_CFA_set_loc:
		interpreter->address = frame_read_address(interpreter->file, code,
							  interpreter->entry->address_encoding);
		break;
	case DW_CFA_remember_state:
		if (interpreter->remembered_count < MAX_REMEMBERED_ROWS)
			interpreter->remembered[interpreter->remembered_count++] =
				*interpreter->row;
		else
			cursor_fail(code);
		break;
	case DW_CFA_restore_state:
		if (interpreter->remembered_count)
			*interpreter->row =
				interpreter->remembered[--interpreter->remembered_count];
		else
			cursor_fail(code);
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb128(code);
		break;
	/* The walk strips every return address, so it need not know which are signed. */
	case DW_CFA_AARCH64_negate_ra_state:
	case DW_CFA_nop:
		break;
	default:
		if (!define_cfa(interpreter, opcode))
			define_register(interpreter, opcode, cursor_uleb128(code));
	}
}

static bool run(struct interpreter *interpreter, struct cursor code, uint64_t until_address)
{
	interpreter->code = code;
	while (cursor_left(&interpreter->code) && interpreter->address <= until_address) {
		uint8_t opcode = cursor_u8(&interpreter->code);
		uint8_t operand = opcode & PACKED_OPERAND_MASK;

		switch (opcode & ~PACKED_OPERAND_MASK) {
		case DW_CFA_advance_loc:
			advance(interpreter, operand);
			break;
		case DW_CFA_offset:
			define_register(interpreter, DW_CFA_offset_extended, operand);
			break;
		case DW_CFA_restore:
			define_register(interpreter, DW_CFA_restore_extended, operand);
			break;
		default:
			run_extended(interpreter, opcode);
		}
	}
	return !interpreter->code.failed;
}

bool row_from_dwarf(const struct elf_file *file, const struct frame_entry *entry, uint64_t address,
		    struct row *row)
{
	struct row remembered[MAX_REMEMBERED_ROWS];
	struct interpreter interpreter = {
		.file = file,
		.entry = entry,
		.address = entry->start,
		.row = row,
		.remembered = remembered,
	};

	*row = (struct row){ .return_register = entry->return_register,
			     .is_signal_frame = entry->is_signal_frame };
	if (entry->return_register >= ARCH_MAX_REGISTERS ||
	    !run(&interpreter, entry->initial_instructions, address))
		return false;

	struct row initial = *row;

	interpreter.initial = &initial;
	return run(&interpreter, entry->instructions, address);
}
