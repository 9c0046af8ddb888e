#include "support/unit.h"

#include "replay/space.h"

enum {
	ADDRESSES = 400,
	VERSIONS = 600
};

TEST(every_version_agrees_with_a_painted_array)
{
	static const struct mapping *painted[VERSIONS][ADDRESSES];
	static struct mapping mappings[VERSIONS];
	const struct space *spaces[VERSIONS] = { NULL };
	CLEANUP(arena_free) struct arena arena = { 0 };
	uint64_t seed = 7;

	for (size_t version = 1; version < VERSIONS; version++) {
		struct mapping *mapping = &mappings[version];
		uint64_t size = 1 + unit_random(&seed) % (version % 50 ? 6 : 150);

		mapping->start = unit_random(&seed) % ADDRESSES;
		mapping->end = MIN(mapping->start + size, ADDRESSES);
		spaces[version] = spaces[version - 1];
		assert_ok(space_add(&spaces[version], mapping, &arena));
		memcpy(painted[version], painted[version - 1], sizeof(painted[0]));
		for (uint64_t address = mapping->start; address < mapping->end; address++)
			painted[version][address] = mapping;
	}
	for (size_t version = 0; version < VERSIONS; version++)
		for (uint64_t address = 0; address < ADDRESSES; address++)
			assert_ptr_equal(space_find(spaces[version], address),
					 painted[version][address]);
}

RUN_TESTS(cmocka_unit_test(every_version_agrees_with_a_painted_array))
