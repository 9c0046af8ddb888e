#include "record/pipeline.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/parse.h"
#include "perfdata/build.h"
#include "perfdata/framing.h"
#include "perfdata/intel_pt.h"
#include "perfdata/order.h"
#include "perfdata/wall_clock.h"
#include "record/flatten.h"
#include "record/keeper.h"
#include "record/waits.h"
#include "replay/stack.h"

/* About as much of a recording as is lost if sonde is killed. */
#define FLUSH_INTERVAL_NS (100 * NS_PER_MS)

/*
 * Saving the kernel's symbols would take longer than a recording this short did. Its report reads
 * them from the kernel, which works until the next boot.
 */
#define BRIEF_RECORDING_NS (100 * NS_PER_MS)

/* The kernel shortens a larger copy to fit it in 64 KiB with the sample's other fields. */
#define ASSURED_COPY_BYTES (60 << 10)

struct pipeline {
	const struct recorder_options *options;
	struct record_source *source;
	struct recorder_summary *summary;

	struct order *order;
	struct binary_set *binaries;
	struct replay *replay;
	uint64_t position;
	struct keeper keeper;
	const struct arch *arch;
	struct unwinder *unwinder;
	struct buffer flattened;
	/* Null and NO_EVENT unless time off the CPU is sampled. */
	struct waits *waits;
	uint32_t wait_stacks_event;

	/* What the file says. It borrows from the source's and from the options. */
	struct meta meta;
	struct writer *writer;
	bool has_unflushed;
	uint64_t started_ns;
	uint64_t flushed_ns;
};

static struct sonde_error *copy_events(struct meta *to, const struct meta *from, bool flatten)
{
	vec_for_each (event, &from->events) {
		struct perf_event_attr attr = event->attr;

		/* Its samples are used up on the way, but other records may still name it. */
		bool is_spent = to->events.count == wait_stacks_event(from);

		if (is_spent)
			attr.config = PERF_COUNT_SW_DUMMY;
		if ((flatten || is_spent) && flatten_applies(&attr))
			flatten_attr(&attr);
		TRY(meta_add_event(to, &attr, is_spent ? "dummy" : event->name));
		vec_last(&to->events)->group_size = event->group_size;
		vec_for_each (id, &event->ids)
			TRY(meta_add_event_id(to, to->events.count - 1, *id));
	}
	return NULL;
}

static struct sonde_error *describe_file(struct meta *to, const struct meta *from,
					 const struct recorder_options *options)
{
	char id[24];

	*to = (struct meta){
		.hostname = from->hostname,
		.os_release = from->os_release,
		.arch = from->arch,
		.recorder_version = from->recorder_version,
		.cpu_description = from->cpu_description,
		.cpuid = from->cpuid,
		.cpus_available = from->cpus_available,
		.cpus_online = from->cpus_online,
		.memory_kb = from->memory_kb,
		.clock = from->clock,
		.tracing_data = from->tracing_data,
		.tracing_data_bytes = from->tracing_data_bytes,
	};
	TRY(copy_events(to, from, options->flatten_stacks));
	TRY(vec_append(&to->binaries, from->binaries.items, from->binaries.count));
	TRY(vec_append(&to->pmus, from->pmus.items, from->pmus.count));
	TRY(vec_append(&to->nodes, from->nodes.items, from->nodes.count));
	TRY(vec_append(&to->facts, from->facts.items, from->facts.count));
	TRY(vec_append(&to->command_line, options->command_line.items,
		       options->command_line.count));
	if (wait_stacks_event(from) != NO_EVENT)
		TRY(meta_add_fact(to, FACT_WALL_CLOCK, "1"));
	snprintf(id, sizeof(id), "%" PRIu64, options->recording_id);
	return meta_add_fact(to, FACT_RECORDING_ID, id);
}

static struct sonde_error *prepare_binaries(struct pipeline *pipeline)
{
	const struct recorder_options *options = pipeline->options;
	const struct meta *meta = pipeline->source->meta;
	const char *boot_text = meta_fact(meta, FACT_BOOT_ID);
	uint64_t boot_id;

