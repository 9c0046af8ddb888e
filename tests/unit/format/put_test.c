#include "support/unit.h"

#include <inttypes.h>

#include "format/put.h"

static void check_number(uint64_t value, int columns)
{
	CLEANUP(buffer_free) struct buffer ours = { 0 };
	CLEANUP(buffer_free) struct buffer theirs = { 0 };

	put_decimal(&ours, value, columns, ' ');
	buffer_printf(&theirs, "%*" PRIu64, columns, value);
	put_decimal(&ours, value, columns, '0');
	buffer_printf(&theirs, "%0*" PRIu64, columns, value);
	put_hex(&ours, value, columns);
	buffer_printf(&theirs, "%*" PRIx64, columns, value);
	put_signed(&ours, (int32_t)value, columns, '0');
	buffer_printf(&theirs, "%0*" PRId32, columns, (int32_t)value);
	put_fixed(&ours, value, columns, 6);
	buffer_printf(&theirs, "%*" PRIu64 ".%06" PRIu64, columns, value / 1000000,
		      value % 1000000);
	put_fixed(&ours, value, columns, 3);
	buffer_printf(&theirs, "%*" PRIu64 ".%03" PRIu64, columns, value / 1000, value % 1000);
	assert_string_equal(buffer_string(&ours), buffer_string(&theirs));
}

TEST(numbers_are_as_printf_has_them)
{
	for (uint64_t half = 0; half < 10000; half++)
		check_number(half * 10001, half % 40);
	for (uint64_t power = 1; power <= UINT64_MAX / 10; power *= 10) {
		for (int columns = 0; columns < 40; columns++) {
			check_number(power - 1, columns);
			check_number(power, columns);
		}
	}
	check_number(UINT64_MAX, 3);
}

static const char *double_backslash(char character)
{
	return character == '\\' ? "\\\\" : NULL;
}

TEST(names_stay_text)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	put_name(&text, "a\x1b[é\xff\x7f~ ");
	put_name_replacing(&text, "\\\n", double_backslash);
	assert_string_equal(buffer_string(&text), "a\\x1b[é\\xff\\x7f~ \\\\\\\\x0a");
}

RUN_TESTS(cmocka_unit_test(numbers_are_as_printf_has_them), cmocka_unit_test(names_stay_text))
