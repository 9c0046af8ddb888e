#include <elf.h>

#include "arch/arm.h"
#include "base/cursor.h"
#include "support/unit.h"

TEST(finds_descriptors)
{
	assert_ptr_equal(arch_from_name("x86_64"), &arch_x86_64);
	assert_ptr_equal(arch_from_name("i686"), &arch_i386);
	assert_ptr_equal(arch_from_name("aarch64"), &arch_arm64);
	assert_ptr_equal(arch_from_name("arm64"), &arch_arm64);
	assert_ptr_equal(arch_from_name("armv7l"), &arch_arm);
	assert_null(arch_from_name("ppc64"));
	assert_ptr_equal(arch_from_elf(EM_S390, true, true), &arch_s390x);
	assert_null(arch_from_elf(EM_PPC64, true, true));
	assert_null(arch_from_elf(EM_RISCV, false, false));
}

/* The kernel refuses a mask with a register that it does not have. */
TEST(samples_the_general_registers)
{
	assert_int_equal(arch_sample_registers(&arch_x86_64), 0xff01ff);
	assert_int_equal(arch_sample_registers(&arch_i386), 0x1ff);
	assert_int_equal(arch_sample_registers(&arch_arm64), 0x1ffffffff);
	assert_int_equal(arch_sample_registers(&arch_arm), 0xffff);
	assert_int_equal(arch_sample_registers(&arch_riscv64), 0);
}

TEST(recognises_calls)
{
	static const struct {
		const struct arch *arch;
		uint8_t before[8];
		unsigned int mode;
		bool is_call;
		int64_t displacement;
	} cases[] = {
		{ &arch_x86_64, "\x90\x90\x90\xe8\xf0\xff\xff\xff", 0, true, -16 },
		{ &arch_x86_64, "\x90\x90\x90\x90\x90\x41\xff\xd3", 0, true },  /* call *%r11 */
		{ &arch_x86_64, "\x90\x90\xff\x15\x01\x02\x00\x00", 0, true },  /* call *n(%rip) */
		{ &arch_x86_64, "\x90\x90\x90\x90\xff\x54\x24\x08", 0, true },  /* call *8(%rsp) */
		{ &arch_x86_64, "\x90\x90\x90\x90\x90\x90\xff\xe0", 0, false }, /* jmp *%rax */
		{ &arch_arm64, "\0\0\0\0\xfe\xff\xff\x97", 0, true, -12 },
		{ &arch_arm64, "\0\0\0\0\x1f\x08\x3f\xd6", 0, true },  /* blraaz x0 */
		{ &arch_arm64, "\0\0\0\0\x00\x00\x1f\xd6", 0, false }, /* br x0 */
		{ &arch_arm, "\0\0\0\0\xfe\xff\xff\xeb", 0, true, -4 },
		{ &arch_arm, "\0\0\0\0\xff\xf7\xfe\xff", 1, true, -4 },
		{ &arch_arm, "\0\0\0\0\x00\xbf\x98\x47", 1, true },  /* blx r3 */
		{ &arch_arm, "\0\0\0\0\x00\xbf\x70\x47", 1, false }, /* bx lr */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct arch_call call;

		assert_int_equal(
			cases[i].arch->unwind->decode_call(cases[i].before, cases[i].mode, &call),
			cases[i].is_call);
		assert_int_equal(call.displacement, cases[i].displacement);
	}
}

static bool read_code(void *code, uint64_t address, uint8_t bytes[4])
{
	struct cursor at = cursor_at(code, address);

	for (size_t i = 0; i < 4; i++)
		bytes[i] = cursor_u8(&at);
	return !at.failed;
}

TEST(follows_a_thumb_frame_through_every_instruction)
{
	static const uint8_t function[] = "\x10\xb5" /*  0: push {r4, lr} */
					  "\x82\xb0" /*  2: sub sp, #8 */
					  "\x00\xb1" /*  4: cbz r0, 8 */
					  "\xfe\xe7" /*  6: b 6 */
					  "\x98\x47" /*  8: blx r3 */
					  "\x02\xb0" /* 10: add sp, #8 */
					  "\x10\xbd" /* 12: pop {r4, pc} */
					  "\x00\xbf";
	static const int frame_bytes[] = { 0, 8, 16, -1, 16, 16, 8 };
	struct cursor bytes = cursor_over(function, sizeof(function));

	for (size_t i = 0; i < ARRAY_SIZE(frame_bytes); i++) {
		struct arch_code code = { read_code, &bytes, 2 * i, ARCH_MODE_ALTERNATE };
		struct arch_stack_effect stack_effect = arm_look_ahead(&code, false);

		assert_int_equal(stack_effect.event,
				 frame_bytes[i] < 0 ? ARCH_EVENT_UNKNOWN : ARCH_EVENT_RETURN);
		if (frame_bytes[i] > 0) {
			assert_int_equal(stack_effect.sp_offset, frame_bytes[i]);
			assert_int_equal(stack_effect.offsets[ARM_LR], frame_bytes[i] - 4);
		}
	}
}

TEST(random_arm_code_ends_the_search)
{
	uint64_t seed = 1, words[64];
	struct cursor bytes = cursor_over(words, sizeof(words));

	for (unsigned int round = 0; round < 3000; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			words[i] = unit_random(&seed);

		struct arch_code code = { read_code, &bytes, 128, round % 3, round & 1 };
		struct arch_stack_effect stack_effect = arm_look_ahead(&code, false);

		if (stack_effect.event == ARCH_EVENT_RETURN && code.after_call)
			assert_true(stack_effect.restored >> ARM_LR & 1);
	}
}

TEST(random_code_has_a_frame_in_real_registers_or_is_marked)
{
	static const struct arch *const architectures[] = { &arch_arm64, &arch_i386 };
	uint64_t seed = 1, words[64];
	struct cursor bytes = cursor_over(words, sizeof(words));

	for (unsigned int round = 0; round < 1000; round++) {
		const struct arch *arch = architectures[round / 2 % 2];

		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			words[i] = unit_random(&seed);
		/* Each one's return. */
		words[20] = UINT64_C(0xc3c3c3c3d65f03c0);

		struct arch_code code = { read_code, &bytes, 128, .after_call = round & 1,
					  .word_bytes = arch->word_bytes };
		struct arch_stack_effect effect = arch->unwind->look_ahead(&code, false);

		assert_true(effect.event == ARCH_EVENT_RETURN || effect.has_no_record);
		assert_in_range(effect.base, 0, arch->unwind->register_count - 1);
		assert_int_equal(effect.restored >> arch->unwind->register_count, 0);
	}
}

RUN_TESTS(cmocka_unit_test(finds_descriptors), cmocka_unit_test(samples_the_general_registers),
	  cmocka_unit_test(recognises_calls),
	  cmocka_unit_test(follows_a_thumb_frame_through_every_instruction),
	  cmocka_unit_test(random_arm_code_ends_the_search),
	  cmocka_unit_test(random_code_has_a_frame_in_real_registers_or_is_marked))
