#include "record/pipeline.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/parse.h"
#include "collect/cpu_time.h"
#include "perfdata/build.h"
#include "perfdata/flatten.h"
#include "perfdata/framing.h"
#include "perfdata/intel_pt.h"
#include "perfdata/order.h"
#include "perfdata/wall_clock.h"
#include "record/accounts.h"
#include "record/binary_saver.h"
#include "record/sampled_names.h"
#include "record/waits.h"
#include "replay/stack.h"

/* About as much of a recording as is lost if sonde is killed. */
#define FLUSH_INTERVAL_NS (100 * NS_PER_MS)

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
	struct binary_saver saver;
	const struct arch *arch;
	struct unwinder *unwinder;
	struct buffer flattened;
	/* Both are null unless the recording carries names. */
	struct jit_names *jit_names;
	struct sampled_names *names;
	/* Null and NO_EVENT unless time off the CPU is sampled. */
	struct waits *waits;
	uint32_t wait_stacks_event;
	bool is_accounting;
	struct accounts accounts;
	uint64_t newest_ns;

	/* What the file says. It borrows from the source's and from the options. */
	struct meta meta;
	struct writer *writer;
	bool has_unflushed;
	uint64_t flushed_ns;
};

static void adapt_events(struct meta *meta, bool flatten)
{
	uint32_t spent = wait_stacks_event(meta);

	vec_for_each (event, &meta->events) {
		/* Its samples are used up on the way, but other records may still name it. */
		bool is_spent = (size_t)(event - meta->events.items) == spent;

		if (is_spent) {
			event->attr.config = PERF_COUNT_SW_DUMMY;
			event->name = "dummy";
		}
		if ((flatten || is_spent) && flatten_applies(&event->attr))
			flatten_attr(&event->attr);
	}
}

static struct sonde_error *describe_file(struct meta *to, const struct meta *from,
					 const struct recorder_options *options)
{
	char id[24];

	TRY(meta_borrow(to, from));
	adapt_events(to, options->plan->flatten_stacks);
	TRY(vec_append(&to->command_line, options->plan->command_line.items,
		       options->plan->command_line.count));
	if (wait_stacks_event(from) != NO_EVENT)
		TRY(meta_add_fact(to, FACT_WALL_CLOCK, "1"));
	if (!options->is_fleeting)
		TRY(meta_add_fact(to, FACT_NAMES_VERSION, NAMES_VERSION));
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
	pipeline->saver.options = (struct binary_saver_options){
		.source = pipeline->source,
		.store = options->store,
		.recording_id = options->recording_id,
		.boot_id = boot_id,
		.meta = &pipeline->meta,
		.notes = options->notes,
	};
	/* With no notes: the saver tells what is missing, and more precisely. */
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

struct sonde_error *pipeline_new(const struct pipeline_options *given, struct pipeline **result)
{
	const struct recorder_options *options = given->recorder;
	struct record_source *source = given->source;
	CLEANUP(pipeline_freep) struct pipeline *pipeline = calloc(1, sizeof(*pipeline));

	if (!pipeline)
		return error_no_memory();
	pipeline->options = options;
	pipeline->source = source;
	pipeline->summary = given->summary;
	pipeline->jit_names = given->jit_names;
	vec_for_each (name, &options->plan->collectors)
		pipeline->is_accounting |= equal_string(*name, COLLECTOR_CPU_TIME);
	pipeline->arch = arch_from_name(source->meta->arch);
	if (given->jit_names)
		TRY(sampled_names_new(given->jit_names, &pipeline->names));
	TRY(describe_file(&pipeline->meta, source->meta, options));
	TRY(writer_new(&given->output, &pipeline->meta, &pipeline->writer));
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
	accounts_free(&pipeline->accounts);
	waits_free(pipeline->waits);
	sampled_names_free(pipeline->names);
	unwinder_free(pipeline->unwinder);
	replay_free(pipeline->replay);
	binary_set_free(pipeline->binaries);
	binary_saver_free(&pipeline->saver);
	order_free(pipeline->order);
	writer_free(pipeline->writer);
	meta_free(&pipeline->meta);
	buffer_free(&pipeline->flattened);
	free(pipeline);
}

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

	if (mapping && mapping->binary && context->pipeline->names)
		sampled_names_add(context->pipeline->names, mapping, address);
}

/* As a reader takes them: each part of a chain has a leaf, and then addresses just past calls. */
static void use_chain(struct sample_context *context, const struct words *chain, size_t count)
{
	bool is_return = false;

	for (size_t i = 0; i < count; i++) {
		uint64_t word = words_at(chain, i);

		if (word < (uint64_t)PERF_CONTEXT_MAX)
			use_code(context, word - is_return);
		is_return = word < (uint64_t)PERF_CONTEXT_MAX;
	}
}

/* The binary is saved first, so the unwinder finds it even if it is deleted or far away. */
static const struct mapping *find_mapping(void *context, uint64_t address)
{
	return use_address(context, address);
}

static struct sonde_error *unwind(struct pipeline *pipeline, struct sample_context *context,
				  const struct sample *sample, const struct perf_event_attr *attr,
				  struct unwind_chain *chain)
{
	const struct words *recorded = &sample->call_chain;
	size_t user_start = MIN(flatten_user_start(recorded) + 1, recorded->count);
	struct stack_copy copy = {
		.arch = pipeline->arch,
		.sample = sample,
		.attr = attr,
		.kernel_chain = { recorded->bytes + user_start * sizeof(uint64_t),
				  recorded->count - user_start },
		.has_only_pc_and_sp = sample->origin.event == pipeline->wait_stacks_event &&
				      sample->cpu_mode == PERF_RECORD_MISC_USER,
		.find_mapping = find_mapping,
		.context = context,
	};

