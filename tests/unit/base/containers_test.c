#include "support/unit.h"

#include "base/buffer.h"
#include "base/intern.h"

/* Few distinct hashes, so that removal has long runs to repair. */
static uint64_t crowded_hash(uint64_t key)
{
	return key % 7 * 5;
}

DEFINE_MAP(crowded_map, uint64_t, uint64_t, crowded_hash, equal_u64)

TEST(a_map_agrees_with_an_array)
{
	CLEANUP(crowded_map_free) struct crowded_map map = { 0 };
	uint64_t model[100] = { 0 }, seed = 1;

	for (uint64_t step = 1; step < 20000; step++) {
		uint64_t key = unit_random(&seed) % ARRAY_SIZE(model);
		const uint64_t *found = crowded_map_find(&map, key);

		assert_int_equal(found ? *found : 0, model[key]);
		if (unit_random(&seed) % 2) {
			assert_ok(crowded_map_set(&map, key, step));
			model[key] = step;
		} else {
			assert_int_equal(crowded_map_remove(&map, key), TAKE(model[key]) != 0);
		}
	}
}

TEST(splicing_moves_the_tail)
{
	CLEANUP(vec_free) int_vec numbers = { 0 };
	const int first[] = { 1, 2, 3, 4 }, middle[] = { 7, 8, 9 }, all[] = { 1, 7, 8, 9, 4, 0 };

	assert_ok(vec_append(&numbers, first, 4));
	assert_ok(vec_splice(&numbers, 1, 2, middle, 3));
	assert_ok(vec_resize(&numbers, 6));
	assert_memory_equal(numbers.items, all, sizeof(all));
	assert_fails(vec_reserve(&numbers, SIZE_MAX), SONDE_ERROR_NO_MEMORY, "memory");
}

TEST(equal_strings_share_an_id)
{
	CLEANUP(intern_table_free) struct intern_table table = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };
	uint32_t id;

	for (uint32_t i = 0; i < 3000; i++) {
		buffer_clear(&name);
		buffer_printf(&name, "name %u", i % 1000);
		assert_ok(intern_bytes(&table, name.bytes.items, name.bytes.count, &id));
		assert_int_equal(id, i % 1000);
		assert_string_equal(table.strings.items[id], buffer_string(&name));
	}
}

RUN_TESTS(cmocka_unit_test(a_map_agrees_with_an_array), cmocka_unit_test(splicing_moves_the_tail),
	  cmocka_unit_test(equal_strings_share_an_id))
