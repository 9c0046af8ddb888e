#include "arch/x86_64_decode.h"

#include "arch/encoding.h"

/*
 * What follows each opcode, sixteen to a row:
 *
 *	.  nothing          m  ModRM             x  no such instruction
 *	b  a byte           B  ModRM and a byte  w  2 bytes     e  3 bytes     d  4 bytes
 *	z  2 or 4 bytes     Z  ModRM and those   v  2, 4 or 8   a  an address
 *	t  ModRM, and a byte if it is a test     T  the same, with 2 or 4 bytes
 */
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxx"
				     "xxxxxxxxxxxxxxxx"
				     "................"
				     "xxxmxxxxzZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZxBmmmmmmmmmmmm"
				     "..........x....."
				     "aaaa....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BBw.xxBZe.w..bx."
				     "mmmmxxx.mmmmmmmm"
				     "bbbbbbbbddxb...."
				     "x.xx..tT......mm";

static const char two_byte_forms[] = "mmmmx.....x.xm.B"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmxxxxmmmmmmmm"
				     "......x.xxxxxxxx"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.mmmmmmmm"
				     "dddddddddddddddd"
				     "mmmmmmmmmmmmmmmm"
				     "...mBmmm...mBmmm"
				     "mmmmmmmmmmBmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm";

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8
};

struct prefixes {
	bool is_i386;
	uint8_t rex;
	bool has_short_operand, has_short_address, has_segment;
};

/* Returns the first byte that is no prefix. */
static uint8_t read_prefixes(struct cursor *code, struct prefixes *prefixes)
{
	for (;;) {
		uint8_t byte = cursor_u8(code);
		bool is_rex = !prefixes->is_i386 && (byte & 0xf0) == 0x40;

		if (byte == 0x66)
			prefixes->has_short_operand = true;
		else if (byte == 0x67)
			prefixes->has_short_address = true;
		else if (byte == 0x64 || byte == 0x65)
			prefixes->has_segment = true;
		/* The other segments, lock, and the two that repeat. */
		else if (!is_rex && (byte & 0xe7) != 0x26 && byte != 0xf0 && (byte & 0xfe) != 0xf2)
			return byte;
		/* REX counts only just before the opcode. */
		prefixes->rex = is_rex ? byte : 0;
	}
}

/* XOP shares its first byte with pop, whose next byte would name a map below 8. */
static bool is_vector_prefix(uint8_t first, struct cursor rest)
{
	return first == 0xc4 || first == 0xc5 || first == 0x62 ||
	       (first == 0x8f && (cursor_u8(&rest) & 0x1f) >= 8);
}

static uint16_t read_vector_opcode(struct cursor *code, uint8_t first, struct prefixes *prefixes)
{
	uint8_t second = cursor_u8(code), map = 1;

	prefixes->rex = (second >> 5 ^ 7) & (first == 0xc5 ? REX_R : REX_R | REX_X | REX_B);
	if (first != 0xc5) {
		map = second & (first == 0x62 ? 0x07 : 0x1f);
		prefixes->rex |= cursor_u8(code) & 0x80 ? REX_W : 0;
	}
	if (first == 0x62)
		cursor_u8(code);
	if (prefixes->is_i386)
		prefixes->rex = 0;
	if (!map)
		cursor_fail(code);
	return map << 8 | cursor_u8(code);
}

static uint16_t read_opcode(struct cursor *code, uint8_t first)
{
	if (first != 0x0f)
		return first;

	uint8_t second = cursor_u8(code);

	if (second == 0x38 || second == 0x3a)
		return (second == 0x38 ? 0x200 : 0x300) | cursor_u8(code);
	return 0x100 | second;
}

/* Those that only i386 has. */
static char find_i386_form(uint8_t opcode)
{
	switch (opcode) {
	case 0x00 ... 0x3f: /* Segments and decimal arithmetic. */
	case 0x40 ... 0x4f: /* inc, dec */
	case 0x60 ... 0x61: /* pusha, popa */
		return '.';
	case 0x82:
		return 'B';
	default:
		return 'x';
	}
}