	use_chain(context, recorded, flatten_user_start(recorded));
	TRY(stack_copy_unwind(&copy, pipeline->unwinder, chain));
	use_chain(context, &(struct words){ (const uint8_t *)chain->addresses }, chain->count);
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
	if (!pipeline->options->plan->flatten_stacks)
		return write_record(pipeline, record);

	buffer_clear(flattened);
	flatten_sample(
		flattened, record, sample, attr,
		&(struct user_chain){ chain.addresses, chain.count, chain.end != UNWIND_ROOT });
	TRY(buffer_check(flattened));
	return write_record(pipeline, &(struct record){ .bytes = (uint8_t *)flattened->bytes.items,
							.size_bytes = flattened->bytes.count });
}

static struct sonde_error *take_sample(struct pipeline *pipeline, const struct record *record)
{
	const struct meta *meta = pipeline->source->meta;
	struct sample_context context = { pipeline };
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
	if (pipeline->is_accounting && sample.origin.event == 0)
		TRY(accounts_add_sample(&pipeline->accounts, &sample));
	use_code(&context, sample.ip);
	if (sample.address)
		use_address(&context, sample.address);
	for (size_t i = 0; i < sample_branch_count(&sample); i++) {
		use_code(&context, sample_branch(&sample, i).from);
		use_code(&context, sample_branch(&sample, i).to);
	}
	if (flatten_applies(attr))
		return take_copy(pipeline, &context, record, &sample, attr);
	use_chain(&context, &sample.call_chain, sample.call_chain.count);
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
	TRY(binary_saver_note(&pipeline->saver, mapping->binary, &mmap));
	/* Which code a hardware trace has run through shows only when that is decoded. */
	if (intel_pt_find_event(&pipeline->meta))
		binary_saver_use(&pipeline->saver, mapping->binary);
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
		pipeline->accounts.exits += record.type == PERF_RECORD_EXIT;
		pipeline->newest_ns = MAX(pipeline->newest_ns, time_ns);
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

static struct sonde_error *write_names(struct pipeline *pipeline, bool is_last)
{
	CLEANUP(buffer_free) struct buffer facts = { 0 };
	struct record record;

	TRY(sampled_names_build(pipeline->names, is_last, &facts));
	for (struct cursor rest = cursor_over(facts.bytes.items, facts.bytes.count);
	     framing_next(&rest, &record) == FRAMING_WHOLE;)
		TRY(write_record(pipeline, &record));
	return NULL;
}

/*
 * What is written is in order already, so a round may end anywhere. A reader holds a round's
 * samples until it has ended, so even from a pipe it has their names in time.
 */
static struct sonde_error *flush(struct pipeline *pipeline, bool is_last)
{
	if (pipeline->names)
		TRY(write_names(pipeline, is_last));
	if (TAKE(pipeline->has_unflushed))
		TRY(writer_end_round(pipeline->writer));
	pipeline->flushed_ns = clock_monotonic_ns();
	return writer_flush(pipeline->writer);
}

struct sonde_error *pipeline_feed(struct pipeline *pipeline, const void *records, size_t size_bytes)
{
	struct cursor stream = cursor_over(records, size_bytes);
	struct record record;

	while (cursor_left(&stream)) {
		if (framing_next(&stream, &record) != FRAMING_WHOLE)
			return error_new(SONDE_ERROR_FORMAT, "the stream of records is damaged");
		if (record.type > RECORD_FIRST_USER_TYPE && record.type != RECORD_FINISHED_ROUND) {
			bool is_spent;

			TRY(accounts_add_record(&pipeline->accounts, &record, &is_spent));
			if (!is_spent)
				TRY(write_record(pipeline, &record));
			continue;
		}
		TRY(order_push(pipeline->order, &record));
		TRY(take_ordered(pipeline));
	}
	if (clock_monotonic_ns() - pipeline->flushed_ns >= FLUSH_INTERVAL_NS)
		TRY(flush(pipeline, false));
	return NULL;
}

static struct sonde_error *close_accounts(struct pipeline *pipeline)
{
	const struct meta_event *event = &pipeline->meta.events.items[0];
	CLEANUP(buffer_free) struct buffer records = { 0 };
	struct builder builder = { &records, &event->attr,
				   event->ids.count ? event->ids.items[0] : 0,
				   pipeline->newest_ns };
	struct record record;

	accounts_close(&pipeline->accounts, replay_losses(pipeline->replay), &builder);
	TRY(buffer_check(&records));
	for (struct cursor rest = cursor_over(records.bytes.items, records.bytes.count);
	     framing_next(&rest, &record) == FRAMING_WHOLE;) {
		pipeline->summary->unsampled_entries += record.type == PERF_RECORD_SAMPLE;
		TRY(write_record(pipeline, &record));
	}
	return NULL;
}

struct sonde_error *pipeline_finish(struct pipeline *pipeline, bool is_complete)
{
	order_finish(pipeline->order);
	TRY(take_ordered(pipeline));
	if (is_complete && pipeline->is_accounting)
		TRY(close_accounts(pipeline));
	TRY(flush(pipeline, true));
	if (is_complete)
		TRY(writer_finish(pipeline->writer));
	if (pipeline->jit_names)
		notes_demote(pipeline->options->notes, jit_names_store_maps(pipeline->jit_names));
	pipeline->summary->losses = replay_losses(pipeline->replay);
	pipeline->summary->size_bytes = writer_size_bytes(pipeline->writer);
	return NULL;
}
