#include "binary/elf/inflate.h"

#include <elf.h>
#include <libdeflate.h>
#include <zstd.h>

/* ELFCOMPRESS_ZSTD, which <elf.h> has only since glibc 2.37. */
enum {
	COMPRESSED_BY_ZSTD = 2
};

bool elf_inflate(uint32_t method, struct cursor packed, void *bytes, size_t size_bytes)
{
	if (method == COMPRESSED_BY_ZSTD)
		return ZSTD_decompress(bytes, size_bytes, packed.next, cursor_left(&packed)) ==
		       size_bytes;

	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool inflated = inflater && method == ELFCOMPRESS_ZLIB &&
			libdeflate_zlib_decompress(inflater, packed.next, cursor_left(&packed),
						   bytes, size_bytes, NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(inflater);
	return inflated;
}