	if (!boot_text || !parse_u64(boot_text, &boot_id))
		boot_id = 0;
	pipeline->keeper.options = (struct keeper_options){
		.source = pipeline->source,
		.store = options->store,
		.recording_id = options->recording_id,
		.boot_id = boot_id,
		.meta = &pipeline->meta,
		.notes = options->notes,
	};
	/* With no notes: the keeper tells what is missing, and more precisely. */
	return binary_set_new(&(struct binary_options){ .store = options->store,
							.live = pipeline->source->is_local,
							.hostname = meta->hostname,
							.kernel_release = meta->os_release,
							.recording_id = options->recording_id,
							.boot_id = boot_id,
							.offline = true },
			      &pipeline->binaries);
}

static struct sonde_error *write_record(struct pipeline *pipeline, const struct record *record)
{
	pipeline->has_unflushed = true;
	return writer_add(pipeline->writer, record->bytes, record->size_bytes);
}

static struct sonde_error *write_wait(void *context, const struct record *record)
{
	struct pipeline *pipeline = context;

	pipeline->summary->samples += record->type == PERF_RECORD_SAMPLE;
	return write_record(pipeline, record);
}

struct sonde_error *pipeline_new(struct record_source *source,
				 const struct recorder_options *options,
				 const struct writer_options *output,
				 struct recorder_summary *summary, struct pipeline **result)
{
	CLEANUP(pipeline_freep) struct pipeline *pipeline = calloc(1, sizeof(*pipeline));

	if (!pipeline)
		return error_no_memory();
	pipeline->options = options;
	pipeline->source = source;
	pipeline->summary = summary;
	pipeline->arch = arch_from_name(source->meta->arch);
	pipeline->started_ns = clock_monotonic_ns();
	TRY(describe_file(&pipeline->meta, source->meta, options));
	TRY(writer_new(output, &pipeline->meta, &pipeline->writer));
	TRY(order_new(source->meta, &pipeline->order));
	TRY(prepare_binaries(pipeline));
	TRY(replay_new(source->meta, pipeline->binaries, &pipeline->replay));
	TRY(unwinder_new(options->notes, &pipeline->unwinder));
	pipeline->wait_stacks_event = wait_stacks_event(source->meta);
	if (pipeline->wait_stacks_event != NO_EVENT)
		TRY(waits_new(&pipeline->meta, write_wait, pipeline, &pipeline->waits));
	*result = TAKE(pipeline);
	return NULL;
}

void pipeline_free(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	waits_free(pipeline->waits);
	unwinder_free(pipeline->unwinder);
	replay_free(pipeline->replay);
	binary_set_free(pipeline->binaries);
	keeper_free(&pipeline->keeper);
	order_free(pipeline->order);
	writer_free(pipeline->writer);
	meta_free(&pipeline->meta);
	buffer_free(&pipeline->flattened);
	free(pipeline);
}

/* A sample's task, and the mapping that its previous address lay in, as the next mostly does. */
struct sample_context {
	struct keeper *keeper;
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
		keeper_use(context->keeper, mapping->binary);
	return context->recent = mapping;
}

static void use_words(struct sample_context *context, const struct words *addresses, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (words_at(addresses, i) < (uint64_t)PERF_CONTEXT_MAX)
			use_address(context, words_at(addresses, i));
}

/* The binary is saved first, so the unwinder finds it even if it is deleted or far away. */
static bool find_mapping(void *context, uint64_t address, struct unwind_mapping *result)
{
	const struct mapping *mapping = use_address(context, address);

	return mapping && !mapping->in_kernel && stack_describe_mapping(mapping, result);
}

static struct sonde_error *unwind(struct pipeline *pipeline, struct sample_context *context,
				  const struct sample *sample, const struct perf_event_attr *attr,
				  struct unwind_chain *chain)
{
	const struct words *recorded = &sample->call_chain;
	size_t user_start = MIN(flatten_user_start(recorded) + 1, recorded->count);

