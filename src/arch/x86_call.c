/* Recognises the call before a return address, for both x86 architectures. */
#include "arch/encoding.h"
#include "arch/x86.h"

size_t x86_modrm_instruction_bytes(uint8_t modrm, uint8_t sib)
{
	unsigned int mod = modrm >> 6, base = modrm & 7;
	size_t length = 2;

	if (mod == 3)
		return length;
	if (base == 4) {
		base = sib & 7;
		length++;
	}
	if (mod == 1)
		return length + 1;
	return mod == 2 || base == 5 ? length + 4 : length;
}

bool x86_decode_call(const uint8_t before[8], unsigned int mode UNUSED, struct arch_call *call)
{
	*call = (struct arch_call){ .is_direct = before[3] == 0xe8 };
	if (call->is_direct) {
		call->displacement = (int32_t)encoding_le32(before + 4);
		return true;
	}
	for (size_t length = 2; length <= 7; length++) {
		const uint8_t *code = before + 8 - length;

		if (code[0] == 0xff && (code[1] & 0x38) == 0x10 &&
		    x86_modrm_instruction_bytes(code[1], length > 2 ? code[2] : 0) == length)
			return true;
	}
	return false;
}
