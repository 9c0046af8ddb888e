/* Traces a thread whose calls are known, as `sonde trace` does. */
#include <inttypes.h>
#include <stdatomic.h>

#include "base/parallel.h"
#include "selftest/checks.h"
#include "selftest/loops.h"
#include "trace/engine.h"

#define TRACED_NS (200 * NS_PER_MS)

enum {
	CALLS_IN_A_BURST = 100,
	ROUNDS_IN_A_CALL = 50,
	SNAPSHOT_BYTES = 256 << 10,
	FEWEST_BURSTS = 10,
};

struct subject {
	pthread_t thread;
	_Atomic pid_t tid;
	atomic_bool is_over;
};

__attribute__((noinline)) static void run_burst(void)
{
	void (*volatile run)(unsigned long rounds) = loop_run;

	for (int i = 0; i < CALLS_IN_A_BURST; i++)
		run(ROUNDS_IN_A_CALL);
}

static void *keep_calling(void *context)
{
	void (*volatile run)(void) = run_burst;
	struct subject *subject = context;

	subject->tid = gettid();
	while (!subject->is_over)
		run();
	return NULL;
}

struct branch_tally {
	/* Of the burst under way, if all of it has been seen. */
	bool is_whole;
	uint64_t calls;
	uint64_t bursts, right_bursts, errors;
};

static struct sonde_error *take_branch(void *context, const struct branch *branch)
{
	struct branch_tally *tally = context;

	if (branch->kind == BRANCH_ERROR || branch->kind == BRANCH_END)
		tally->is_whole = false;
	tally->errors += branch->kind == BRANCH_ERROR;
	if (branch->kind != BRANCH_CALL)
		return NULL;
	tally->calls += branch->to.address == (uintptr_t)loop_run;
	if (branch->to.address != (uintptr_t)run_burst)
		return NULL;
	tally->bursts += tally->is_whole;
	tally->right_bursts += TAKE(tally->calls) == CALLS_IN_A_BURST && tally->is_whole;
	tally->is_whole = true;
	return NULL;
}

static struct sonde_error *trace_thread(struct trace_options *options, pid_t tid,
					struct branch_tally *tally)
{
	CLEANUP(trace_free) struct trace trace = { 0 };
	CLEANUP(function_table_free) struct function_table functions = { 0 };

	TRY(vec_push(&options->session.plan->scope.tids, tid));
	return trace_run(&trace, options, &(struct branch_sink){ take_branch, tally, &functions });
}

struct sonde_error *check_intel_pt(const struct target *target, struct finding *finding)
{
	CLEANUP(plan_free) struct plan plan = { .duration_ns = TRACED_NS };
	struct trace_options options = { ENGINE_PT, .snapshot_bytes = SNAPSHOT_BYTES,
					 .session = { &plan, target, .is_fleeting = true } };
	struct subject subject = { 0 };
	struct branch_tally tally = { 0 };

	TRY(trace_choose_engine(&options));
	TRY(thread_start_deaf(&subject.thread, keep_calling, &subject));
	while (!subject.tid)
		sched_yield();

	struct sonde_error *error = trace_thread(&options, subject.tid, &tally);

	subject.is_over = true;
	pthread_join(subject.thread, NULL);
	return error
		       ?: finding_judge(finding,
					tally.bursts >= FEWEST_BURSTS &&
						tally.right_bursts >= tally.bursts * 99 / 100,
					"%" PRIu64 " of %" PRIu64
					" bursts have their %d calls; %" PRIu64 " decoding errors",
					tally.right_bursts, tally.bursts, CALLS_IN_A_BURST,
					tally.errors);
}
