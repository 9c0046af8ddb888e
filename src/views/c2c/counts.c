#include "views/c2c/counts.h"

enum c2c_transfer c2c_transfer_of(struct data_source source)
{
	if (source.operation != OPERATION_LOAD)
		return TRANSFER_NONE;
	if (source.is_hitm)
		return source.is_remote ? TRANSFER_REMOTE_HITM : TRANSFER_LOCAL_HITM;
	if (source.from_peer)
		return source.is_remote ? TRANSFER_REMOTE_PEER : TRANSFER_LOCAL_PEER;
	return TRANSFER_NONE;
}

static enum c2c_count classify_load(struct data_source source)
{
	if (source.is_hitm)
		return source.is_remote ? C2C_REMOTE_HITM : C2C_LOCAL_HITM;
	if (source.missed)
		return C2C_OTHER_LOADS;
	switch (source.level) {
	case LEVEL_FILL_BUFFER:
		return C2C_FILL_BUFFER;
	case LEVEL_L1:
		return C2C_L1;
	case LEVEL_L2:
		return source.is_remote ? C2C_REMOTE_CACHE : C2C_L2;
	case LEVEL_L3:
	case LEVEL_L4:
	case LEVEL_SOME_CACHE:
		return source.is_remote ? C2C_REMOTE_CACHE : C2C_LAST_LEVEL;
	case LEVEL_RAM:
		return source.is_remote ? C2C_REMOTE_RAM : C2C_LOCAL_RAM;
	default:
		return C2C_OTHER_LOADS;
	}
}

static enum c2c_count classify_store(struct data_source source)
{
	if (source.level == LEVEL_L1)
		return source.missed ? C2C_STORE_L1_MISS : C2C_STORE_L1_HIT;
	/* AMD names the level that had the line. */
	return source.level > LEVEL_L1 && source.level < LEVEL_IO ? C2C_STORE_L1_MISS
								  : C2C_OTHER_STORES;
}

void c2c_counts_add(struct c2c_counts *counts, struct data_source source, uint32_t latency_cycles)
{
	struct c2c_latency *latency = &counts->latencies[c2c_transfer_of(source)];

	counts->of[C2C_SAMPLES]++;
	counts->of[C2C_LOCKED] += source.is_locked;
	if (source.operation == OPERATION_STORE) {
		counts->of[C2C_STORES]++;
		counts->of[classify_store(source)]++;
		return;
	}
	counts->of[C2C_LOADS]++;
	counts->of[classify_load(source)]++;
	counts->of[source.is_remote ? C2C_REMOTE_PEER : C2C_LOCAL_PEER] += source.from_peer;
	latency->loads += latency_cycles > 0;
	latency->cycles += latency_cycles;
}
