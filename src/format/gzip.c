#include "format/gzip.h"

#include <endian.h>
#include <libdeflate.h>
#include <zlib.h>

enum {
	FASTEST_LEVEL = 1,
	/* In z_stream.data_type, after inflate() with Z_BLOCK. */
	UNUSED_BITS = 7,
	IN_LAST_BLOCK = 64,
	AT_END_OF_BLOCK = 128,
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

/*
 * Some readers stop after a file's first member, so the pieces must join into one deflate stream.
 * libdeflate marks each piece's last block as the end, and only inflating shows where that block
 * is. This takes the mark away, and fills the last byte with an empty block (RFC 1951, 3.2.4).
 */
static struct sonde_error *leave_open(struct buffer *piece)
{
	uint8_t *bytes = (uint8_t *)piece->bytes.items, discarded[32 << 10];
	z_stream inflater = { .next_in = bytes, .avail_in = piece->bytes.count };
	size_t last_block_bit = 0, end_bit = 0;
	int status = inflateInit2(&inflater, -MAX_WBITS);

	while (status == Z_OK && !end_bit) {
		inflater.next_out = discarded;
		inflater.avail_out = sizeof(discarded);
		status = inflate(&inflater, Z_BLOCK);
		if (inflater.data_type & AT_END_OF_BLOCK)
			*(inflater.data_type & IN_LAST_BLOCK ? &end_bit : &last_block_bit) =
				8 * inflater.total_in - (inflater.data_type & UNUSED_BITS);
	}
	inflateEnd(&inflater);
	if (!end_bit)
		return status == Z_MEM_ERROR ? error_no_memory()
					     : error_new(SONDE_ERROR_FORMAT, "cannot compress: %s",
							 zError(status));
	bytes[last_block_bit / 8] &= ~(1U << last_block_bit % 8);
	if (end_bit % 8)
		bytes[end_bit / 8] &= (1U << end_bit % 8) - 1;
	/* Three bits of header, the rest of their byte, and a length of 0 with its complement. */
	TRY(vec_resize(&piece->bytes, ALIGN_UP(end_bit + 3, 8) / 8));
	buffer_append(piece, "\0\0\xff\xff", 4);
	return buffer_check(piece);
}

struct sonde_error *gzip_piece_pack(struct gzip_piece *piece, const struct buffer *plain)
{
	typeof(piece->packed.bytes) *bytes = &piece->packed.bytes;
	CLEANUP(libdeflate_free_compressorp)
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(FASTEST_LEVEL);

	if (!compressor)
		return error_no_memory();
	TRY(buffer_check(plain));
	piece->plain_bytes = plain->bytes.count;
	piece->crc = libdeflate_crc32(0, buffer_string(plain), piece->plain_bytes);
	buffer_clear(&piece->packed);
	TRY(vec_reserve(bytes, libdeflate_deflate_compress_bound(compressor, piece->plain_bytes)));
	bytes->count =
		libdeflate_deflate_compress(compressor, buffer_string(plain), piece->plain_bytes,
					    bytes->items, bytes->capacity);
	return leave_open(&piece->packed);
}

void gzip_piece_free(struct gzip_piece *piece)
{
	buffer_free(&piece->packed);
}

struct gzip_writer gzip_begin(FILE *stream)
{
	/* Deflated, with no name or time, in the fastest way, on an unknown system (RFC 1952). */
	static const uint8_t header[] = { 0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 4, 0xff };

	fwrite(header, 1, sizeof(header), stream);
	return (struct gzip_writer){ stream };
}

void gzip_add(struct gzip_writer *writer, const struct gzip_piece *piece)
{
	fwrite(piece->packed.bytes.items, 1, piece->packed.bytes.count, writer->stream);
	writer->crc = crc32_combine(writer->crc, piece->crc, (z_off_t)piece->plain_bytes);
	writer->plain_bytes += piece->plain_bytes;
}

void gzip_end(const struct gzip_writer *writer)
{
	/* A stored block of no bytes, which is marked as the last. */
	static const uint8_t last_block[] = { 1, 0, 0, 0xff, 0xff };
	uint32_t trailer[] = { htole32(writer->crc), htole32(writer->plain_bytes) };

	fwrite(last_block, 1, sizeof(last_block), writer->stream);
	fwrite(trailer, 1, sizeof(trailer), writer->stream);
}
