/* The "Exception Handling ABI for the Arm Architecture", sections 6 and 10. */
#include "arch/arm.h"
#include "unwind/row.h"

enum {
	/* Three bytes in the first word, and a count of further words that fits in a byte. */
	MAX_PROGRAM_BYTES = 3 + 4 * 255,
	FINISH = 0xb0
};

#define COMPACT_MODEL UINT32_C(0x80000000)

/* Unpacks the instructions, which fill each word from its top. Returns how many bytes, or 0. */
static size_t read_program(const struct elf_file *file, struct cursor words,
			   uint8_t program[MAX_PROGRAM_BYTES])
{
	struct cursor link = words;
	uint32_t word = cursor_u32(&words);
	unsigned int first_bytes = 3, further_words = 0;

	if (!(word & COMPACT_MODEL)) {
		words = elf_file_at_address(file, frame_read_prel31(&link));
		word = cursor_u32(&words);
	}
	if (!(word & COMPACT_MODEL)) {
		/*
		 * That named a personality routine. Those of GCC, LLVM and Rust share this layout.
		 */
		word = cursor_u32(&words);
		further_words = word >> 24;
	} else if (word >> 24 == 0x81 || word >> 24 == 0x82) {
		first_bytes = 2;
		further_words = word >> 16 & 0xff;
	} else if (word >> 24 != 0x80) {
		return 0;
	}

	size_t count = 0;

	while (first_bytes--)
		program[count++] = word >> 8 * first_bytes;
	while (further_words--) {
		word = cursor_u32(&words);
		for (int shift = 24; shift >= 0; shift -= 8)
			program[count++] = word >> shift;
	}
	return words.failed ? 0 : count;
}

/* While decoding, offsets count from the CFA's register, and the CFA's own is the running one. */
struct decoder {
	struct cursor code;
	struct row *row;
	bool has_popped;
};

static void pop_registers(struct decoder *decoder, uint32_t mask)
{
	struct row *row = decoder->row;

	if (!mask)
		cursor_fail(&decoder->code);
	for (unsigned int number = 0; number <= ARM_PC; number++) {
		if (mask >> number & 1) {
			row->registers[number] = location_at_cfa(row->cfa.offset);
			row->cfa.offset += 4;
		}
	}
	decoder->has_popped = true;
}

/* How many bytes an instruction that restores no core register steps over. */
static int32_t skipped_bytes(struct cursor *code, uint8_t opcode)
{
	int32_t count = (opcode & 7) + 1;

	if (opcode < 0x80)
		return ((opcode & 0x3f) + 1) * (opcode & 0x40 ? -4 : 4);
	switch (opcode) {
	case 0xb2:
		return 0x204 + 4 * (cursor_uleb128(code) & 0xfffff);
	case 0xb3:
		return 8 * ((cursor_u8(code) & 0xf) + 1) + 4;
	case 0xb8 ... 0xbf:
		return 8 * count + 4;
	case 0xc0 ... 0xc5:
	case 0xd0 ... 0xd7:
		return 8 * count;
	case 0xc6:
	case 0xc8:
	case 0xc9:
		return 8 * ((cursor_u8(code) & 0xf) + 1);
	case 0xc7:
		return 4 * __builtin_popcount(cursor_u8(code) & 0xf);
	default:
		cursor_fail(code);
		return 0;
	}
}

static void decode(struct decoder *decoder, uint8_t opcode)
{
	struct cursor *code = &decoder->code;

	switch (opcode) {
	case 0x80 ... 0x8f:
		pop_registers(decoder, (opcode & 0xf) << 12 | cursor_u8(code) << 4);
		break;
	case 0x90 ... 0x9f:
		/*
		 * A row has one base register, and compilers choose it before anything is popped.
		 */
		if (decoder->has_popped)
			cursor_fail(code);
		decoder->row->cfa = location_is_register(opcode & 0xf, 0);
		break;
	case 0xa0 ... 0xaf:
		pop_registers(decoder,
			      ((2 << (opcode & 7)) - 1) << 4 | (opcode & 8 ? 1 << ARM_LR : 0));
		break;
	case 0xb1:
		pop_registers(decoder, cursor_u8(code) & 0xf);
		break;
	default:
		if (__builtin_add_overflow(decoder->row->cfa.offset, skipped_bytes(code, opcode),
					   &decoder->row->cfa.offset) ||
		    decoder->row->cfa.offset > INT32_MAX / 2)
			cursor_fail(code);
	}
}

bool row_from_exidx(const struct elf_file *file, const struct frame_entry *entry, struct row *row)
{
	uint8_t program[MAX_PROGRAM_BYTES];
	size_t size_bytes = read_program(file, entry->instructions, program);
	struct decoder decoder = { .code = cursor_over(program, size_bytes), .row = row };

	*row = (struct row){ .cfa = location_is_register(ARM_SP, 0) };
	while (cursor_left(&decoder.code)) {
		uint8_t opcode = cursor_u8(&decoder.code);

		if (opcode == FINISH)
			break;
		decode(&decoder, opcode);
	}
	for (unsigned int number = 0; number <= ARM_PC; number++)
		if (row->registers[number].kind == LOCATION_AT_CFA)
			row->registers[number].offset -= row->cfa.offset;
	row->return_register = row->registers[ARM_PC].kind == LOCATION_AT_CFA ? ARM_PC : ARM_LR;
	return size_bytes && !decoder.code.failed;
}
