#include <fcntl.h>

#include "base/file.h"
#include "base/mapping_guard.h"
#include "base/parallel.h"
#include "binary/binary.h"
#include "support/unit.h"

enum {
	JOBS = 4
};

struct lookups {
	struct binary_set *set;
	const struct symbol *found[JOBS];
};

static struct sonde_error *find_main(void *context, size_t index, unsigned int worker UNUSED)
{
	struct lookups *lookups = context;
	CLEANUP(vec_free) symbol_vec functions = { 0 };
	struct binary *binary;

	TRY(binary_set_get(lookups->set, &(struct binary_key){ "/proc/self/exe" }, &binary));
	TRY(binary_list_functions(binary, "main", &functions));
	if (functions.count)
		lookups->found[index] =
			binary_find_symbol(binary, functions.items[0]->start + 1, 0);
	return NULL;
}

TEST(threads_share_one_table)
{
	CLEANUP(binary_set_freep) struct binary_set *set = NULL;

	assert_ok(binary_set_new(&(struct binary_options){ 0 }, &set));

	struct lookups lookups = { set };

	assert_ok(parallel_for(JOBS, JOBS, find_main, &lookups));
	assert_string_equal(lookups.found[0]->name, "main");
	for (size_t i = 1; i < JOBS; i++)
		assert_ptr_equal(lookups.found[i], lookups.found[0]);
}

TEST(a_binary_that_is_truncated_in_use_costs_a_warning)
{
	CLEANUP(notes_free) struct notes notes = NOTES_INIT;
	CLEANUP(binary_set_freep) struct binary_set *set = NULL;
	CLEANUP(buffer_free) struct buffer content = { 0 };
	CLEANUP(vec_free) symbol_vec functions = { 0 };
	CLEANUP(closep) int fd = creat("copy", 0600);
	struct binary *binary;

	mapping_guards_enable();
	assert_ok(file_read("/proc/self/exe", SIZE_MAX / 2, &content));
	assert_ok(fd_write_fully(fd, content.bytes.items, content.bytes.count, "copy"));
	assert_ok(binary_set_new(&(struct binary_options){ .notes = &notes }, &set));
	assert_ok(binary_set_get(set, &(struct binary_key){ "copy" }, &binary));
	assert_ok(binary_list_functions(binary, "main", &functions));
	assert_int_equal(ftruncate(fd, 0), 0);
	assert_null(binary_find_symbol(binary, functions.items[0]->start, 0));
	assert_int_equal(notes.warnings.strings.count, 1);
	assert_non_null(strstr(notes.warnings.strings.items[0], "truncated"));
}

RUN_TESTS(cmocka_unit_test(a_binary_that_is_truncated_in_use_costs_a_warning),
	  cmocka_unit_test(threads_share_one_table))
