/* Copying a ring that the CPU overwrites. */
#include "perfdata/framing.h"
#include "perfdata/intel_pt.h"
#include "support/unit.h"

enum {
	RING_BYTES = 64
};

static uint8_t stream_byte(size_t position)
{
	return position % 251 + 1;
}

/* After @written_bytes of the stream, of which the kernel reports @head. */
static void check_snapshot(size_t written_bytes, uint64_t head)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	size_t kept_bytes = MIN(written_bytes, RING_BYTES);
	uint8_t ring[RING_BYTES] = { 0 };
	struct aux_record copy;
	struct record record;

	for (size_t i = 0; i < written_bytes; i++)
		ring[i % RING_BYTES] = stream_byte(i);
	aux_build_snapshot(
		&out, &(struct aux_record){
			      .offset = head, .cpu = 3, .bytes = ring, .size_bytes = RING_BYTES });

	struct cursor records = cursor_over(out.bytes.items, out.bytes.count);
	assert_int_equal(framing_next(&records, &record), FRAMING_WHOLE);
	assert_int_equal(cursor_left(&records), 0);
	assert_ok(aux_decode(&record, &copy));
	assert_int_equal(copy.cpu, 3);
	assert_int_equal(copy.offset != 0, written_bytes >= RING_BYTES);
	assert_int_equal(copy.size_bytes, ALIGN_UP(kept_bytes, 8));
	for (size_t i = 0; i < copy.size_bytes; i++)
		assert_int_equal(copy.bytes[i],
				 i < kept_bytes ? stream_byte(written_bytes - kept_bytes + i) : 0);
}

TEST(the_newest_bytes_come_in_order_wherever_the_head_is)
{
	for (size_t written_bytes = 1; written_bytes <= 3 * RING_BYTES; written_bytes++) {
		check_snapshot(written_bytes, written_bytes);
		check_snapshot(written_bytes, written_bytes % RING_BYTES);
	}
}

TEST(an_unused_ring_has_no_record)
{
	const uint8_t ring[RING_BYTES] = { 0 };
	CLEANUP(buffer_free) struct buffer out = { 0 };

	aux_build_snapshot(&out, &(struct aux_record){ .bytes = ring, .size_bytes = RING_BYTES });
	assert_int_equal(out.bytes.count, 0);
}

RUN_TESTS(cmocka_unit_test(the_newest_bytes_come_in_order_wherever_the_head_is),
	  cmocka_unit_test(an_unused_ring_has_no_record))
