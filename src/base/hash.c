#include "base/hash.h"

/* Cheaper than hash_combine(), which mixes each lane at the end. */
static inline uint64_t absorb(uint64_t lane, uint64_t word)
{
	uint64_t mixed = (lane ^ word) * UINT64_C(0x9e3779b97f4a7c15);

	return mixed << 31 | mixed >> 33;
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
	/* Independent lanes keep the multiplier busy on long keys such as call chains. */
	uint64_t lanes[4] = { size, 1, 2, 3 };
	const char *next = bytes;
	uint64_t word;

	for (; size >= sizeof(lanes); size -= sizeof(lanes)) {
#pragma GCC unroll 4
		for (size_t i = 0; i < ARRAY_SIZE(lanes); i++, next += sizeof(word)) {
			memcpy(&word, next, sizeof(word));
			lanes[i] = absorb(lanes[i], word);
		}
	}

	uint64_t hash = 0;
#pragma GCC unroll 4
	for (size_t i = 0; i < ARRAY_SIZE(lanes); i++)
		hash = hash_combine(hash, lanes[i]);
	for (; size >= sizeof(word); size -= sizeof(word), next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		hash = absorb(hash, word);
	}
	for (word = 0; size; size--)
		word = word << 8 | (unsigned char)*next++;
	return hash_u64(hash ^ word);
}
