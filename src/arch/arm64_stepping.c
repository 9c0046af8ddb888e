#include <signal.h>

#include "arch/encoding.h"
#include "arch/stepping.h"

static const struct pattern {
	uint32_t mask;
	uint32_t value;
	enum step_class class;
	uint8_t displacement_shift;
	uint8_t displacement_bits;
} patterns[] = {
	/* bl and b */
	{ 0xfc000000, 0x94000000, STEP_CALL },
	{ 0xfc000000, 0x14000000, STEP_JUMP, 0, 26 },
	/* blr, br and ret, with their authenticating forms */
	{ 0xfefff000, 0xd63f0000, STEP_CALL },
	{ 0xfefff000, 0xd61f0000, STEP_JUMP },
	{ 0xfffff000, 0xd65f0000, STEP_RETURN },
	/* b.cond; cbz and cbnz; tbz and tbnz */
	{ 0xff000000, 0x54000000, STEP_CONDITIONAL, 5, 19 },
	{ 0x7e000000, 0x34000000, STEP_CONDITIONAL, 5, 19 },
	{ 0x7e000000, 0x36000000, STEP_CONDITIONAL, 5, 14 },
	/* svc */
	{ 0xffe0001f, 0xd4000001, STEP_SYSCALL },
	/* ldxr and stxr in every width and ordering, then the forms for pairs */
	{ 0x3fe00000, 0x08400000, STEP_LOAD_EXCLUSIVE },
	{ 0x3fe00000, 0x08000000, STEP_STORE_EXCLUSIVE },
	{ 0xbfe00000, 0x88600000, STEP_LOAD_EXCLUSIVE },
	{ 0xbfe00000, 0x88200000, STEP_STORE_EXCLUSIVE },
};

static struct step_instruction classify(const uint8_t code[STEPPING_CODE_BYTES])
{
	struct step_instruction instruction = { STEP_PLAIN, 4 };
	uint32_t word = encoding_le32(code);

	for (const struct pattern *row = patterns; row < patterns + ARRAY_SIZE(patterns); row++) {
		if ((word & row->mask) != row->value)
			continue;
		instruction.class = row->class;
		if (row->displacement_bits)
			instruction.displacement = encoding_signed(word >> row->displacement_shift,
								   row->displacement_bits) *
						   4;
		break;
	}
	return instruction;
}

/* x0 to x30, sp, pc, pstate. */
const struct arch_stepping arm64_stepping = {
	.register_count = 34,
	.pc = 32,
	.sp = 31,
	.link = 30,
	.syscall_number = 8,
	.syscall_result = 0,
	.syscall_bytes = 4,
	.sigreturn_number = 139,
	/* brk #0 */
	.trap = { 0x00, 0x00, 0x20, 0xd4 },
	.trap_bytes = 4,
	.trap_code = TRAP_BRKPT,
	.classify = classify,
};