static char find_form(uint16_t opcode, bool is_i386)
{
	switch (opcode >> 8) {
	case 0:
		return is_i386 && one_byte_forms[opcode] == 'x' ? find_i386_form(opcode)
								: one_byte_forms[opcode];
	case 1:
		return two_byte_forms[opcode & 0xff];
	case 3:
	case 8:
		return 'B';
	case 10:
		return 'Z';
	default:
		return 'm';
	}
}

static int32_t read_signed(struct cursor *code, size_t size_bytes)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size_bytes; i++)
		value |= (uint64_t)cursor_u8(code) << 8 * i;
	return size_bytes && size_bytes <= 4 ? (int32_t)encoding_signed(value, 8 * size_bytes) : 0;
}

static void read_modrm(struct cursor *code, const struct prefixes *prefixes,
		       struct x86_instruction *instruction)
{
	uint8_t modrm = cursor_u8(code), mod = modrm >> 6, base = modrm & 7;
	bool has_sib = mod != 3 && base == 4;
	bool is_other = prefixes->has_segment || prefixes->has_short_address;

	if (has_sib) {
		uint8_t sib = cursor_u8(code);

		base = sib & 7;
		is_other |= (sib >> 3 & 7) != X86_SP || prefixes->rex & REX_X;
	}

	bool lacks_base = mod == 0 && base == X86_BP;

	instruction->reg = (modrm >> 3 & 7) | (prefixes->rex & REX_R ? 8 : 0);
	instruction->rm = base | (prefixes->rex & REX_B ? 8 : 0);
	instruction->is_memory = mod != 3;
	instruction->displacement = read_signed(code, mod == 2 || lacks_base ? 4 : mod == 1);
	if (instruction->is_memory && (is_other || lacks_base))
		instruction->rm = is_other || has_sib ? X86_OTHER_ADDRESS : X86_IP;
}

static size_t immediate_bytes(char form, const struct prefixes *prefixes, uint8_t extension)
{
	size_t operand_bytes = prefixes->has_short_operand && !(prefixes->rex & REX_W) ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'z':
	case 'Z':
		return operand_bytes;
	case 'v':
		return prefixes->rex & REX_W ? 8 : operand_bytes;
	case 'a':
		return (prefixes->is_i386 ? 4 : 8) >> prefixes->has_short_address;
	case 't':
		return extension < 2;
	case 'T':
		return extension < 2 ? operand_bytes : 0;
	default:
		return 0;
	}
}

static bool decode(struct cursor code, bool is_i386, struct x86_instruction *instruction)
{
	size_t given_bytes = cursor_left(&code);
	struct prefixes prefixes = { is_i386 };
	uint8_t first = read_prefixes(&code, &prefixes);

	*instruction = (struct x86_instruction){ .is_vector = is_vector_prefix(first, code),
						 .has_rex = prefixes.rex };
	instruction->opcode = instruction->is_vector ? read_vector_opcode(&code, first, &prefixes)
						     : read_opcode(&code, first);
	instruction->is_word = is_i386 ? !prefixes.has_short_operand : prefixes.rex & REX_W;

	char form = find_form(instruction->opcode, is_i386);

	/* Addresses of 16 bits have a ModRM of their own, which no program for Linux needs. */
	if (is_i386 && prefixes.has_short_address && form != 'd')
		return false;
	if (strchr("mBZtT", form))
		read_modrm(&code, &prefixes, instruction);
	else
		instruction->reg = (instruction->opcode & 7) | (prefixes.rex & REX_B ? 8 : 0);
	instruction->immediate =
		read_signed(&code, immediate_bytes(form, &prefixes, instruction->reg & 7));
	instruction->size_bytes = given_bytes - cursor_left(&code);
	return form != 'x' && !code.failed && instruction->size_bytes <= X86_MAX_INSTRUCTION_BYTES;
}

bool x86_64_decode(struct cursor code, struct x86_instruction *instruction)
{
	return decode(code, false, instruction);
}

bool i386_decode(struct cursor code, struct x86_instruction *instruction)
{
	return decode(code, true, instruction);
}
