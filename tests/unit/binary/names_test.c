#include "binary/elf/symbol_table.h"
#include "binary/jit/jit_table.h"
#include "os/jit_file.h"
#include "support/unit.h"

static void assert_shown(const char *name, enum demangle_style style, const char *expected)
{
	CLEANUP(buffer_free) struct buffer shown = { 0 };

	demangle(name, style, &shown);
	assert_string_equal(buffer_string(&shown), expected);
}

TEST(names_are_shown_as_their_languages_show_them)
{
	static const char *const pairs[][2] = {
		{ "_ZN2ns3Box4pushEi", "ns::Box::push" },
		{ "_ZN2ns3Box4pushEi.cold", "ns::Box::push [clone .cold]" },
		{ "_ZN2ns3Box4pushEi.llvm.1234", "ns::Box::push" },
		{ "_ZN2ns3Box4pushEi@@LIB_1.2", "ns::Box::push" },
		{ "_Znwm@plt", "operator new@plt" },
		{ "work.constprop.0", "work.constprop.0" },
		{ "_ZN4demo4spin17h0123456789abcdefE", "demo::spin" },
		{ "_ZN4demo12Pot$LT$T$GT$4boil17h0123456789abcdefE.llvm.77", "demo::Pot<T>::boil" },
		{ "_RNvCs1234_4demo4spin", "demo::spin" },
		{ "_RNvCs1234_4demo4spin.llvm.77", "demo::spin" },
		{ "camlStdlib__List__map_12", "Stdlib.List.map_12" },
		{ "camlOps__$2b$2b_7", "Ops.++_7" },
		{ "caml_alloc", "caml_alloc" },
		{ "main.(*Server).Run.func1", "main.(*Server).Run.func1" },
		{ "_Z", "_Z" },
		{ "_DYNAMIC", "_DYNAMIC" },
		{ "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		assert_shown(pairs[i][0], DEMANGLE_NAME, pairs[i][1]);
	assert_shown("_ZNK2ns3Box2atEi", DEMANGLE_SIGNATURE, "ns::Box::at(int) const");
}

static const char *name_at(const struct symbol_table *table, uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(table, address);

	return symbol ? symbol->name : "-";
}

TEST(the_innermost_symbol_names_an_address)
{
	static const struct symbol symbols[] = {
		{ 0x100000000, "far", 8 },
		{ 0x120, "inner", 0x10 },
		{ 0x100, "__outer", 0x100 },
		{ 0x100, "outer", 0x100, .standing = STANDING_WEAK },
		{ 0x140, "loop", 0x1000, .standing = STANDING_LABEL },
		{ 0x300, "label", 0x1000, .standing = STANDING_LABEL },
		{ 0x400, "_Z4nextv", 8 },
	};
	CLEANUP(symbol_table_free) struct symbol_table table = { 0 };
	CLEANUP(vec_free) symbol_vec found = { 0 };

	assert_ok(vec_append(&table.symbols, symbols, ARRAY_SIZE(symbols)));
	assert_ok(symbol_table_seal(&table));
	assert_string_equal(name_at(&table, 0xff), "-");
	assert_string_equal(name_at(&table, 0x12f), "inner");
	assert_string_equal(name_at(&table, 0x130), "outer");
	assert_string_equal(name_at(&table, 0x150), "outer");
	assert_string_equal(name_at(&table, 0x200), "-");
	assert_string_equal(name_at(&table, 0x3ff), "label");
	assert_string_equal(name_at(&table, 0x408), "-");
	assert_string_equal(name_at(&table, 0x100000007), "far");

	assert_ok(symbol_table_list(&table, "__outer", &found));
	assert_ok(symbol_table_list(&table, "next", &found));
	assert_ok(symbol_table_list(&table, "next()", &found));
	assert_int_equal(found.count, 3);
	assert_string_equal(found.items[0]->name, "outer");
	assert_int_equal(found.items[2]->start, 0x400);
	assert_ok(symbol_table_list(&table, NULL, &found));
	assert_int_equal(found.count, 3 + 5);
}

static void assert_jit(const struct jit_table *table, uint64_t address, uint64_t time_ns,
		       const char *name, bool doubtful)
{
	bool ambiguous;
	const struct jit_code *code = jit_table_find(table, address, time_ns, &ambiguous);

	assert_string_equal(code ? code->symbol.name : "-", name);
	assert_int_equal(ambiguous, doubtful);
}

TEST(a_perf_map_is_read_however_it_was_saved)
{
	char text[] = "\xef\xbb\xbf"
		      "1000 10 first name\r\n"
		      "stray\n\n"
		      "  0x2A00\t0x10   second  \n"
		      "3000 10 old\n"
		      "3000 10 new";
	CLEANUP(jit_table_free) struct jit_table table = { 0 };

	assert_ok(jit_table_add_map(&table, text, strlen(text)));
	assert_ok(jit_table_seal(&table));
	assert_jit(&table, 0x100f, 5, "first name", false);
	assert_jit(&table, 0x1010, 5, "-", false);
	assert_jit(&table, 0x2a00, 5, "second", false);
	assert_jit(&table, 0x3000, 5, "new", true);
	assert_false(jit_table_changes_at(&table, 0x3000));
}

TEST(times_choose_among_codes_at_one_address)
{
	char text[] =
		JIT_MAP_TIME_MARK " 10\n1000 100 wide\n" JIT_MAP_TIME_MARK
				  " 20\n1040 10 narrow\n" JIT_MAP_TIME_MARK " 30\n1000 100 again\n";
	CLEANUP(jit_table_free) struct jit_table table = { 0 };

	assert_ok(jit_table_add_map(&table, text, strlen(text)));
	assert_ok(jit_table_seal(&table));
	assert_jit(&table, 0x1040, 0x01, "wide", false);
	assert_jit(&table, 0x1040, 0x1f, "wide", false);
	assert_jit(&table, 0x1040, 0x20, "narrow", false);
	assert_jit(&table, 0x1050, 0x20, "wide", false);
	assert_jit(&table, 0x1040, 0x30, "again", false);
	assert_true(jit_table_changes_at(&table, 0x1040));
}

RUN_TESTS(cmocka_unit_test(names_are_shown_as_their_languages_show_them),
	  cmocka_unit_test(the_innermost_symbol_names_an_address),
	  cmocka_unit_test(a_perf_map_is_read_however_it_was_saved),
	  cmocka_unit_test(times_choose_among_codes_at_one_address))
