/* The gzip format. It favours speed over size. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

/* Appends to @packed. */
MUST_CHECK struct sonde_error *gzip_compress(const struct buffer *plain, struct buffer *packed);

/* A part of a long stream, which any thread may compress. A zeroed one can be used again and again.
 */
struct gzip_piece {
	struct buffer packed;
	uint32_t crc;
	size_t plain_bytes;
};

MUST_CHECK struct sonde_error *gzip_piece_pack(struct gzip_piece *piece,
					       const struct buffer *plain);
void gzip_piece_free(struct gzip_piece *piece);

/* Joins pieces into one member. Write errors stay on the stream. */
struct gzip_writer {
	FILE *stream;
	uint32_t crc;
	/* The format keeps no more bits of it. */
	uint32_t plain_bytes;
};

struct gzip_writer gzip_begin(FILE *stream);
void gzip_add(struct gzip_writer *writer, const struct gzip_piece *piece);
void gzip_end(const struct gzip_writer *writer);
