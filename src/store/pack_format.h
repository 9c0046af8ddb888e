/*
 * A pack is PACK_MAGIC, a version, and one zstd frame with a checksum. The frame holds members,
 * each a header and that many bytes. The first is the recording, and the rest are named by store
 * keys.
 */
#pragma once

#include "store/store.h"

#define PACK_MAGIC "SONDEPAK"
#define PACK_RECORDING "recording"
#define PACK_MAX_BYTES (UINT64_C(256) << 30)

enum {
	PACK_VERSION = 1,
	PACK_MAX_MEMBERS = 16384,
	PACK_STEP_BYTES = 1 << 20,
};

/* Numbers are little-endian. */
struct pack_header {
	char magic[sizeof(PACK_MAGIC) - 1];
	uint64_t version;
};

struct pack_member {
	/* Padded with zeros. */
	char name[STORE_KEY_TEXT_BYTES];
	uint64_t size_bytes;
	/* Since the epoch. */
	uint64_t modified_ns;
};

_Static_assert(sizeof(struct pack_member) == 112, "the layout of version 1 is fixed");
