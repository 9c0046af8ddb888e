/*
 * The names of one recording's JIT code, as its source hands them over. Those that cover a sampled
 * address go into the recording, and all of them into the store.
 */
#pragma once

#include "binary/binary.h"
#include "runtime/jit_sink.h"

struct jit_names;

/* @store may be null. */
MUST_CHECK struct sonde_error *jit_names_new(struct store *store, uint64_t recording_id,
					     struct jit_names **names);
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

MUST_CHECK struct sonde_error *jit_names_store_maps(struct jit_names *names);
