#include "support/unit.h"

#include "base/clock.h"
#include "collect/capacity.h"

#define POLL_NS (100 * NS_PER_MS)
#define HOUR_NS (3600 * NS_PER_SECOND)

enum {
	FULL = 64000,
	LOAD = 60000,
};

/* Loses samples at each poll that allows the load. Returns how many polls those were. */
static int overload_until(struct capacity *capacity, uint64_t *now_ns, uint64_t end_ns)
{
	int count = 0;

	for (; *now_ns < end_ns; *now_ns += POLL_NS) {
		if (capacity_at(capacity, *now_ns) < LOAD)
			continue;
		capacity_note_overload(capacity, LOAD, *now_ns);
		count++;
	}
	return count;
}

static void a_stall_lowers_it_until_a_second_after_its_end(void **state UNUSED)
{
	struct capacity capacity = { FULL };

	assert_int_equal(capacity_at(&capacity, HOUR_NS), FULL);
	capacity_note_overload(&capacity, LOAD, HOUR_NS);
	assert_int_equal(capacity_at(&capacity, HOUR_NS), LOAD / 2);
	capacity_note_overload(&capacity, LOAD / 5.0, HOUR_NS + 5 * POLL_NS);
	assert_int_equal(capacity_at(&capacity, HOUR_NS + 14 * POLL_NS), CAPACITY_LEAST);
	assert_int_equal(capacity_at(&capacity, HOUR_NS + 15 * POLL_NS), FULL);
}

static void a_lasting_overload_is_tried_rarely_and_forgotten_after_its_end(void **state UNUSED)
{
	struct capacity capacity = { FULL };
	uint64_t now_ns = 0;

	/* At 0, 1, 3, 7 and so on to 255 s, and then every 256 s. */
	assert_int_equal(overload_until(&capacity, &now_ns, HOUR_NS), 9 + 13);
	assert_int_equal(capacity_at(&capacity, now_ns + 256 * NS_PER_SECOND), FULL);
	capacity_note_overload(&capacity, LOAD, 2 * HOUR_NS);
	assert_int_equal(capacity_at(&capacity, 2 * HOUR_NS + NS_PER_SECOND), FULL);
}

RUN_TESTS(cmocka_unit_test(a_stall_lowers_it_until_a_second_after_its_end),
	  cmocka_unit_test(a_lasting_overload_is_tried_rarely_and_forgotten_after_its_end))
