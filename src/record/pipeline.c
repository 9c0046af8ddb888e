#include "record/pipeline.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/parse.h"
#include "collect/cpu_time.h"
#include "collect/heartbeat.h"
#include "perfdata/flatten.h"
#include "perfdata/framing.h"
#include "perfdata/intel_pt.h"
#include "perfdata/wall_clock.h"
#include "record/pipeline_samples.h"
#include "replay/quality.h"

/* About as much of a recording as is lost if sonde is killed. */
#define FLUSH_INTERVAL_NS (100 * NS_PER_MS)

static void adapt_events(struct meta *meta, bool flatten)
{
	uint32_t spent = wait_stacks_event(meta);

	vec_for_each (event, &meta->events) {
		/* Its samples are used up on the way, but other records may still name it. */
		bool is_spent = (size_t)(event - meta->events.items) >= spent &&
				!meta_event_is_dummy(event);

		if (is_spent) {
			event->attr.type = PERF_TYPE_SOFTWARE;
			event->attr.config = PERF_COUNT_SW_DUMMY;
			meta->tracing_data = NULL;
			meta->tracing_data_bytes = 0;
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
		.saves_kernel_code = options->plan->saves_kernel_code,
		/* Each mapping has its build ID, and a list would be of all files' binaries. */
		.meta = options->flight.archive ? NULL : &pipeline->meta,
		.notes = options->notes,
		.spares_store = options->spares_store,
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

static struct sonde_error *write_wait(void *context, const struct record *record)
{
	struct pipeline *pipeline = context;
	struct sample sample;

	if (record->type == PERF_RECORD_SAMPLE) {
		TRY(record_decode_sample(&pipeline->meta, record, &sample));
		pipeline->summary->samples++;
		pipeline->summary->truncations.stacks[truncation_of_chain(&sample.call_chain)]++;
	}
	return pipeline_write(pipeline, record);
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
	pipeline->has_totals = !flight_is_planned(&options->flight);
	pipeline->is_accounting =
		pipeline->has_totals && plan_has_collector(options->plan, COLLECTOR_CPU_TIME);
	pipeline->arch = arch_from_name(source->meta->arch);
	if (given->jit_names)
		TRY(sampled_names_new(given->jit_names, &pipeline->names));
	TRY(describe_file(&pipeline->meta, source->meta, options));
	TRY(output_open(&pipeline->output,
			&(struct flight_options){ options->flight, given->sink, &pipeline->meta,
						  (int)options->plan->compression_level,
						  source->is_local, given->jit_names,
						  options->notes }));
	TRY(order_new(source->meta, &pipeline->order));
	TRY(prepare_binaries(pipeline));
	TRY(live_replay_open(&pipeline->live, source->meta, pipeline->binaries));
	TRY(unwinder_new(options->notes, &pipeline->unwinder));
	if (source->is_local && options->plan->flatten_stacks)
		TRY(live_stacks_new(&pipeline->live_stacks));
	TRY(managed_stacks_new(&pipeline->managed));
	pipeline->wait_stacks_event = wait_stacks_event(source->meta);
	if (pipeline->wait_stacks_event != NO_EVENT) {
		cause_reader_init(&pipeline->causes, source->meta);
		TRY(waits_new(&pipeline->meta, write_wait, pipeline, &pipeline->waits));
	}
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
	live_stacks_free(pipeline->live_stacks);
	managed_stacks_free(pipeline->managed);
	unwinder_free(pipeline->unwinder);
	live_replay_close(&pipeline->live);
	binary_set_free(pipeline->binaries);
	binary_saver_free(&pipeline->saver);
	order_free(pipeline->order);
	output_close(&pipeline->output);
	meta_free(&pipeline->meta);
	buffer_free(&pipeline->flattened);
	buffer_free(&pipeline->definitions);
	free(pipeline);
}

static struct sonde_error *note_mapping(struct pipeline *pipeline, const struct record *record)
{
	struct mmap_record mmap;

	TRY(record_decode_mmap(record, &mmap));
	struct task task = live_replay_task(&pipeline->live, mmap.pid, mmap.tid);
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

/* Without this, memory would grow with every process that has ever run. */
static struct sonde_error *forget_the_dead(struct pipeline *pipeline)
{
	CLEANUP(process_news_free) struct process_news news = { pipeline->newest_ns };

	TRY(live_replay_rebuild(&pipeline->live, &news));
	output_prune(&pipeline->output, &news);
	if (pipeline->names)
		sampled_names_forget_recent(pipeline->names);
	if (pipeline->waits)
		TRY(waits_prune(pipeline->waits, pipeline->live.state));
	return accounts_prune(&pipeline->accounts, pipeline->live.state);
}

static struct sonde_error *flush(struct pipeline *pipeline, bool is_last)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };
	const struct archive *archive = pipeline->output.archive;

	TRY(managed_stacks_expire(pipeline->managed, pipeline->newest_ns));
	if (pipeline->names)
		TRY(sampled_names_build(pipeline->names, &names));
	pipeline->flushed_ns = clock_monotonic_ns();
	TRY(output_flush(&pipeline->output, &names, is_last));
	if (archive && archive_is_between_files(archive)) {
		sampled_names_start_over(pipeline->names);
		managed_stacks_start_over(pipeline->managed);
	}
	return NULL;
}

static struct sonde_error *take_record(struct pipeline *pipeline, const struct record *record,
				       uint64_t time_ns)
{
	/* An archive's owner knows these, and can tell when they have gone. */
	if (record->type == PERF_RECORD_CGROUP && pipeline->output.archive)
		return NULL;
	pipeline->accounts.exits += record->type == PERF_RECORD_EXIT;
	if (pipeline->waits)
		TRY(follow_waits(pipeline, record, time_ns));
	TRY(live_replay_apply(&pipeline->live, record, time_ns));
	if (record->type == PERF_RECORD_SAMPLE)
		return pipeline_take_sample(pipeline, record);
	if (record->type == PERF_RECORD_MMAP2 || record->type == PERF_RECORD_MMAP)
		TRY(note_mapping(pipeline, record));
	if (live_replay_is_stale(&pipeline->live))
		TRY(forget_the_dead(pipeline));
	return record->type == RECORD_HEARTBEAT ? NULL : pipeline_write(pipeline, record);
}

static struct sonde_error *take_ordered(struct pipeline *pipeline)
{
	struct flight *flight = pipeline->output.flight;
	struct archive *archive = pipeline->output.archive;
	struct record record;
	uint64_t time_ns;

	while (order_pop(pipeline->order, &record, &time_ns)) {
		pipeline->newest_ns = MAX(pipeline->newest_ns, time_ns);
		if (flight)
			flight_advance(flight, time_ns);
		if (archive && archive_advance(archive, time_ns))
			TRY(flush(pipeline, false));
		TRY(take_record(pipeline, &record, time_ns));
		if (flight && flight_is_due(flight))
			TRY(flush(pipeline, false) ?: flight_cut(flight));
	}
	return NULL;
}

static struct sonde_error *take_call(struct pipeline *pipeline, const struct record *record)
{
	struct call_sink *calls = pipeline->options->calls;

	if (!calls)
		return NULL;
	TRY(call_sink_take(calls, record));
	if (calls->slow_end_ns && pipeline->output.flight)
		flight_request(pipeline->output.flight, TAKE(calls->slow_end_ns));
	return NULL;
}

static void note_size(struct pipeline *pipeline)
{
	if (pipeline->output.writer)
		pipeline->summary->size_bytes = writer_size_bytes(pipeline->output.writer);
}

struct sonde_error *pipeline_feed(struct pipeline *pipeline, const void *records, size_t size_bytes)
{
	struct cursor stream = cursor_over(records, size_bytes);
	struct record record, last_sample = { 0 };

	while (cursor_left(&stream)) {
		if (framing_next(&stream, &record) != FRAMING_WHOLE)
			return error_new(SONDE_ERROR_FORMAT, "the stream of records is damaged");
		if (record_is_of_calls(&record)) {
			TRY(take_call(pipeline, &record));
			continue;
		}
		if (record_is_managed(&record)) {
			TRY(managed_stacks_add(pipeline->managed, &record));
			continue;
		}
		if (record.type > RECORD_FIRST_USER_TYPE && record.type != RECORD_FINISHED_ROUND) {
			bool is_spent;

			TRY(accounts_add_record(&pipeline->accounts, &record, &is_spent));
			if (!is_spent)
				TRY(pipeline_write(pipeline, &record));
			continue;
		}
		if (record.type == PERF_RECORD_SAMPLE)
			last_sample = record;
		TRY(order_push(pipeline->order, &record));
		TRY(take_ordered(pipeline));
	}
	/* An archive has its own times to flush, and its records come too late for a preview. */
	if (pipeline->output.archive)
		return NULL;
	if (last_sample.bytes && pipeline->live_stacks)
		TRY(pipeline_preview_stack(pipeline, &last_sample));
	if (clock_monotonic_ns() - pipeline->flushed_ns >= FLUSH_INTERVAL_NS)
		TRY(flush(pipeline, false));
	note_size(pipeline);
	return NULL;
}

static struct sonde_error *write_totals(struct pipeline *pipeline)
{
	CLEANUP(buffer_free) struct buffer records = { 0 };
	struct builder builder = pipeline_builder(pipeline, &records);
	struct record record;

	if (pipeline->is_accounting)
		accounts_close(&pipeline->accounts, live_replay_losses(&pipeline->live), &builder);
	if (pipeline->summary->unread_stacks)
		build_number_fact(&records, FACT_UNREAD_STACKS, pipeline->summary->unread_stacks);
	TRY(buffer_check(&records));
	for (struct cursor rest = cursor_over(records.bytes.items, records.bytes.count);
	     framing_next(&rest, &record) == FRAMING_WHOLE;) {
		pipeline->summary->unsampled_entries += record.type == PERF_RECORD_SAMPLE;
		TRY(pipeline_write(pipeline, &record));
	}
	return NULL;
}

struct sonde_error *pipeline_finish(struct pipeline *pipeline, bool is_complete)
{
	order_finish(pipeline->order);
	TRY(take_ordered(pipeline));
	if (is_complete && pipeline->has_totals)
		TRY(write_totals(pipeline));
	TRY(flush(pipeline, true));
	TRY(output_finish(&pipeline->output, is_complete));
	pipeline->summary->losses = live_replay_losses(&pipeline->live);
	note_size(pipeline);
	return NULL;
}
