#include "base/text.h"
#include "format/fit.h"
#include "support/unit.h"

static void assert_fits(const char *name, size_t columns, const char *expected)
{
	CLEANUP(buffer_free) struct buffer scratch = { 0 };

	assert_string_equal(fit_name(name, columns, &scratch), expected);
}

TEST(the_last_part_is_kept_longest)
{
	const char *name = "std::vector<std::pair<long, long> >::push_back";

	assert_fits(name, 46, name);
	assert_fits(name, 45, "std::vector<std::pair<...> >::push_back");
	assert_fits(name, 38, "std::vector<...>::push_back");
	assert_fits(name, 26, "...::push_back");
	assert_fits(name, 10, "push_back");
	assert_fits(name, 8, "push_...");
}

TEST(operators_are_not_brackets)
{
	assert_fits("log::stream<wchar_t, 64>::operator<<", 30, "log::stream<...>::operator<<");
	assert_fits("set<decltype(p->key)>::operator()", 22, "set<...>::operator()");
}

TEST(other_languages_keep_what_matters)
{
	assert_fits("<alloc::vec::Vec<core::cell::Cell<u8>> as Drop>::drop", 40,
		    "<alloc::vec::Vec<...> as Drop>::drop");
	assert_fits("JS:*render /home/user/project/src/view.js:12:3", 29,
		    "JS:*render /h.../view.js:12:3");
}

TEST(any_bytes_fit_any_width)
{
	static const char *const pieces[] = { "<",  ">",    "(",    ")",      "::",       "name",
					      "\n", "\xe6", "\x80", "\u6f22", "operator<" };
	CLEANUP(buffer_free) struct buffer name = { 0 };
	CLEANUP(buffer_free) struct buffer scratch = { 0 };
	uint64_t seed = 1;

	for (int i = 0; i < 5000; i++) {
		size_t columns = unit_random(&seed) % 40;

		buffer_clear(&name);
		for (size_t count = unit_random(&seed) % 30; count--;)
			buffer_append_string(&name,
					     pieces[unit_random(&seed) % ARRAY_SIZE(pieces)]);
		assert_true(text_width(fit_name(buffer_string(&name), columns, &scratch)) <=
			    columns);
	}
}

TEST(lines_break_at_spaces)
{
	const char *text = "one two three\nfour unbreakable";
	const size_t lengths[] = { 7, 5, 4, 7, 4 };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		assert_int_equal(fit_line(&text, 7), lengths[i]);
	assert_string_equal(text, "");
}

RUN_TESTS(cmocka_unit_test(the_last_part_is_kept_longest),
	  cmocka_unit_test(operators_are_not_brackets),
	  cmocka_unit_test(other_languages_keep_what_matters),
	  cmocka_unit_test(any_bytes_fit_any_width), cmocka_unit_test(lines_break_at_spaces))
