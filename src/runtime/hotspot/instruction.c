#include "runtime/hotspot/instruction.h"

#include "arch/encoding.h"
#include "arch/x86_64_decode.h"

enum {
	WORD_BYTES = 8,
	ARM64_SP = 31,
};

static enum control_transfer x86_control(const struct x86_instruction *x86)
{
	switch (x86->opcode) {
	case 0x70 ... 0x7f:
	case 0x180 ... 0x18f:
		return CONTROL_BRANCH;
	case 0xe9:
	case 0xeb:
		return CONTROL_JUMP;
	case 0xe8:
		return CONTROL_CALL;
	case 0xc3:
		return CONTROL_RETURN;
	case 0xcc:  /* int3 */
	case 0xf4:  /* hlt */
	case 0x10b: /* ud2 */
		return CONTROL_HALT;
	case 0xff:
		return x86->reg == 2   ? CONTROL_CALL
		       : x86->reg == 4 ? CONTROL_UNKNOWN
				       : CONTROL_NEXT;
	default:
		return CONTROL_NEXT;
	}
}

static int32_t x86_growth(const struct x86_instruction *x86)
{
	switch (x86->opcode) {
	case 0x50 ... 0x57: /* push */
	case 0x68:
	case 0x6a:
	case 0x9c:
		return WORD_BYTES;
	case 0xff:
		return x86->reg == 6 ? WORD_BYTES : 0;
	case 0x58 ... 0x5f: /* pop */
	case 0x8f:
	case 0x9d:
		return -WORD_BYTES;
	case 0x81: /* sub or add */
	case 0x83:
		if (x86->is_memory || x86->rm != X86_SP || x86->immediate == INT32_MIN)
			return 0;
		return x86->reg == 5 ? x86->immediate : x86->reg == 0 ? -x86->immediate : 0;
	default:
		return 0;
	}
}

static bool decode_x86_64(struct cursor code, struct jit_instruction *instruction)
{
	struct x86_instruction x86;

	if (!x86_64_decode(code, &x86))
		return false;
	*instruction = (struct jit_instruction){ x86.size_bytes };
	if (x86.is_vector)
		return true;
	instruction->control = x86_control(&x86);
	instruction->distance = (int64_t)x86.size_bytes + x86.immediate;
	/* leave */
	instruction->sets_height = x86.opcode == 0xc9;
	instruction->growth_bytes = instruction->sets_height ? WORD_BYTES : x86_growth(&x86);
	return true;
}

static enum control_transfer arm64_control(uint32_t word, int64_t *distance)
{
	*distance = 4 * encoding_signed(word >> 5, 19);
	/* b.cond, cbz and cbnz */
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
		return CONTROL_BRANCH;
	*distance = 4 * encoding_signed(word >> 5, 14);
	/* tbz and tbnz */
	if ((word & 0x7e000000) == 0x36000000)
		return CONTROL_BRANCH;
	*distance = 4 * encoding_signed(word, 26);
	if ((word & 0x7c000000) == 0x14000000)
		return word >> 31 ? CONTROL_CALL : CONTROL_JUMP;
	switch (word & 0xfffffc1f) {
	case 0xd63f0000:
		return CONTROL_CALL;
	case 0xd61f0000:
		return CONTROL_UNKNOWN;
	case 0xd65f0000:
		return CONTROL_RETURN;
	default:
		/* brk, hlt and dcps1 */
		return word >> 24 == 0xd4 ? CONTROL_HALT : CONTROL_NEXT;
	}
}

static int32_t arm64_growth(uint32_t word)
{
	if ((word >> 5 & 31) != ARM64_SP)
		return 0;
	/* sub or add, with an immediate */
	if ((word & 0xbf80001f) == 0x9100001f) {
		int32_t size_bytes = (int32_t)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);

		return word >> 30 & 1 ? size_bytes : -size_bytes;
	}
	/* stp or ldp of two words, with write-back */
	if ((word & 0xfe800000) == 0xa8800000)
		return -WORD_BYTES * (int32_t)encoding_signed(word >> 15, 7);
	/* str or ldr, with write-back */
	if ((word & 0x3b200400) == 0x38000400)
		return -(int32_t)encoding_signed(word >> 12, 9);
	return 0;
}

static bool decode_arm64(struct cursor code, struct jit_instruction *instruction)
{
	uint32_t word = cursor_u32(&code);

	*instruction = (struct jit_instruction){ sizeof(word) };
	instruction->control = arm64_control(word, &instruction->distance);
	/* "mov sp, x29" and "add sp, sp, REGISTER" leave only the frame record. */
	instruction->sets_height = word == 0x910003bf || (word & 0xffe0ffff) == 0x8b2063ff;
	instruction->growth_bytes = instruction->sets_height ? 2 * WORD_BYTES : arm64_growth(word);
	return !code.failed;
}

bool jit_instruction_decode(const struct arch *arch, struct cursor code,
			    struct jit_instruction *instruction)
{
	return arch == &arch_x86_64 ? decode_x86_64(code, instruction)
				    : decode_arm64(code, instruction);
}
