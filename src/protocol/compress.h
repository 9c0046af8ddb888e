/* zstd for one payload. To stay small, an agent has at most the compressing half of the library. */
#pragma once

#include "base/buffer.h"

/* Fills the empty @compressed. False if nothing is gained, or if this build has no libzstd. */
bool payload_compress(const struct buffer *plain, struct buffer *compressed);

/* Fills the empty @plain. */
MUST_CHECK struct sonde_error *payload_decompress(const void *compressed, size_t size_bytes,
						  size_t limit_bytes, struct buffer *plain);
