#include "support/unit.h"

#include <glob.h>

#include "record/flight.h"

#define LAST_NS (10 * NS_PER_SECOND)
#define STEP_NS (10 * NS_PER_MS)

static size_t remove_dumps(const char *folder)
{
	char pattern[PATH_MAX];
	glob_t found = { 0 };

	snprintf(pattern, sizeof(pattern), "%s/perf.data.*", folder);
	glob(pattern, 0, NULL, &found);

	size_t count = found.gl_pathc;

	for (size_t i = 0; i < count; i++)
		unlink(found.gl_pathv[i]);
	globfree(&found);
	return count;
}

TEST(a_storm_of_requests_gets_few_dumps_that_hold_every_event)
{
	char folder[] = "flight-XXXXXX", path[sizeof(folder) + 16];
	CLEANUP(meta_free) struct meta meta = { 0 };
	CLEANUP(flight_freep) struct flight *flight = NULL;
	struct sink sink = { -1, path };
	/* The oldest event that no dump has yet, or 0. */
	uint64_t waiting_ns = 0;

	assert_non_null(mkdtemp(folder));
	snprintf(path, sizeof(path), "%s/perf.data", folder);
	assert_ok(meta_add_event(&meta, &(struct perf_event_attr){ 0 }, "made-up"));
	assert_ok(flight_new(&(struct flight_options){ { LAST_NS }, &sink, &meta }, &flight));
	for (uint64_t now_ns = LAST_NS; now_ns < 5 * LAST_NS; now_ns += STEP_NS) {
		flight_advance(flight, now_ns);
		if (now_ns < 3 * LAST_NS) {
			flight_request(flight, now_ns);
			waiting_ns = waiting_ns ?: now_ns;
		}
		if (!flight_is_due(flight))
			continue;
		assert_in_range(waiting_ns, flight_start_ns(flight), now_ns - STEP_NS);
		assert_ok(flight_cut(flight));
		waiting_ns = 0;
	}
	assert_int_equal(waiting_ns, 0);
	/* One at once, and one for each half of the time that is kept. */
	assert_int_equal(remove_dumps(folder), 1 + 4);
	assert_int_equal(rmdir(folder), 0);
}

RUN_TESTS(cmocka_unit_test(a_storm_of_requests_gets_few_dumps_that_hold_every_event))
