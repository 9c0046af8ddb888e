#include "record/pipeline_samples.h"

#include "perfdata/flatten.h"
#include "perfdata/wall_clock.h"
#include "replay/stack.h"

/* A sample's task, and the mapping that its previous address lay in, as the next mostly does. */
struct sample_context {
	struct pipeline *pipeline;
	struct task task;
	const struct mapping *recent;
};

static const struct mapping *use_address(struct sample_context *context, uint64_t address)
{
	const struct mapping *mapping = context->recent;

	if (mapping && address >= mapping->start && address < mapping->end)
		return mapping;
	mapping = space_find(context->task.user_space, address);
	if (!mapping)
		mapping = space_find(context->task.kernel_space, address);
	if (mapping)
		binary_saver_use(&context->pipeline->saver, mapping->binary);
	return context->recent = mapping;
}

static void use_code(struct sample_context *context, uint64_t address)
{
	const struct mapping *mapping = use_address(context, address);
	struct pipeline *pipeline = context->pipeline;

	if (!mapping)
		return;
	if (mapping->binary && pipeline->names)
		sampled_names_add(pipeline->names, mapping, address);
	if (pipeline->output.archive)
		archive_add_mapping(pipeline->output.archive, context->task.pid, address, mapping,
				    binary_saver_mapping(&pipeline->saver, mapping->binary));
}

/* As a reader takes them: each part of a chain has a leaf, and then addresses just past calls. */
static void use_chain(struct sample_context *context, const struct words *chain, size_t count)
{
	bool is_return = false;

	for (size_t i = 0; i < count; i++) {
		uint64_t word = words_at(chain, i);

		if (word < (uint64_t)PERF_CONTEXT_MAX && !is_token(word))
			use_code(context, word - is_return);
		is_return = word < (uint64_t)PERF_CONTEXT_MAX;
	}
}

/* The binary is saved first, so the unwinder finds it even if it is deleted or far away. */
static const struct mapping *find_mapping(void *context, uint64_t address)
{
	return use_address(context, address);
}

static const char *find_library(void *context, uint64_t address)
{
	const struct mapping *mapping = use_address(context, address);

	return mapping && mapping->binary && binary_get_kind(mapping->binary) != BINARY_JIT
		       ? mapping->dso
		       : NULL;
}

static struct sonde_error *weave(struct pipeline *pipeline, struct sample_context *context,
				 const struct managed_stack *stack, struct unwind_chain *chain)
{
	struct builder builder = pipeline_builder(pipeline, &pipeline->definitions);

	/* They must come before any sample that uses them, even one of the same time. */
	builder.time_ns = 0;
	buffer_clear(&pipeline->definitions);
	TRY(managed_stacks_weave(pipeline->managed, &(struct weaving){ stack, chain, find_library,
								       context, &builder }));
	return output_add_all(&pipeline->output, &pipeline->definitions);
}

static bool is_read_from_outside(const struct pipeline *pipeline, const struct sample *sample)
{
	return sample->origin.event == pipeline->wait_stacks_event &&
	       sample->cpu_mode == PERF_RECORD_MISC_USER;
}

static struct sonde_error *walk_copy(struct pipeline *pipeline, struct sample_context *context,
				     const struct sample *sample,
				     const struct managed_stack *managed,
				     struct unwind_chain *chain)
{
	const struct words *recorded = &sample->call_chain;
	size_t user_start = MIN(flatten_user_start(recorded) + 1, recorded->count);
	struct stack_copy copy = {
		.arch = pipeline->arch,
		.sample = sample,
		.attr = &pipeline->source->meta->events.items[sample->origin.event].attr,
		.kernel_chain = { recorded->bytes + user_start * sizeof(uint64_t),
				  recorded->count - user_start },
		.has_only_pc_and_sp = is_read_from_outside(pipeline, sample),
		.managed = managed,
		.find_mapping = find_mapping,
		.context = context,
	};

	TRY(stack_copy_unwind(&copy, pipeline->unwinder, chain));
	if (chain->truncation && pipeline->live_stacks)
		TRY(live_stacks_mend(pipeline->live_stacks, &copy, pipeline->unwinder, chain));
	return NULL;
}

static struct sonde_error *unwind(struct pipeline *pipeline, struct sample_context *context,
				  const struct sample *sample, struct unwind_chain *chain)
{
	/* A thread that is read from outside has its sample stamped when that is over. */
	uint64_t time_ns = sample->origin.time_ns -
			   (is_read_from_outside(pipeline, sample) ? sample->period : 0);
	const struct managed_stack *managed =
		managed_stacks_take(pipeline->managed, sample->origin.tid, time_ns);

	use_chain(context, &sample->call_chain, flatten_user_start(&sample->call_chain));
	TRY(walk_copy(pipeline, context, sample, managed, chain));
	if (managed)
		TRY(weave(pipeline, context, managed, chain));
	use_chain(context, &(struct words){ (const uint8_t *)chain->addresses }, chain->count);
	return NULL;
}

