/* The cache may forget a chain, but never yields the node of another. */
#include "views/profile/chain_cache.h"

#include "support/unit.h"

enum {
	/* Several times what the ring holds. */
	CHAINS = 40000,
	MAX_WORDS = 128,
	LOOKUPS = 200000,
};

static const struct chain_scope scope = { .event = 1 };

/* Chains of one length differ only in their last word. */
static struct chain_key make_chain(uint32_t number, uint64_t words[MAX_WORDS])
{
	size_t count = 1 + number % MAX_WORDS;

	memset(words, 0x55, count * sizeof(*words));
	words[count - 1] = number;
	return chain_key_of((struct slice){ (const char *)words, count * sizeof(*words) }, 1);
}

static size_t count_hits(uint32_t hash_mask)
{
	CLEANUP(chain_cache_free) struct chain_cache cache = { 0 };
	uint64_t seed = 1, words[MAX_WORDS];
	size_t hits = 0;

	for (size_t i = 0; i < LOOKUPS; i++) {
		uint32_t number = unit_random(&seed) % (i % 2 ? CHAINS : 100), node;
		struct chain_key key = make_chain(number, words);

		key.hash &= hash_mask;
		if (chain_cache_find(&cache, &key, &scope, &node)) {
			assert_int_equal(node, number);
			hits++;
		} else {
			assert_ok(chain_cache_add(&cache, &key, &scope, number));
		}
	}
	return hits;
}

TEST(common_chains_are_found_while_the_ring_turns)
{
	assert_in_range(count_hits(UINT32_MAX), LOOKUPS / 2, LOOKUPS * 3 / 4);
}

TEST(equal_hashes_do_not_make_chains_equal)
{
	assert_in_range(count_hits(3), 1, LOOKUPS / 10);
}

TEST(a_chain_is_found_only_in_its_scope)
{
	CLEANUP(chain_cache_free) struct chain_cache cache = { 0 };
	const struct space *space = (const void *)&cache;
	const struct chain_scope others[] = { { .event = 2 },
					      { .event = 1, .cpu_mode = 1 },
					      { .event = 1, .user_space = space },
					      { .event = 1, .kernel_space = space } };
	uint64_t words[MAX_WORDS];
	struct chain_key key = make_chain(7, words);
	uint32_t node;

	assert_ok(chain_cache_add(&cache, &key, &scope, 7));
	assert_true(chain_cache_find(&cache, &key, &scope, &node));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_false(chain_cache_find(&cache, &key, &others[i], &node));
}

RUN_TESTS(cmocka_unit_test(common_chains_are_found_while_the_ring_turns),
	  cmocka_unit_test(equal_hashes_do_not_make_chains_equal),
	  cmocka_unit_test(a_chain_is_found_only_in_its_scope))
