/* What is compressed in pieces is one gzip member, which zlib reads back. */
#include "format/gzip.h"

#include <zlib.h>

#include "support/unit.h"

#define MIB ((size_t)1 << 20)

static void write_pieces(FILE *stream, const struct buffer *plain, size_t piece_bytes)
{
	CLEANUP(gzip_piece_free) struct gzip_piece piece = { 0 };
	CLEANUP(buffer_free) struct buffer part = { 0 };
	struct gzip_writer writer = gzip_begin(stream);

	/* The last piece is empty if the others take all. */
	for (size_t start = 0; start <= plain->bytes.count; start += piece_bytes) {
		buffer_clear(&part);
		buffer_append(&part, buffer_string(plain) + start,
			      MIN(plain->bytes.count - start, piece_bytes));
		assert_ok(gzip_piece_pack(&piece, &part));
		gzip_add(&writer, &piece);
	}
	gzip_end(&writer);
}

static void check_round_trip(const struct buffer *plain)
{
	CLEANUP(freep) char *packed = NULL;
	CLEANUP(freep) uint8_t *unpacked = malloc(plain->bytes.count + 1);
	size_t packed_bytes;
	FILE *stream = open_memstream(&packed, &packed_bytes);

	write_pieces(stream, plain, MIB);
	assert_int_equal(fclose(stream), 0);

	z_stream inflater = { .next_in = (uint8_t *)packed,
			      .avail_in = packed_bytes,
			      .next_out = unpacked,
			      .avail_out = plain->bytes.count + 1 };

	assert_int_equal(inflateInit2(&inflater, 16 + MAX_WBITS), Z_OK);
	assert_int_equal(inflate(&inflater, Z_FINISH), Z_STREAM_END);
	assert_int_equal(inflater.avail_in, 0);
	assert_int_equal(inflater.total_out, plain->bytes.count);
	assert_int_equal(memcmp(unpacked, buffer_string(plain), plain->bytes.count), 0);
	inflateEnd(&inflater);
}

TEST(nothing_is_a_member_too)
{
	check_round_trip(&(struct buffer){ 0 });
}

/* Each piece ends at some bit of a byte, and random bytes make stored blocks. */
TEST(pieces_join_wherever_they_end)
{
	CLEANUP(buffer_free) struct buffer plain = { 0 };
	uint64_t seed = 1;

	assert_ok(vec_resize(&plain.bytes, 24 * MIB));
	for (size_t end = MIB; end <= plain.bytes.count; end += MIB) {
		size_t noisy_bytes = end == 2 * MIB ? MIB / 2 : unit_random(&seed) % 1000;

		for (size_t i = end - noisy_bytes; i < end; i++)
			plain.bytes.items[i] = (char)unit_random(&seed);
	}
	check_round_trip(&plain);
}

RUN_TESTS(cmocka_unit_test(nothing_is_a_member_too),
	  cmocka_unit_test(pieces_join_wherever_they_end))
