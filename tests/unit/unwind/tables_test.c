#include <dwarf.h>

#include "arch/arm.h"
#include "base/file.h"
#include "support/unit.h"
#include "unwind/expression.h"
#include "unwind/row.h"

/* Register n holds 0x100 * n + 11, and each address holds its own double. */
static bool read_register(const struct expression_frame *frame UNUSED, uint64_t number,
			  uint64_t *value)
{
	*value = 0x100 * number + 11;
	return number <= 16;
}

static bool read_memory(const struct expression_frame *frame UNUSED, uint64_t address,
			size_t size_bytes UNUSED, uint64_t *value)
{
	*value = 2 * address;
	return true;
}

#define BYTES(...) cursor_over((const uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

enum {
	REFUSED = 0xbad
};

static uint64_t evaluate(uint8_t word_bytes, struct cursor code)
{
	struct expression_frame frame = { read_register, read_memory, word_bytes };
	uint64_t result;

	return expression_evaluate(code, &frame, NULL, &result) ? result : REFUSED;
}

TEST(evaluates_expressions)
{
	/* The CFA of a lazy x86-64 PLT stub, 11 bytes in. */
	assert_int_equal(
		evaluate(8, BYTES(DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and,
				  DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus)),
		0x70b + 16);
	assert_int_equal(evaluate(8, BYTES(DW_OP_breg6, 0x78, DW_OP_deref)), 2 * 0x603);
	assert_int_equal(evaluate(8, BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_lit7, DW_OP_rot,
					   DW_OP_drop, DW_OP_minus)),
			 6);
	assert_int_equal(evaluate(8, BYTES(DW_OP_lit5, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_neg)), 5);
	assert_int_equal(evaluate(4, BYTES(DW_OP_const1s, 0xf8, DW_OP_lit2, DW_OP_div)),
			 0xfffffffc);
}

TEST(refuses_bad_expressions)
{
	assert_int_equal(evaluate(8, BYTES(DW_OP_lit1, DW_OP_skip, 0xfd, 0xff)), REFUSED);
	assert_int_equal(evaluate(8, BYTES(DW_OP_lit1, DW_OP_lit0, DW_OP_div)), REFUSED);
	assert_int_equal(evaluate(8, BYTES(DW_OP_lit1, DW_OP_plus)), REFUSED);
	assert_int_equal(evaluate(8, BYTES(DW_OP_breg20, 0)), REFUSED);
}

TEST(runs_call_frame_instructions)
{
	struct frame_entry entry = {
		.start = 0x100,
		.code_alignment = 1,
		.data_alignment = -8,
		.return_register = 16,
		.initial_instructions = BYTES(DW_CFA_def_cfa, 7, 8, DW_CFA_offset | 16, 1),
		.instructions = BYTES(
			DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | 3, 2,
			DW_CFA_advance_loc | 1, DW_CFA_remember_state, DW_CFA_def_cfa_offset, 8,
			DW_CFA_restore | 3, DW_CFA_advance_loc1, 1, DW_CFA_restore_state),
	};
	struct row row;

	for (unsigned int i = 0; i < 4; i++) {
		assert_true(row_from_dwarf(NULL, &entry, 0x100 + i, &row));
		assert_int_equal(row.cfa.offset, i & 1 ? 16 : 8);
		assert_int_equal(row.registers[3].kind,
				 i & 1 ? LOCATION_AT_CFA : LOCATION_UNCHANGED);
		assert_int_equal(row.registers[16].offset, -8);
	}
	entry.instructions = BYTES(DW_CFA_restore_state);
	assert_false(row_from_dwarf(NULL, &entry, 0x100, &row));
}

TEST(decodes_exidx)
{
	/* vsp = r7; vsp += 8; pop {r4-r7, lr} */
	struct frame_entry entry = { .instructions = BYTES(0xab, 0x01, 0x97, 0x80) };
	struct row row;

	assert_true(row_from_exidx(NULL, &entry, &row));
	assert_int_equal(row.cfa.source, 7);
	assert_int_equal(row.cfa.offset, 28);
	assert_int_equal(row.registers[4].offset, -20);
	assert_int_equal(row.registers[ARM_LR].offset, -4);

	/* "Refuse to unwind" */
	entry.instructions = BYTES(0xb0, 0x00, 0x80, 0x80);
	assert_false(row_from_exidx(NULL, &entry, &row));
}

/* How many of the addresses tried in @file's code have a row. */
static size_t count_rows(struct elf_file *file, uint64_t *seed)
{
	const struct elf_section *text = elf_file_section(file, ".text");
	struct frame_index index;
	size_t count = 0;

	sonde_error_free(frame_index_open(&index, file, FRAME_TABLE_EH));
	for (size_t i = 0; i < 200; i++) {
		uint64_t address = text->address + unit_random(seed) % text->size_bytes;
		struct frame_entry entry;
		struct row row;

		if (frame_index_find(&index, address, &entry)) {
			assert_in_range(address, entry.start, entry.end - 1);
			count += row_from_dwarf(file, &entry, address, &row);
		}
	}
	frame_index_close(&index);
	return count;
}

TEST(damage_to_a_table_costs_only_some_rows)
{
	struct buffer image = { 0 };
	CLEANUP(elf_file_closep) struct elf_file *file = NULL;
	uint64_t seed = 1;

	assert_ok(file_read("/proc/self/exe", SIZE_MAX, &image));
	assert_ok(elf_file_from_memory("self", &image, &file));
	if (file->machine == EM_ARM)
		skip(); /* its programs have no .eh_frame */
	assert_in_range(count_rows(file, &seed), 150, 200);

	const struct elf_section *parts[] = { elf_file_section(file, ".eh_frame"),
					      elf_file_section(file, ".eh_frame_hdr") };

	for (size_t round = 0; round < 1000; round++) {
		const struct elf_section *part = parts[round & 1];

		file->memory.bytes.items[part->offset + unit_random(&seed) % part->size_bytes] =
			unit_random(&seed);
		count_rows(file, &seed);
	}
}

RUN_TESTS(cmocka_unit_test(evaluates_expressions), cmocka_unit_test(refuses_bad_expressions),
	  cmocka_unit_test(runs_call_frame_instructions), cmocka_unit_test(decodes_exidx),
	  cmocka_unit_test(damage_to_a_table_costs_only_some_rows))
