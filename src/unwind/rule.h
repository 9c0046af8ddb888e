/*
 * All that is known about leaving the frame at one address, worked out on first use from the
 * tables, the code and the symbols, and then cached.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "unwind/row.h"
#include "unwind/unwind.h"

enum rule_kind {
	/* The locations say where the caller is. */
	RULE_LOCATIONS,
	/* Nothing describes the code, so it is taken to keep a frame pointer. */
	RULE_FRAME_POINTER,
	/* A PLT stub that no table covers. */
	RULE_STUB,
	RULE_ROOT,
	RULE_UNKNOWN
};

struct saved_register {
	struct location location;
	uint8_t number;
};

struct rule {
	uint8_t kind;
	bool is_signal_frame : 1;
	/* The locations may be wrong here, so the address that they give must follow a call. */
	bool needs_proof : 1;
	/* False only if the code is at hand and shows that nothing can return here. */
	bool is_return_site : 1;
	bool follows_direct_call : 1;
	bool is_go : 1;
	/* The frame saves the frame pointer next to the return address, and points at the pair. */
	bool has_record : 1;
	bool moves_sp : 1;
	/* No call returns here: whoever set up the stack put this address at its root. */
	bool is_planted : 1;
	/* No table covers the address. */
	bool lacks_table : 1;
	uint8_t saved_count;

	struct location cfa, return_address, fp;

	/* From this address to the callee of the direct call before it. */
	int32_t call_displacement;
	/*
	 * Without a table: how far the function's symbol reaches back and on. Both 0 if it has
	 * none.
	 */
	uint32_t bytes_before, bytes_after;
	/* Every register that the frame changes. */
	struct saved_register saved[];
};

/* An address in a file, and what kind of address it is. */
struct rule_key {
	struct binary *binary;
	uint64_t offset : 61;
	/* The tables have failed here, so only the code is asked. */
	uint64_t ignores_tables : 1;
	uint64_t is_exact : 1;
	/* The instruction set, as a return address tells it. */
	uint64_t mode : 1;
};

static inline uint64_t rule_key_hash(struct rule_key key)
{
	return hash_combine((uintptr_t)key.binary << 16, key.offset);
}

static inline bool rule_key_equal(struct rule_key a, struct rule_key b)
{
	return a.offset == b.offset && a.binary == b.binary && a.is_exact == b.is_exact &&
	       a.mode == b.mode && a.ignores_tables == b.ignores_tables;
}

DEFINE_MAP(rule_map, struct rule_key, const struct rule *, rule_key_hash, rule_key_equal)

/* A zeroed one is empty and ready. */
struct rule_cache {
	struct notes *notes;
	struct rule_map rules;
	struct arena arena;
	/* By binary_index(). */
	VEC(struct frame_tables *) tables;
};

void rule_cache_free(struct rule_cache *cache);

MUST_CHECK struct sonde_error *rule_cache_add(struct rule_cache *cache, const struct arch *arch,
					      const struct unwind_mapping *mapping,
					      struct rule_key key, const struct rule **rule);

/* Stands for the instruction at @pc if @is_exact, or else for the call that returns to @pc. */
static inline struct rule_key rule_key_at(const struct arch *arch,
					  const struct unwind_mapping *mapping, uint64_t pc,
					  bool is_exact)
{
	uint8_t mode = pc & arch->unwind->mode_mask;

	return (struct rule_key){ mapping->binary,
				  pc - mode - mapping->start + mapping->file_offset,
				  .is_exact = is_exact, .mode = mode };
}

MUST_CHECK static inline struct sonde_error *
rule_cache_get(struct rule_cache *cache, const struct arch *arch,
	       const struct unwind_mapping *mapping, struct rule_key key, const struct rule **rule)
{
	const struct rule **cached = rule_map_find(&cache->rules, key);

	if (unlikely(!cached))
		return rule_cache_add(cache, arch, mapping, key, rule);
	*rule = *cached;
	return NULL;
}
