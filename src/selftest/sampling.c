/* The checks that sample this thread, with the events and rings of a recording. */
#include <inttypes.h>

#include "base/clock.h"
#include "capture/sampler.h"
#include "capture/sampling.h"
#include "collect/plan.h"
#include "event/memory.h"
#include "event/parse.h"
#include "selftest/checks.h"
#include "selftest/loops.h"

/* All the samples of this time fit in a ring, which is read only afterwards. */
#define SAMPLED_NS (200 * NS_PER_MS)

enum {
	CLOCK_PERIOD_NS = 1000003,
	/* Keeps the fastest CPU to some 4,000 interrupts a second, which no kernel throttles. */
	INSTRUCTION_PERIOD = 5000011,
	SAMPLE_HZ = 991,
	FEWEST_SAMPLES = 20,
};

/* What the samples of one trial show. */
struct sampling_trial {
	struct plan plan;
	struct sampler sampler;
	struct meta meta;
	/* If this has links, it is the work. Otherwise the loop is. */
	struct chase chase;
	uint64_t instructions, cpu_time_ns;

	uint64_t samples, in_loop, exact, throttles;
	uint64_t branches, loop_branches;
	uint64_t addresses, in_chase;
};

static void sampling_trial_free(struct sampling_trial *trial)
{
	sampler_close(&trial->sampler);
	plan_free(&trial->plan);
	meta_free(&trial->meta);
	chase_free(&trial->chase);
}

static struct sonde_error *take_record(struct sampling_trial *trial, struct record record)
{
	struct sample sample;

	trial->throttles += record.type == PERF_RECORD_THROTTLE;
	if (record.type != PERF_RECORD_SAMPLE)
		return NULL;
	TRY(record_decode_sample(&trial->meta, &record, &sample));
	trial->samples++;
	trial->in_loop += loop_holds(sample.ip);
	trial->exact += !!(record.misc & PERF_RECORD_MISC_EXACT_IP);
	trial->addresses += !!sample.address;
	trial->in_chase += sample.address - (uintptr_t)trial->chase.links < trial->chase.size_bytes;
	for (size_t i = 0; i < sample_branch_count(&sample); i++) {
		struct sample_branch branch = sample_branch(&sample, i);

		trial->branches++;
		/* Some CPUs fuse the two instructions, and report the branch at the first. */
		trial->loop_branches +=
			loop_holds(branch.from) && branch.to == (uintptr_t)loop_start;
	}
	return NULL;
}

static struct sonde_error *read_rings(struct sampling_trial *trial)
{
	CLEANUP(freep) uint64_t *scratch = malloc(RING_MAX_RECORD_BYTES);
	const struct perf_event_header *header;

	if (!scratch)
		return error_no_memory();
	vec_for_each (cpu, &trial->sampler.rings) {
		if (!cpu->fds.count)
			continue;
		ring_begin(&cpu->ring);
		while ((header = ring_next(&cpu->ring, scratch)))
			TRY(take_record(trial, record_from_header(header)));
	}
	return NULL;
}

/* In one piece, since an emulated PMU would put off its interrupts until a look at the clock. */
static struct sonde_error *sample_work(struct sampling_trial *trial)
{
	trial->instructions = 10 * loop_run_for(SAMPLED_NS / 10);
	TRY(sampler_enable(&trial->sampler));

	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	if (trial->chase.links)
		chase_run_for(&trial->chase, SAMPLED_NS);
	else
		loop_run(trial->instructions / LOOP_INSTRUCTIONS);
	trial->cpu_time_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	return sampler_disable(&trial->sampler);
}

/* The events are parsed here, so that none of them can fall back to a clock. */
static struct sonde_error *run_trial(struct sampling_trial *trial, const struct machine *machine,
				     const char *events, struct sampling_options sampling)
{
	struct plan *plan = &trial->plan;

	sampling.call_graph.method = CALL_GRAPH_NONE;
	TRY(loop_require());
	TRY(vec_push(&plan->scope.tids, gettid()));
	TRY(event_list_parse(&plan->events, machine, events));
	TRY(sampling_configure(&plan->events, &sampling, &plan->scope, machine, NULL));
	TRY(sampler_open(&trial->sampler,
			 &(struct sampler_options){ &plan->events, &plan->scope, machine }));
	TRY(sampler_describe(&trial->sampler, &trial->meta));
	TRY(sample_work(trial));
	return read_rings(trial);
}