	use_words(context, recorded, flatten_user_start(recorded));
	TRY(unwinder_walk(
		pipeline->unwinder,
		&(struct unwind_sample){
			.arch = pipeline->arch,
			.register_abi = sample->user_registers.abi,
			.register_mask = attr->sample_regs_user,
			.registers = sample->user_registers.values.bytes,
			.has_only_pc_and_sp = sample->origin.event == pipeline->wait_stacks_event &&
					      sample->cpu_mode == PERF_RECORD_MISC_USER,
			.stack = sample->user_stack,
			.stack_bytes = sample->user_stack_bytes,
			.kernel_chain = recorded->bytes + user_start * sizeof(uint64_t),
			.kernel_chain_count = recorded->count - user_start,
			.find_mapping = find_mapping,
			.context = context,
		},
		chain));
	for (size_t i = 0; i < chain->count; i++)
		use_address(context, chain->addresses[i]);
	return NULL;
}

static struct sonde_error *take_wait_stack(struct pipeline *pipeline,
					   struct sample_context *context,
					   const struct sample *sample,
					   const struct perf_event_attr *attr)
{
	struct unwind_chain chain;

	TRY(unwind(pipeline, context, sample, attr, &chain));
	return waits_note_stack(pipeline->waits, sample, &chain);
}

static bool copy_ended_early(const struct sample *sample, const struct perf_event_attr *attr)
{
	return sample->user_stack_bytes < MIN(attr->sample_stack_user, ASSURED_COPY_BYTES);
}

/* Copies that stay in the file are unwound too, to learn which binaries their report will need. */
static struct sonde_error *take_copy(struct pipeline *pipeline, struct sample_context *context,
				     const struct record *record, const struct sample *sample,
				     const struct perf_event_attr *attr)
{
	struct buffer *flattened = &pipeline->flattened;
	struct unwind_chain chain;

	TRY(unwind(pipeline, context, sample, attr, &chain));
	if (chain.end == UNWIND_OUT_OF_STACK && copy_ended_early(sample, attr))
		pipeline->summary->stacks_beyond_gap++;
	else if (chain.end == UNWIND_OUT_OF_STACK)
		pipeline->summary->stacks_beyond_copy++;
	if (!pipeline->options->flatten_stacks)
		return write_record(pipeline, record);

	buffer_clear(flattened);
	flatten_sample(flattened, record, sample, attr, &chain);
	TRY(buffer_check(flattened));
	return write_record(pipeline, &(struct record){ .bytes = (uint8_t *)flattened->bytes.items,
							.size_bytes = flattened->bytes.count });
}

static struct sonde_error *take_sample(struct pipeline *pipeline, const struct record *record)
{
	const struct meta *meta = pipeline->source->meta;
	struct sample_context context = { .keeper = &pipeline->keeper };
	struct sample sample;

	TRY(record_decode_sample(meta, record, &sample));
	if (sample.origin.event == NO_EVENT)
		return error_new(SONDE_ERROR_FORMAT,
				 "a sample came from an event that is not open");
	const struct perf_event_attr *attr = &meta->events.items[sample.origin.event].attr;

	context.task =
		replay_task(pipeline->replay, sample.origin.pid, sample.origin.tid, MOMENT_LATEST);
	if (sample.origin.event == pipeline->wait_stacks_event)
		return take_wait_stack(pipeline, &context, &sample, attr);
	pipeline->summary->samples++;
	use_address(&context, sample.ip);
	if (sample.address)
		use_address(&context, sample.address);
	for (size_t i = 0; i < sample_branch_count(&sample); i++) {
		use_address(&context, sample_branch(&sample, i).from);
		use_address(&context, sample_branch(&sample, i).to);
	}
	if (flatten_applies(attr))
		return take_copy(pipeline, &context, record, &sample, attr);
	use_words(&context, &sample.call_chain, sample.call_chain.count);
	return write_record(pipeline, record);
}

static struct sonde_error *note_mapping(struct pipeline *pipeline, const struct record *record)
{
	struct mmap_record mmap;

