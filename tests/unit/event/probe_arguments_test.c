/* What tracefs is told to fetch, for architectures whose probes no device here runs. */
#include "event/probe_arguments.h"

#include "arch/arch.h"
#include "support/unit.h"

static void assert_fields(struct probe_search search, struct probe_site site, const char *text,
			  const char *expected)
{
	CLEANUP(buffer_free) struct buffer definition = { 0 };

	search.path = "app";
	assert_ok(probe_arguments_append(&(struct probe_arguments){ &search, &site, 1, text },
					 &site, &definition));
	assert_string_equal(buffer_string(&definition), expected);
}

static void assert_marker(const struct arch *arch, const char *operands, const char *expected)
{
	assert_fields((struct probe_search){ EVENT_USDT, .arch = arch },
		      (struct probe_site){ "shop:sale", .operands = operands }, NULL, expected);
}

TEST(operands_get_the_kernels_names)
{
	assert_marker(&arch_x86_64, "8@%rax -4@%r13d 1@%sil 2@%r8w",
		      " arg1=%ax:u64 arg2=%r13:s32 arg3=%si:u8 arg4=%r8:u16");
	assert_marker(&arch_x86_64, "-4@-20(%rbp) 8@(%r12) -4@$-7",
		      " arg1=-20(%bp):s32 arg2=+0(%r12):u64 arg3=\\-7:s32");
	assert_marker(&arch_arm64, "-4@w1 8@[sp, 16] 4@5",
		      " arg1=%x1:s32 arg2=+16(%sp):u64 arg3=\\5:u32");
}

TEST(an_operand_that_cannot_be_fetched_is_left_out)
{
	assert_marker(&arch_x86_64,
		      "8@8(%r12,%rax,8) 8@(%rdx,%r9) 4@count(%rip) 1@%ah 4@4096 8@%fs:16 8@%rdi",
		      " arg7=%di:u64");
	assert_marker(&arch_arm64, "8@[x0, x1] 8@x2", " arg2=%x2:u64");
}

TEST(a_go_program_has_three_ways_to_pass_arguments)
{
	const struct probe_search go = { EVENT_UPROBE, .arch = &arch_x86_64, .is_go = true };

	assert_fields(go, (struct probe_site){ "main.parse" }, "arg1,arg2", " arg1=%ax arg2=%bx");
	assert_fields(go, (struct probe_site){ "sqlite3_step" }, "arg1,arg2", " arg1=%di arg2=%si");
	assert_fields(go, (struct probe_site){ "runtime.futex.abi0" }, NULL, "");
}

RUN_TESTS(cmocka_unit_test(operands_get_the_kernels_names),
	  cmocka_unit_test(an_operand_that_cannot_be_fetched_is_left_out),
	  cmocka_unit_test(a_go_program_has_three_ways_to_pass_arguments))
