#include "protocol/compress.h"

#ifdef SONDE_WITHOUT_ZSTD

bool payload_compress(const struct buffer *plain UNUSED, struct buffer *compressed UNUSED)
{
	return false;
}

#else

#include <zstd.h>

enum {
	/* The device's CPU is what is being measured. */
	FASTEST_LEVEL = 1
};

bool payload_compress(const struct buffer *plain, struct buffer *compressed)
{
	if (error_discard(vec_reserve(&compressed->bytes, plain->bytes.count)))
		return false;
	size_t size_bytes = ZSTD_compress(compressed->bytes.items, plain->bytes.count,
					  plain->bytes.items, plain->bytes.count, FASTEST_LEVEL);

	if (ZSTD_isError(size_bytes))
		return false;
	compressed->bytes.count = size_bytes;
	return true;
}

#endif

#ifdef SONDE_AGENT

struct sonde_error *payload_decompress(const void *compressed UNUSED, size_t size_bytes UNUSED,
				       size_t limit_bytes UNUSED, struct buffer *plain UNUSED)
{
	return error_new(SONDE_ERROR_FORMAT, "an agent takes no compressed messages");
}

#else

struct sonde_error *payload_decompress(const void *compressed, size_t size_bytes,
				       size_t limit_bytes, struct buffer *plain)
{
	/* The answers for "unknown" and "damaged" are past any limit. */
	unsigned long long plain_bytes = ZSTD_getFrameContentSize(compressed, size_bytes);

	if (plain_bytes > limit_bytes)
		return error_new(SONDE_ERROR_LIMIT, "a compressed message is damaged or too large");
	TRY(vec_resize(&plain->bytes, plain_bytes + 1));
	plain->bytes.count = plain_bytes;
	if (ZSTD_decompress(plain->bytes.items, plain_bytes, compressed, size_bytes) != plain_bytes)
		return error_new(SONDE_ERROR_FORMAT, "a compressed message is damaged");
	return NULL;
}

#endif
