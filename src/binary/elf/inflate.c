#include "binary/elf/inflate.h"

#include <elf.h>
#include <libdeflate.h>
#include <zstd.h>

enum {
	/* ELFCOMPRESS_ZSTD, which <elf.h> has only since glibc 2.37. */
	COMPRESSED_BY_ZSTD = 2,
	/* zstd spends at least 4 bytes on each 128 KiB, and zlib more. */
	MAX_COMPRESSION_RATIO = 32768,
};

bool elf_may_inflate_to(struct cursor packed, uint64_t size_bytes)
{
	return size_bytes / MAX_COMPRESSION_RATIO <= cursor_left(&packed);
}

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
