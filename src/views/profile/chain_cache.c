#include "views/profile/chain_cache.h"

#include "base/huge_pages.h"

enum {
	/* The ring holds about half as many chains of 30 frames. */
	SLOT_COUNT = 1 << 15,
	RING_WORDS = 2 * HUGE_PAGE_BYTES / sizeof(uint64_t),
};

struct chain_slot {
	uint32_t hash;
	/* 0 in a slot that was never used. */
	uint32_t size_bytes;
	/* How many words had been written before its chain. */
	uint64_t position;
};

struct cached_chain {
	struct chain_scope scope;
	uint32_t node;
	uint64_t callers[];
};

/* The chain that @key may be, or null. Only the slot is read. */
static const struct cached_chain *find_candidate(const struct chain_cache *cache,
						 const struct chain_key *key)
{
	if (!cache->slots)
		return NULL;

	const struct chain_slot *slot = &cache->slots[key->hash % SLOT_COUNT];

	if (slot->hash != key->hash || slot->size_bytes != key->callers.length ||
	    cache->written_words - slot->position > RING_WORDS)
		return NULL;
	return (const void *)&cache->ring[slot->position % RING_WORDS];
}

void chain_cache_prefetch_slot(const struct chain_cache *cache, const struct chain_key *key)
{
	if (cache->slots)
		__builtin_prefetch(&cache->slots[key->hash % SLOT_COUNT]);
}

void chain_cache_prefetch_chain(const struct chain_cache *cache, const struct chain_key *key)
{
	const char *chain = (const void *)find_candidate(cache, key);
	size_t size_bytes = sizeof(struct cached_chain) + key->callers.length;

	if (!chain)
		return;
	for (size_t i = 0; i < size_bytes; i += CACHE_LINE_BYTES)
		__builtin_prefetch(chain + i);
	__builtin_prefetch(chain + size_bytes - 1);
}

static bool equal_scope(const struct chain_scope *a, const struct chain_scope *b)
{
	return a->user_space == b->user_space && a->kernel_space == b->kernel_space &&
	       a->event == b->event && a->cpu_mode == b->cpu_mode;
}

bool chain_cache_find(const struct chain_cache *cache, const struct chain_key *key,
		      const struct chain_scope *scope, uint32_t *node)
{
	const struct cached_chain *chain = find_candidate(cache, key);

	if (!chain || !equal_scope(&chain->scope, scope) ||
	    memcmp(chain->callers, key->callers.bytes, key->callers.length) != 0)
		return false;
	*node = chain->node;
	return true;
}

struct sonde_error *chain_cache_add(struct chain_cache *cache, const struct chain_key *key,
				    const struct chain_scope *scope, uint32_t node)
{
	size_t words =
		ALIGN_UP(sizeof(struct cached_chain) + key->callers.length, sizeof(uint64_t)) /
		sizeof(uint64_t);

	cache->ring = cache->ring ?: malloc_huge(RING_WORDS * sizeof(*cache->ring));
	cache->slots = cache->slots ?: calloc(SLOT_COUNT, sizeof(*cache->slots));
	if (!cache->ring || !cache->slots)
		return error_no_memory();
	/* A chain is kept in one piece. It comes from one record, which is far below the ring's
	 * size. */
	if (cache->written_words % RING_WORDS + words > RING_WORDS)
		cache->written_words = ALIGN_UP(cache->written_words, RING_WORDS);

	struct cached_chain *chain = (void *)&cache->ring[cache->written_words % RING_WORDS];

	*chain = (struct cached_chain){ *scope, node };
	memcpy(chain->callers, key->callers.bytes, key->callers.length);
	cache->slots[key->hash % SLOT_COUNT] =
		(struct chain_slot){ key->hash, key->callers.length, cache->written_words };
	cache->written_words += words;
	return NULL;
}

void chain_cache_free(struct chain_cache *cache)
{
	free(cache->slots);
	free(cache->ring);
	*cache = (struct chain_cache){ 0 };
}
