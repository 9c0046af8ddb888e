#include "format/gzip.h"

#include <libdeflate.h>

enum {
	FASTEST_LEVEL = 1
};

DEFINE_CLEANUP(struct libdeflate_compressor, libdeflate_free_compressor)

struct sonde_error *gzip_compress(const struct buffer *plain, struct buffer *packed)
{
	CLEANUP(libdeflate_free_compressorp)
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(FASTEST_LEVEL);

	if (!compressor)
		return error_no_memory();
	TRY(buffer_check(plain));

	size_t room_bytes = libdeflate_gzip_compress_bound(compressor, plain->bytes.count);
	TRY(vec_reserve(&packed->bytes, room_bytes));
	packed->bytes.count +=
		libdeflate_gzip_compress(compressor, buffer_string(plain), plain->bytes.count,
					 packed->bytes.items + packed->bytes.count, room_bytes);
	return NULL;
}
