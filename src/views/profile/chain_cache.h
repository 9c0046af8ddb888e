/*
 * The call chains that a tally met lately, as they were recorded, with the nodes that they came to.
 * Most samples repeat one of these, and are spared walking it and looking up its frames.
 */
#pragma once

#include "base/intern.h"
#include "replay/space.h"

/* A sample's callers, from stack_recorded_callers(). */
struct chain_key {
	struct slice callers;
	uint32_t hash;
};

/* What else decides the meaning of those bytes. */
struct chain_scope {
	const struct space *user_space, *kernel_space;
	uint32_t event;
	uint32_t cpu_mode;
};

/* A zeroed one is empty and ready. */
struct chain_cache {
	struct chain_slot *slots;
	/* The chains lie in a ring, in which the newest overwrite the oldest. */
	uint64_t *ring;
	uint64_t written_words;
};

/* @pid only keeps processes whose code has the same addresses from evicting each other. */
static inline struct chain_key chain_key_of(struct slice callers, int32_t pid)
{
	return (struct chain_key){ callers, hash_combine(hash_slice(callers), pid) };
}

/* These ready a look-up that is to come. The second reads what the first has asked for. */
void chain_cache_prefetch_slot(const struct chain_cache *cache, const struct chain_key *key);
void chain_cache_prefetch_chain(const struct chain_cache *cache, const struct chain_key *key);

bool chain_cache_find(const struct chain_cache *cache, const struct chain_key *key,
		      const struct chain_scope *scope, uint32_t *node);
MUST_CHECK struct sonde_error *chain_cache_add(struct chain_cache *cache,
					       const struct chain_key *key,
					       const struct chain_scope *scope, uint32_t node);
void chain_cache_free(struct chain_cache *cache);
