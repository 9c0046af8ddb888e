#include "collect/runtimes.h"

#include "base/clock.h"
#include "capture/capture.h"
#include "collect/prompt_readers.h"

enum {
	/* Prompt readers wake for every sample, so they rest after this many of no use to them. */
	SAMPLES_BEFORE_REST = 5000,
	/*
	 * A command's first rounds are short, so that its runtime is known when it starts to run.
	 */
	ROUNDS_PER_AGE = 16,
};

struct runtimes {
	struct collector collector;
	const struct capture_options *options;
	const struct sampler *sampler;
	struct stack_reader late;
	/* What that has read since the last poll. */
	struct buffer records;
	/* Null until they are needed. */
	struct prompt_readers *prompt;
	uint64_t started_ns, prompt_starts, other_samples;
};

static struct runtimes *runtimes_of(struct collector *collector)
{
	return container_of(collector, struct runtimes, collector);
}

static struct sonde_error *runtimes_open(struct collector *collector,
					 const struct capture_options *options,
					 const struct sampler *sampler, struct meta *meta,
					 struct buffer *records UNUSED)
{
	struct runtimes *runtimes = runtimes_of(collector);

	runtimes->options = options;
	runtimes->sampler = sampler;
	runtimes->late.meta = meta;
	TRY(runtime_processes_new(options->notes, &runtimes->late.processes));
	return frame_table_new(&runtimes->late.frames);
}

static struct sonde_error *update(struct runtimes *runtimes)
{
	uint64_t age_ms = (clock_monotonic_ns() - runtimes->started_ns) / NS_PER_MS;
	struct collector *collector = &runtimes->collector;
	struct runtime_needs needs;

	TRY(runtime_processes_update(runtimes->late.processes, &needs));
	if (needs.prompt_starts != runtimes->prompt_starts)
		runtimes->other_samples = 0;
	runtimes->prompt_starts = needs.prompt_starts;

	bool is_wanted = needs.has_prompt_reads && runtimes->other_samples < SAMPLES_BEFORE_REST;

	if (is_wanted && !runtimes->prompt)
		TRY(prompt_readers_new(runtimes->sampler, runtimes->options, &runtimes->late,
				       &runtimes->prompt));
	collector->round_ms =
		(int)MIN(1 + age_ms / ROUNDS_PER_AGE, (uint64_t)(needs.patience_ms ?: INT32_MAX));
	collector->wakes_for_each_sample =
		runtimes->prompt && prompt_readers_switch(runtimes->prompt, is_wanted);
	return NULL;
}

static struct sonde_error *runtimes_start(struct collector *collector)
{
	runtimes_of(collector)->started_ns = clock_monotonic_ns();
	return update(runtimes_of(collector));
}

static struct sonde_error *read_sample(struct runtimes *runtimes, const struct sample *sample,
				       enum read_timing timing, struct buffer *records)
{
	struct runtime_process process;

	runtimes->other_samples++;
	runtime_processes_count(runtimes->late.processes, sample->origin.pid);
	if (!runtime_processes_find(runtimes->late.processes, sample->origin.pid, &process))
		return NULL;
	if (process.image.runtime->needs_prompt_reads)
		runtimes->other_samples = 0;
	return stack_reader_read(&runtimes->late, &process, sample, timing, records);
}

static struct sonde_error *runtimes_follow(struct collector *collector, const struct record *record)
{
	struct runtimes *runtimes = runtimes_of(collector);
	struct sample sample;

	if (record->type != PERF_RECORD_SAMPLE)
		return runtime_processes_note(runtimes->late.processes, runtimes->late.meta,
					      record);
	TRY(record_decode_sample(runtimes->late.meta, record, &sample));
	return sample.origin.event == NO_EVENT
		       ? NULL
		       : read_sample(runtimes, &sample, READ_LATE, &runtimes->records);
}

static struct sonde_error *runtimes_inspect(struct collector *collector,
					    const struct sample *sample, struct buffer *records)
{
	return read_sample(runtimes_of(collector), sample, READ_ASLEEP, records);
}

/* There, no prompt reader hears of a switch. */
static bool runtimes_needs_inspection(struct collector *collector, int32_t pid)
{
	struct runtimes *runtimes = runtimes_of(collector);
	struct runtime_process process;

	return scope_is_system_wide(runtimes->options->scope) &&
	       runtime_processes_find(runtimes->late.processes, pid, &process) &&
	       process.image.runtime->needs_prompt_reads;
}

/* The definitions come last, so that they are complete for the stacks before them. */
static struct sonde_error *hand_over(struct runtimes *runtimes, struct buffer *records)
{
	buffer_append(records, runtimes->records.bytes.items, runtimes->records.bytes.count);
	buffer_clear(&runtimes->records);
	if (runtimes->prompt)
		TRY(prompt_readers_hand_over(runtimes->prompt, records));
	frame_table_hand_over(runtimes->late.frames, records);
	return NULL;
}

static struct sonde_error *runtimes_poll(struct collector *collector, struct buffer *records,
					 bool *has_enough UNUSED)
{
	TRY(update(runtimes_of(collector)));
	return hand_over(runtimes_of(collector), records);
}

static struct sonde_error *runtimes_finish(struct collector *collector, struct buffer *records)
{
	struct runtimes *runtimes = runtimes_of(collector);

	if (runtimes->prompt)
		prompt_readers_stop(runtimes->prompt);
	return hand_over(runtimes, records);
}

static void runtimes_close(struct collector *collector)
{
	struct runtimes *runtimes = runtimes_of(collector);

	prompt_readers_freep(&runtimes->prompt);
	stack_reader_free(&runtimes->late);
	runtime_processes_free(runtimes->late.processes);
	frame_table_free(runtimes->late.frames);
	buffer_free(&runtimes->records);
	free(runtimes);
}

struct sonde_error *runtimes_new(struct collector **collector)
{
	struct runtimes *runtimes = malloc(sizeof(*runtimes));

	if (!runtimes)
		return error_no_memory();
	*runtimes = (struct runtimes){ { runtimes_open, runtimes_start, runtimes_follow,
					 runtimes_poll, runtimes_finish, runtimes_close,
					 runtimes_inspect, runtimes_needs_inspection } };
	*collector = &runtimes->collector;
	return NULL;
}
