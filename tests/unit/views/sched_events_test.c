#include "support/unit.h"

#include "views/sched/events.h"

enum {
	/* Several blocks of a spool. */
	EVENTS = 9000,
	TIMES = 1009
};

static uint64_t time_of(uint32_t number)
{
	return 1 + (uint64_t)number * number % TIMES;
}

TEST(sorting_is_stable_and_loses_nothing)
{
	CLEANUP(sched_events_free) struct sched_events events = { 0 };
	CLEANUP(spool_reader_free) struct spool_reader reader = { 0 };

	for (uint32_t i = 0; i < EVENTS; i++)
		assert_null(sched_events_add(&events, &(struct sched_event){ time_of(i), i }, 1));
	assert_null(sched_events_sort(&events));
	for (uint64_t time_ns = 1; time_ns <= TIMES; time_ns++) {
		for (uint32_t i = 0; i < EVENTS; i++) {
			if (time_of(i) != time_ns)
				continue;
			assert_int_equal(sched_events_peek(&events, &reader)->current, i);
			reader.index++;
		}
	}
	assert_null(sched_events_peek(&events, &reader));
	assert_int_equal(events.first_ns, 1);
	assert_int_equal(events.last_ns, TIMES);
}

/* The reader stays three blocks behind, of which only one fits into memory. */
TEST(forgotten_events_make_room_for_others)
{
	enum {
		STEP = 700,
		LAG = 3 * SPOOL_BLOCK_ITEMS
	};
	CLEANUP(sched_events_free) struct sched_events events = { .spool.spare_memory_blocks = 1 };
	CLEANUP(spool_reader_free) struct spool_reader reader = { 0 };
	struct sched_event added[STEP];

	for (uint64_t count = 0; count < 10 * LAG;) {
		for (size_t i = 0; i < STEP; i++)
			added[i] = (struct sched_event){ ++count };
		assert_ok(sched_events_add(&events, added, STEP));
		for (; reader.index + LAG < count; reader.index++)
			assert_int_equal(sched_events_peek(&events, &reader)->time_ns,
					 reader.index + 1);
		assert_ok(sched_events_forget(&events, reader.index));
	}
	assert_in_range(events.file.size_bytes, 1, LAG * sizeof(*added));
}

RUN_TESTS(cmocka_unit_test(sorting_is_stable_and_loses_nothing),
	  cmocka_unit_test(forgotten_events_make_room_for_others))