static bool is_most(uint64_t part, uint64_t whole)
{
	return whole >= FEWEST_SAMPLES && part >= whole * 9 / 10;
}

/* Each CPU that the thread has been on may hold the start of a period. */
static struct sonde_error *judge_rate(const struct sampling_trial *trial, uint64_t due,
				      double percent, struct finding *finding)
{
	bool is_right =
		fabs((double)trial->samples - (double)due) <= 3 + percent / 100 * (double)due;

	return finding_judge(finding, is_right && is_most(trial->in_loop, trial->samples),
			     "%" PRIu64 " samples for %" PRIu64 ", and %" PRIu64
			     " of them in the loop%s",
			     trial->samples, due, trial->in_loop,
			     trial->throttles ? "; the kernel throttled them" : "");
}

struct sonde_error *check_clock_sampling(const struct target *target, struct finding *finding)
{
	CLEANUP(sampling_trial_free) struct sampling_trial trial = { 0 };

	TRY(run_trial(&trial, &target->machine, "cpu-clock:u",
		      (struct sampling_options){ .period = CLOCK_PERIOD_NS }));
	/* In a virtual machine the clock drops ticks, and runs on while the host has the CPU. */
	return judge_rate(&trial, trial.cpu_time_ns / CLOCK_PERIOD_NS, 30, finding);
}

struct sonde_error *check_overflow_sampling(const struct target *target, struct finding *finding)
{
	CLEANUP(sampling_trial_free) struct sampling_trial trial = { 0 };

	TRY(run_trial(&trial, &target->machine, "instructions:u",
		      (struct sampling_options){ .period = INSTRUCTION_PERIOD }));
	return judge_rate(&trial, trial.instructions / INSTRUCTION_PERIOD, 2, finding);
}

struct sonde_error *check_precise_events(const struct target *target, struct finding *finding)
{
	CLEANUP(sampling_trial_free) struct sampling_trial trial = { 0 };

	/* AMD's cannot leave the kernel out, so this takes the privilege there. */
	TRY(run_trial(&trial, &target->machine, "cycles:pp",
		      (struct sampling_options){ .frequency_hz = SAMPLE_HZ }));
	/* Arm's PMUs take the modifier, and do nothing about it. */
	if (trial.samples && !trial.exact)
		return error_new(SONDE_ERROR_UNSUPPORTED, "the PMU calls no sample exact");
	return finding_judge(finding,
			     is_most(trial.exact, trial.samples) &&
				     is_most(trial.in_loop, trial.samples * 9 / 10),
			     "of %" PRIu64 " samples, %" PRIu64 " are exact and %" PRIu64
			     " in the loop",
			     trial.samples, trial.exact, trial.in_loop);
}

struct sonde_error *check_branch_stacks(const struct target *target, struct finding *finding)
{
	CLEANUP(sampling_trial_free) struct sampling_trial trial = { 0 };

	TRY(run_trial(&trial, &target->machine, "cycles:u",
		      (struct sampling_options){ .frequency_hz = SAMPLE_HZ,
						 .branch_filter = PERF_SAMPLE_BRANCH_ANY |
								  PERF_SAMPLE_BRANCH_USER }));
	return finding_judge(finding, is_most(trial.loop_branches, trial.branches),
			     "%" PRIu64 " of %" PRIu64 " branches are the loop's, in %" PRIu64
			     " samples",
			     trial.loop_branches, trial.branches, trial.samples);
}

struct sonde_error *check_memory_samples(const struct target *target, struct finding *finding)
{
	CLEANUP(buffer_free) struct buffer events = { 0 };
	CLEANUP(sampling_trial_free) struct sampling_trial trial = { 0 };

	TRY(memory_events_choose(&target->machine, &(struct memory_event_options){ 30, "" }, NULL,
				 &events));
	TRY(chase_init(&trial.chase));
	TRY(run_trial(&trial, &target->machine, buffer_string(&events),
		      (struct sampling_options){ .frequency_hz = SAMPLE_HZ,
						 .extra_fields = PERF_SAMPLE_ADDR |
								 PERF_SAMPLE_DATA_SRC |
								 PERF_SAMPLE_WEIGHT }));
	/* Stores are sampled as often as loads, and the few that there are go elsewhere. */
	return finding_judge(finding, trial.in_chase >= MAX(trial.addresses / 4, FEWEST_SAMPLES),
			     "%" PRIu64 " of %" PRIu64 " addresses are in the array, in %" PRIu64
			     " samples",
			     trial.in_chase, trial.addresses, trial.samples);
}
