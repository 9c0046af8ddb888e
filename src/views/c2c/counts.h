/* What a set of memory samples adds up to. */
#pragma once

#include "perfdata/data_source.h"

enum c2c_count {
	C2C_SAMPLES,
	C2C_LOADS,
	C2C_STORES,
	C2C_LOCKED,

	/* Each load is in one of these. */
	C2C_FILL_BUFFER,
	C2C_L1,
	C2C_L2,
	C2C_LAST_LEVEL,
	C2C_LOCAL_HITM,
	C2C_REMOTE_CACHE,
	C2C_REMOTE_HITM,
	C2C_LOCAL_RAM,
	C2C_REMOTE_RAM,
	C2C_OTHER_LOADS,

	/* A load may be in one of these as well. */
	C2C_LOCAL_PEER,
	C2C_REMOTE_PEER,

	/* Each store is in one of these. */
	C2C_STORE_L1_HIT,
	C2C_STORE_L1_MISS,
	C2C_OTHER_STORES,
	C2C_COUNTS
};

/* How a load came by its line. */
enum c2c_transfer {
	TRANSFER_LOCAL_HITM,
	TRANSFER_REMOTE_HITM,
	TRANSFER_LOCAL_PEER,
	TRANSFER_REMOTE_PEER,
	/* Not from another core. */
	TRANSFER_NONE,
	TRANSFER_KINDS
};

/* Of the loads that have one. */
struct c2c_latency {
	uint64_t loads;
	uint64_t cycles;
};

struct c2c_counts {
	uint64_t of[C2C_COUNTS];
	struct c2c_latency latencies[TRANSFER_KINDS];
};

/* TRANSFER_NONE for a store. A HITM that is also a peer snoop is a HITM. */
enum c2c_transfer c2c_transfer_of(struct data_source source);

void c2c_counts_add(struct c2c_counts *counts, struct data_source source, uint32_t latency_cycles);

static inline uint64_t c2c_mean_cycles(struct c2c_latency latency)
{
	return (latency.cycles + latency.loads / 2) / latency.loads;
}
