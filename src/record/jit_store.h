/* The store as a sink for the names of one recording's JIT code. */
#pragma once

#include "binary/store.h"
#include "record/jit_sink.h"

struct jit_store {
	struct jit_sink sink;
	struct store *store;
	uint64_t recording_id;
};

/* Returns the sink in @names, or null if @store is. */
struct jit_sink *jit_store_init(struct jit_store *names, struct store *store,
				uint64_t recording_id);
