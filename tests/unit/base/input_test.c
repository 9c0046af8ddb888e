#include "support/unit.h"

#include "base/cursor.h"
#include "base/parse.h"
#include "base/text.h"

TEST(a_cursor_stays_failed_and_names_the_offset)
{
	struct cursor cursor = cursor_over("\xe5\x8e\x26\x7f\x01\x02", 6);

	assert_int_equal(cursor_uleb128(&cursor), 624485);
	assert_int_equal(cursor_sleb128(&cursor), -1);
	assert_int_equal(cursor_u32(&cursor), 0);
	assert_int_equal(cursor_u8(&cursor), 0);
	assert_fails(cursor_check(&cursor, "it"), SONDE_ERROR_FORMAT, "at offset 4");
}

TEST(durations_are_exact)
{
	uint64_t ns = 0;

	assert_true(parse_duration("12345678.123456789", NS_PER_SECOND, &ns));
	assert_int_equal(ns, UINT64_C(12345678123456789));
	assert_true(parse_duration(" .5 MS ", NS_PER_SECOND, &ns));
	assert_int_equal(ns, 500000);
	assert_false(parse_duration("1,5", NS_PER_SECOND, &ns));
	assert_false(parse_duration("99999999999h", NS_PER_SECOND, &ns));
}

TEST(numbers_are_whole_and_in_range)
{
	uint64_t number = 0;
	int64_t integer = 0;

	assert_true(parse_u64("010", &number) && number == 10);
	assert_true(parse_size("2 MiB", &number) && number == 2 << 20);
	assert_true(parse_i64("-9223372036854775808", &integer) && integer == INT64_MIN);
	assert_false(parse_u64("-1", &number));
	assert_false(parse_u64("18446744073709551616", &number));
	assert_false(parse_i64("9223372036854775808", &integer));
}

TEST(any_bytes_stay_text)
{
	const char *name = "a\033[0m\xc2\x9b\xe6\x97\xa5\xe6\x97";
	CLEANUP(freep) char *written = NULL;
	size_t size;
	FILE *stream = open_memstream(&written, &size);

	text_write(stream, name);
	fclose(stream);
	assert_string_equal(written, "a\\x1b[0m\\xc2\\x9b\xe6\x97\xa5\\xe6\\x97");
	assert_int_equal(text_width(name), 26);
	assert_int_equal(text_distance("Cycels", "cycles"), 2);
}

RUN_TESTS(cmocka_unit_test(a_cursor_stays_failed_and_names_the_offset),
	  cmocka_unit_test(durations_are_exact), cmocka_unit_test(numbers_are_whole_and_in_range),
	  cmocka_unit_test(any_bytes_stay_text))
