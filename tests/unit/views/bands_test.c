/* Weighing a few kept calls so that they stand for many. */
#include "views/calls/bands.h"

#include "support/unit.h"

enum {
	RUNNING = 1,
	WAITING,
	USUAL_NS = 1 << 20
};

static void count(struct call_report *report, int calls, uint64_t duration_ns)
{
	while (calls--)
		latencies_add(&report->functions.items[0].latencies, duration_ns);
}

static void keep(struct call_report *report, bool is_slow, uint32_t node, uint64_t duration_ns)
{
	assert_ok(vec_push(&report->kept,
			   (struct kept_call){ { .duration_ns = duration_ns },
					       .is_slow = is_slow,
					       .is_fair = true,
					       .blocked_ns = node == WAITING ? duration_ns : 0,
					       .first_share = report->shares.count,
					       .share_count = 1 }));
	assert_ok(vec_push(&report->shares, (struct call_share){ report->kept.count - 1, node,
								 duration_ns, duration_ns / 2 }));
}

TEST(the_fair_sample_stands_for_all_but_the_slow_calls)
{
	CLEANUP(call_report_free) struct call_report report = { 0 };
	CLEANUP(bands_free) struct bands bands = { 0 };

	assert_ok(vec_resize(&report.functions, 1));
	assert_ok(vec_resize(&report.nodes, WAITING + 1));
	report.nodes.items[WAITING].type = (struct frame_type){ FRAME_MARKER, MARKER_BLOCKED };
	count(&report, 3, USUAL_NS / 2);
	count(&report, 1000, USUAL_NS);
	count(&report, 1, USUAL_NS + 1);
	keep(&report, false, RUNNING, USUAL_NS);
	keep(&report, false, WAITING, USUAL_NS);
	keep(&report, true, WAITING, USUAL_NS + 1);
	assert_ok(bands_weigh(&report, report.functions.items, &bands));

	assert_int_equal(bands.list.count, 9);
	assert_int_equal(bands.list.items[0].unkept_ns, 3 * USUAL_NS / 2);
	assert_int_equal(bands.list.items[8].total_ns, 1001 * USUAL_NS + 1);
	assert_int_equal(bands.list.items[8].unkept_ns, 0);
	assert_int_equal(bands.list.items[8].short_ns, 500 * USUAL_NS);
	assert_int_equal(bands.shares.count, 2);
	assert_int_equal(bands.shares.items[0].time_ns, 0);
	assert_int_equal(bands.shares.items[0].sampled_ns, 250 * USUAL_NS);
	assert_int_equal(bands.shares.items[1].time_ns, 501 * USUAL_NS + 1);
}

RUN_TESTS(cmocka_unit_test(the_fair_sample_stands_for_all_but_the_slow_calls))
