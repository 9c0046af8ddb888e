/*
 * The names of one recording's JIT code, as its source hands them over. Those that cover a sampled
 * address go into the recording, and all of them into the store.
 */
#pragma once

#include "base/map.h"
#include "binary/binary.h"
#include "runtime/jit_sink.h"

struct jit_names;

/*
 * @store may be null. A reader prefers a stored map to the recording's names, so @stores_maps is
 * only for a recording that is one file, whose maps are whole when it is.
 */
MUST_CHECK struct sonde_error *jit_names_new(struct store *store, uint64_t recording_id,
					     bool stores_maps, struct jit_names **names);
void jit_names_free(struct jit_names *names);
DEFINE_CLEANUP(struct jit_names, jit_names_free)

/* Another thread may use it than the one that calls the rest. */
struct jit_sink *jit_names_sink(struct jit_names *names);

/* Says that a sample has @address, in the JIT code @binary. Its name may come later. */
MUST_CHECK struct sonde_error *jit_names_want(struct jit_names *names, struct binary *binary,
					      uint64_t address);

/* Appends facts for the wanted names that are new. Unless @is_last, it may put that off. */
MUST_CHECK struct sonde_error *jit_names_build(struct jit_names *names, bool is_last,
					       struct buffer *records);

/* Makes all wanted names new again, for another file. */
void jit_names_rewind(struct jit_names *names);

/* The same for a file that has no samples yet, and so wants none. */
void jit_names_start_over(struct jit_names *names);

/* What a recorder has learnt of its processes, at a time on the records' clock. */
struct process_news {
	uint64_t now_ns;
	/* The PIDs that are in use, and those of JIT code that has gone since the last news. */
	struct index_map live;
	u32_vec gone;
};

static inline void process_news_free(struct process_news *news)
{
	index_map_free(&news->live);
	vec_free(&news->gone);
}

/*
 * Drops the names of processes that had gone well before @needed_from_ns, after storing their maps.
 */
MUST_CHECK struct sonde_error *
jit_names_prune(struct jit_names *names, const struct process_news *news, uint64_t needed_from_ns);

MUST_CHECK struct sonde_error *jit_names_store_maps(struct jit_names *names);