	TRY(record_decode_mmap(record, &mmap));
	struct task task = replay_task(pipeline->replay, mmap.pid, mmap.tid, MOMENT_LATEST);
	const struct mapping *mapping =
		space_find(mmap.in_kernel ? task.kernel_space : task.user_space, mmap.start);

	if (!mapping || !mapping->binary)
		return NULL;
	TRY(keeper_note(&pipeline->keeper, mapping->binary, &mmap));
	/* Which code a hardware trace has run through shows only when that is decoded. */
	if (intel_pt_find_event(&pipeline->meta))
		keeper_use(&pipeline->keeper, mapping->binary);
	return NULL;
}

static struct sonde_error *follow_waits(struct pipeline *pipeline, const struct record *record,
					uint64_t time_ns)
{
	struct origin origin;

	TRY(waits_advance(pipeline->waits, time_ns));
	if (record->type == PERF_RECORD_SAMPLE)
		return NULL;
	TRY(record_decode_origin(pipeline->source->meta, record, &origin));
	return waits_note(pipeline->waits, record, &origin);
}

static struct sonde_error *take_ordered(struct pipeline *pipeline)
{
	struct record record;
	uint64_t time_ns;

	while (order_pop(pipeline->order, &record, &time_ns)) {
		if (pipeline->waits)
			TRY(follow_waits(pipeline, &record, time_ns));
		if (record.type == PERF_RECORD_SAMPLE) {
			TRY(take_sample(pipeline, &record));
			continue;
		}
		TRY(replay_apply(pipeline->replay, &record,
				 (struct moment){ time_ns, pipeline->position++ }));
		if (record.type == PERF_RECORD_MMAP2 || record.type == PERF_RECORD_MMAP)
			TRY(note_mapping(pipeline, &record));
		TRY(write_record(pipeline, &record));
	}
	return NULL;
}

/* What is written is in order already, so a round may end anywhere. */
static struct sonde_error *flush(struct pipeline *pipeline)
{
	const struct perf_event_header round_end = { RECORD_FINISHED_ROUND, 0, sizeof(round_end) };

	if (TAKE(pipeline->has_unflushed))
		TRY(writer_add(pipeline->writer, &round_end, sizeof(round_end)));
	pipeline->flushed_ns = clock_monotonic_ns();
	return writer_flush(pipeline->writer);
}

static bool is_brief(const struct pipeline *pipeline)
{
	return clock_monotonic_ns() - pipeline->started_ns < BRIEF_RECORDING_NS;
}

struct sonde_error *pipeline_feed(struct pipeline *pipeline, const void *records, size_t size_bytes)
{
	struct cursor stream = cursor_over(records, size_bytes);
	struct record record;

	while (cursor_left(&stream)) {
		if (framing_next(&stream, &record) != FRAMING_WHOLE)
			return error_new(SONDE_ERROR_FORMAT, "the stream of records is damaged");
		if (record.type > RECORD_FIRST_USER_TYPE && record.type != RECORD_FINISHED_ROUND) {
			TRY(write_record(pipeline, &record));
			continue;
		}
		TRY(order_push(pipeline->order, &record));
		TRY(take_ordered(pipeline));
	}
	if (clock_monotonic_ns() - pipeline->flushed_ns >= FLUSH_INTERVAL_NS)
		TRY(flush(pipeline));
	if (!is_brief(pipeline))
		keeper_save_kernel_symbols(&pipeline->keeper);
	return NULL;
}

struct sonde_error *pipeline_finish(struct pipeline *pipeline, bool is_complete)
{
	bool saves_kernel_symbols = !is_brief(pipeline) || !pipeline->source->is_local;

	order_finish(pipeline->order);
	TRY(take_ordered(pipeline));
	TRY(flush(pipeline));
	if (is_complete)
		TRY(writer_finish(pipeline->writer));
	if (saves_kernel_symbols)
		keeper_save_kernel_symbols(&pipeline->keeper);
	pipeline->summary->losses = replay_losses(pipeline->replay);
	pipeline->summary->size_bytes = writer_size_bytes(pipeline->writer);
	return NULL;
}
