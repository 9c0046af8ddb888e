#include "support/unit.h"

#include "perfdata/trace_sample.h"

#define NEEDED (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW)

enum {
	/* PERF_SAMPLE_RAW is the last of the fields that stand in a row. */
	LOW_FIELDS = 2 * PERF_SAMPLE_RAW - 1,
	SAMPLE_WORDS = 40
};

/* Says whether the layout served. Every word is small, so that any can be an id or a length. */
static bool compare_decoders(uint64_t fields, size_t words)
{
	CLEANUP(meta_free) struct meta meta = { 0 };
	CLEANUP(trace_sample_decoder_free) struct trace_sample_decoder decoder = { 0 };
	uint64_t bytes[SAMPLE_WORDS];
	struct record record = { PERF_RECORD_SAMPLE, .bytes = (const uint8_t *)bytes,
				 words * sizeof(*bytes) };
	struct trace_sample ours;
	struct sample whole;

	for (size_t event = 0; event < 2; event++)
		assert_ok(meta_add_event(&meta, &(struct perf_event_attr){ .sample_type = fields },
					 "event"));
	for (size_t i = 0; i < SAMPLE_WORDS; i++) {
		bytes[i] = i;
		assert_ok(meta_add_event_id(&meta, i % 2, i));
	}
	assert_ok(trace_sample_decoder_update(&decoder, &meta));
	if (!trace_sample_decode(&decoder, &record, &ours))
		return false;
	assert_ok(record_decode_sample(&meta, &record, &whole));
	assert_memory_equal(&ours.origin, &whole.origin, sizeof(ours.origin));
	assert_ptr_equal(ours.raw.next, whole.raw.next);
	assert_ptr_equal(ours.raw.end, whole.raw.end);
	return true;
}

TEST(layouts_agree_with_the_full_decoder)
{
	for (uint64_t low = 0; low <= LOW_FIELDS; low++) {
		bool is_usual = (low & NEEDED) == NEEDED && !(low & PERF_SAMPLE_READ);
		bool has_id = low & PERF_SAMPLE_ID;

		assert_int_equal(compare_decoders(low, SAMPLE_WORDS), is_usual && has_id);
		assert_int_equal(compare_decoders(low | PERF_SAMPLE_IDENTIFIER, SAMPLE_WORDS),
				 is_usual && !has_id);
	}
}

/* After the header and four words come a chain of five, and then 4 and 11 bytes. */
TEST(a_short_sample_is_left_to_the_full_decoder)
{
	uint64_t fields = NEEDED | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_CALLCHAIN;

	for (size_t words = 1; words < SAMPLE_WORDS; words++)
		assert_int_equal(compare_decoders(fields, words), words >= 13);
}

RUN_TESTS(cmocka_unit_test(layouts_agree_with_the_full_decoder),
	  cmocka_unit_test(a_short_sample_is_left_to_the_full_decoder))
