#include "support/unit.h"

#include <sched.h>

#include "base/stages.h"

enum {
	BATCHES = 300,
	NEVER = -1
};

struct stream {
	/* The batches at which each stage fails, and the one that finishing calls the last. */
	int take_fails, work_fails, finish_fails, stops;
	int taken, finished;
	bool is_out_of_order;
};

struct batch {
	int number, square;
};

static struct sonde_error *fail_at(int number, int failing, const char *stage)
{
	return number == failing ? error_new(SONDE_ERROR_OTHER, "%s %d", stage, number) : NULL;
}

static void free_batch(void *context UNUSED, void *batch UNUSED)
{
}

static struct sonde_error *take(void *context, void *batch, bool *is_last)
{
	struct stream *stream = context;

	*(struct batch *)batch = (struct batch){ stream->taken++, NEVER };
	*is_last = stream->taken == BATCHES;
	return fail_at(stream->taken - 1, stream->take_fails, "take");
}

static struct sonde_error *work(void *context, void *taken, unsigned int worker UNUSED)
{
	struct batch *batch = taken;

	/* This lets later batches overtake. */
	if (batch->number % 16 == 0)
		sched_yield();
	batch->square = batch->number * batch->number;
	return fail_at(batch->number, ((const struct stream *)context)->work_fails, "work");
}

static struct sonde_error *finish(void *context, void *taken, bool *is_last)
{
	struct stream *stream = context;
	const struct batch *batch = taken;

	stream->is_out_of_order |= batch->square != stream->finished * stream->finished;
	stream->finished++;
	*is_last = batch->number == stream->stops;
	return fail_at(batch->number, stream->finish_fails, "finish");
}

static struct sonde_error *run(struct stream *stream, unsigned int jobs)
{
	static const struct stages stages = { sizeof(struct batch), free_batch, take, work,
					      finish };

	return stages_run(&stages, jobs, stream);
}

static struct sonde_error *run_as_feed(struct stream *stream, unsigned int jobs)
{
	static const struct stages stages = { sizeof(struct batch), free_batch, take, work };
	struct stages_feed *feed;
	struct sonde_error *error = NULL;
	void *batch;

	assert_ok(stages_feed_new(&stages, jobs, stream, &feed));
	for (bool is_last = false; !error && !is_last;) {
		error = stages_feed_next(feed, &batch);
		if (!batch)
			break;
		error = finish(stream, batch, &is_last);
	}
	stages_feed_free(feed);
	return error;
}

static void check(struct stream start, int finished, const char *message)
{
	for (unsigned int i = 0; 1U << i / 2 <= 2 * STAGES_MAX_JOBS; i++) {
		struct stream stream = start;
		struct sonde_error *error = (i % 2 ? run_as_feed : run)(&stream, 1U << i / 2);

		if (message)
			assert_fails(error, SONDE_ERROR_OTHER, message);
		else
			assert_null(error);
		assert_int_equal(stream.finished, finished);
		assert_false(stream.is_out_of_order);
	}
}

TEST(batches_finish_in_order)
{
	check((struct stream){ NEVER, NEVER, NEVER, NEVER }, BATCHES, NULL);
}

TEST(the_earliest_failure_wins)
{
	check((struct stream){ 48, NEVER, NEVER, NEVER }, 49, "take 48");
	check((struct stream){ 49, 48, NEVER, NEVER }, 48, "work 48");
	check((struct stream){ 50, 49, 48, NEVER }, 49, "finish 48");
}

TEST(stopping_drops_later_batches_and_their_failures)
{
	check((struct stream){ 50, 49, NEVER, 48 }, 49, NULL);
}

RUN_TESTS(cmocka_unit_test(batches_finish_in_order), cmocka_unit_test(the_earliest_failure_wins),
	  cmocka_unit_test(stopping_drops_later_batches_and_their_failures))
