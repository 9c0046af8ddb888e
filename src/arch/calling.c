#include "arch/calling.h"

#include "arch/encoding.h"
#include "arch/x86_64_decode.h"

static struct arch_flow decode_x86_64(const uint8_t *code, size_t size_bytes)
{
	struct x86_instruction instruction;

	if (!x86_64_decode(cursor_over(code, size_bytes), &instruction))
		return (struct arch_flow){ FLOW_INVALID };

	uint16_t opcode = instruction.is_vector ? 0 : instruction.opcode;
	unsigned int extension = instruction.reg & 7;
	struct arch_flow flow = { FLOW_NEXT, instruction.size_bytes, opcode != 0xff,
				  (int64_t)instruction.size_bytes + instruction.immediate,
				  instruction.is_memory && instruction.rm == X86_IP };

	if (opcode == 0xc2 || opcode == 0xc3)
		flow.kind = FLOW_RETURN;
	else if (opcode == 0xe8 || (opcode == 0xff && extension == 2))
		flow.kind = FLOW_CALL;
	else if (opcode == 0xe9 || opcode == 0xeb || (opcode == 0xff && extension == 4))
		flow.kind = FLOW_JUMP;
	else if (opcode >> 4 == 0x7 || opcode >> 4 == 0x18 || (opcode >= 0xe0 && opcode <= 0xe3))
		flow.kind = FLOW_BRANCH;
	return flow;
}

static struct arch_flow decode_arm64(const uint8_t *code, size_t size_bytes)
{
	/* Those with no width have a register, with or without pointer authentication. */
	static const struct {
		uint32_t mask, value;
		uint8_t kind, shift, width;
	} forms[] = {
		{ 0xfc000000, 0x14000000, FLOW_JUMP, 0, 26 },
		{ 0xfc000000, 0x94000000, FLOW_CALL, 0, 26 },
		{ 0xff000000, 0x54000000, FLOW_BRANCH, 5, 19 },
		{ 0x7e000000, 0x34000000, FLOW_BRANCH, 5, 19 },
		{ 0x7e000000, 0x36000000, FLOW_BRANCH, 5, 14 },
		{ 0xfeff0000, 0xd61f0000, FLOW_JUMP },
		{ 0xfeff0000, 0xd63f0000, FLOW_CALL },
		{ 0xffff0000, 0xd65f0000, FLOW_RETURN },
	};
	struct cursor rest = cursor_over(code, size_bytes);
	uint32_t word = cursor_u32(&rest);

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		if ((word & forms[i].mask) != forms[i].value)
			continue;

		unsigned int width = forms[i].width;
		uint64_t field = word >> forms[i].shift & ((1U << width) - 1);

		return (struct arch_flow){ forms[i].kind, sizeof(word), width > 0,
					   width ? (int64_t)encoding_signed(field, width) * 4 : 0 };
	}
	return (struct arch_flow){ rest.failed ? FLOW_INVALID : FLOW_NEXT, sizeof(word) };
}

static const uint8_t x86_64_slots[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16 };

const struct arch_calling x86_64_calling = {
	{ 5, 4, 1, 2 }, { 0, 3, 2, 5 }, 14, decode_x86_64, x86_64_slots
};
const struct arch_calling arm64_calling = { { 0, 1, 2, 3 }, { 0, 1, 2, 3 }, 28, decode_arm64 };
