#include <signal.h>
#include <string.h>

#include "arch/stepping.h"
#include "arch/x86.h"

static bool is_prefix(uint8_t byte)
{
	static const uint8_t legacy[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
					  0x66, 0x67, 0xf0, 0xf2, 0xf3 };

	return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy));
}

/* The size leaves out any prefixes. */
static struct step_instruction classify_opcode(const uint8_t code[3])
{
	unsigned int extension = code[1] >> 3 & 7;

	switch (code[0]) {
	case 0x70 ... 0x7f:
	/* loop and jrcxz */
	case 0xe0 ... 0xe3:
		return (struct step_instruction){ STEP_CONDITIONAL, 2 };
	case 0x0f:
		if ((code[1] & 0xf0) == 0x80)
			return (struct step_instruction){ STEP_CONDITIONAL, 6 };
		if (code[1] == 0x05)
			return (struct step_instruction){ STEP_SYSCALL, 2 };
		/* sysret and sysexit */
		if (code[1] == 0x07 || code[1] == 0x35)
			return (struct step_instruction){ STEP_KERNEL_RETURN };
		break;
	/* iret */
	case 0xcf:
		return (struct step_instruction){ STEP_KERNEL_RETURN };
	case 0xe8:
		return (struct step_instruction){ STEP_CALL, 5 };
	case 0xe9:
	case 0xeb:
		return (struct step_instruction){ STEP_JUMP };
	case 0xc2:
	case 0xc3:
		return (struct step_instruction){ STEP_RETURN };
	case 0xff:
		if (extension == 2)
			return (struct step_instruction){ STEP_CALL, x86_modrm_instruction_bytes(
									     code[1], code[2]) };
		if (extension == 4)
			return (struct step_instruction){ STEP_JUMP };
		break;
	}
	return (struct step_instruction){ STEP_PLAIN };
}

static struct step_instruction classify(const uint8_t code[STEPPING_CODE_BYTES])
{
	size_t prefix_bytes = 0;

	while (prefix_bytes < STEPPING_CODE_BYTES - 3 && is_prefix(code[prefix_bytes]))
		prefix_bytes++;

	struct step_instruction instruction = classify_opcode(code + prefix_bytes);
	if (instruction.size_bytes)
		instruction.size_bytes += prefix_bytes;
	return instruction;
}

/* The order of struct user_regs_struct. */
const struct arch_stepping x86_64_stepping = {
	.register_count = 27,
	.pc = 16,
	.sp = 19,
	.link = ARCH_NO_REGISTER,
	.syscall_number = 10,
	.syscall_result = 10,
	.syscall_bytes = 2,
	.sigreturn_number = 15,
	.flags = 18,
	.step_flag = 1 << 8,
	/* int3 */
	.trap = { 0xcc },
	.trap_bytes = 1,
	.trap_advance_bytes = 1,
	.trap_code = SI_KERNEL,
	.classify = classify,
};