static struct sonde_error *take_wait_stack(struct pipeline *pipeline,
					   struct sample_context *context,
					   const struct sample *sample)
{
	uint64_t contended = waits_contended_lock(pipeline->waits, sample->origin.tid);
	struct unwind_chain chain;
	struct wait_cause cause;

	TRY(unwind(pipeline, context, sample, &chain));
	cause_reader_read(&pipeline->causes, sample, &context->task, contended, &cause);
	return waits_note_stack(pipeline->waits, sample, &chain, &cause);
}

static struct sonde_error *take_wait_cause(struct pipeline *pipeline,
					   struct sample_context *context,
					   const struct sample *sample)
{
	const struct cause_reader *causes = &pipeline->causes;
	struct unwind_chain chain;

	if (sample->origin.event == causes->lock_event) {
		uint64_t lock = cause_reader_lock(causes, sample);

		return lock ? waits_note_contention(pipeline->waits, sample->origin.tid, lock)
			    : NULL;
	}

	int32_t woken = sample->origin.event == causes->waker_event
				? cause_reader_woken(causes, sample)
				: 0;

	if (!waits_lacks_waker(pipeline->waits, woken))
		return NULL;
	TRY(unwind(pipeline, context, sample, &chain));
	return waits_note_waker(pipeline->waits, woken, sample, &chain);
}

/* Copies that stay in the file are unwound too, to learn which binaries their report will need. */
static struct sonde_error *take_copy(struct pipeline *pipeline, struct sample_context *context,
				     const struct record *record, const struct sample *sample,
				     const struct perf_event_attr *attr)
{
	struct buffer *flattened = &pipeline->flattened;
	struct unwind_chain chain;

	TRY(unwind(pipeline, context, sample, &chain));
	pipeline->summary->truncations.stacks[chain.truncation]++;
	pipeline->summary->unread_stacks += chain.is_stand_in;
	if (!pipeline->options->plan->flatten_stacks)
		return pipeline_write(pipeline, record);

	buffer_clear(flattened);
	flatten_sample(flattened, record, sample, attr,
		       &(struct user_chain){ chain.addresses, chain.count, chain.truncation });
	TRY(buffer_check(flattened));

	struct record flat = record_from_header((const void *)flattened->bytes.items);

	return pipeline_write(pipeline, &flat);
}

static struct sonde_error *admit(struct pipeline *pipeline, const struct task *task,
				 const struct sample *sample, bool *is_kept)
{
	*is_kept = true;
	if (!pipeline->output.archive)
		return NULL;
	return archive_begin_sample(pipeline->output.archive, sample, task,
				    live_replay_task(&pipeline->live, task->pid, task->pid).comm,
				    is_kept);
}

struct sonde_error *pipeline_take_sample(struct pipeline *pipeline, const struct record *record)
{
	const struct meta *meta = pipeline->source->meta;
	struct sample_context context = { pipeline };
	struct sample sample;
	bool is_kept;

	TRY(record_decode_sample(meta, record, &sample));
	if (sample.origin.event == NO_EVENT)
		return error_new(SONDE_ERROR_FORMAT,
				 "a sample came from an event that is not open");
	const struct perf_event_attr *attr = &meta->events.items[sample.origin.event].attr;

	context.task = live_replay_task(&pipeline->live, sample.origin.pid, sample.origin.tid);
	if (sample.origin.event == pipeline->wait_stacks_event)
		return take_wait_stack(pipeline, &context, &sample);
	if (sample.origin.event > pipeline->wait_stacks_event)
		return take_wait_cause(pipeline, &context, &sample);
	TRY(admit(pipeline, &context.task, &sample, &is_kept));
	if (!is_kept)
		return NULL;
	pipeline->summary->samples++;
	if (pipeline->is_accounting)
		TRY(accounts_add_sample(&pipeline->accounts, &sample));
	use_code(&context, sample.ip);
	/* An arm64 kprobe has its caller there. */
	if (sample.interrupt_registers.values.count == 1)
		use_address(&context, words_at(&sample.interrupt_registers.values, 0));
	if (sample.address)
		use_address(&context, sample.address);
	for (size_t i = 0; i < sample_branch_count(&sample); i++) {
		use_code(&context, sample_branch(&sample, i).from);
		use_code(&context, sample_branch(&sample, i).to);
	}
	if (flatten_applies(attr))
		return take_copy(pipeline, &context, record, &sample, attr);
	use_chain(&context, &sample.call_chain, sample.call_chain.count);
	return pipeline_write(pipeline, record);
}

struct sonde_error *pipeline_preview_stack(struct pipeline *pipeline, const struct record *record)
{
	const struct meta *meta = pipeline->source->meta;
	struct sample_context context = { pipeline };
	struct unwind_chain chain;
	struct sample sample;

	TRY(record_decode_sample(meta, record, &sample));
	if (sample.origin.event == NO_EVENT || !sample.user_stack)
		return NULL;
	context.task = live_replay_task(&pipeline->live, sample.origin.pid, sample.origin.tid);
	return walk_copy(pipeline, &context, &sample, NULL, &chain);
}
