/*
 * From hits to calls. A call is known by the stack pointer at its entry, which serves for
 * recursion, for fibers and for coroutines that change threads. Go moves its stacks, so there it is
 * known by its goroutine and its return address.
 */
#pragma once

#include "base/map.h"
#include "capture/probes.h"

struct call_key {
	int32_t pid;
	bool is_go;
	uint64_t frame;
};

struct open_call {
	struct timed_call call;
	uint64_t return_address;
	/* How many hits its thread had had by then. */
	uint32_t hit_count;
	/* A preempted goroutine hits a probe again, with the same stack pointer. */
	uint64_t entry_sp;
	/* Likewise, at the end of the last call within this one. */
	uint64_t left_sp;
};

typedef VEC(struct open_call) open_call_vec;

static inline uint64_t hash_call_key(struct call_key key)
{
	return hash_combine(hash_u64(key.frame), key.pid);
}

static inline bool equal_call_key(struct call_key a, struct call_key b)
{
	return a.pid == b.pid && a.is_go == b.is_go && a.frame == b.frame;
}

DEFINE_MAP(open_call_map, struct call_key, open_call_vec, hash_call_key, equal_call_key)

/* Set the first three and leave the rest zeroed. */
struct call_pairer {
	const struct arch *arch;
	uint64_t probe_cost_ns;
	struct buffer *records;

	struct open_call_map open;
	/* By thread. */
	struct index_map hit_counts;
};

void call_pairer_free(struct call_pairer *pairer);

/*
 * Takes hits in the order of their times. Yields 0, or an address that the function of @hit should
 * be watched at too, as it may return there unseen.
 */
MUST_CHECK struct sonde_error *call_pairer_add(struct call_pairer *pairer,
					       const struct probe_hit *hit, uint64_t *unwatched);

/* Writes the open calls of @pid, or with NO_PID all of them, as unfinished. */
MUST_CHECK struct sonde_error *call_pairer_give_up(struct call_pairer *pairer, int32_t pid);
