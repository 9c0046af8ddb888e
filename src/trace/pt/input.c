#include "trace/pt/input.h"

#include "perfdata/file/reader.h"
#include "replay/survey.h"
#include "trace/pt/cut.h"

static uint64_t owner_key(uint32_t cpu, int32_t tid)
{
	return cpu != NO_CPU ? cpu : (uint64_t)(uint32_t)tid << 32 | NO_CPU;
}

static struct sonde_error *find_stream(struct pt_input *input, uint32_t cpu, int32_t tid,
				       struct pt_stream **stream)
{
	struct index_map_entry *entry;
	bool is_new;

	TRY(vec_reserve(&input->streams, 1));
	TRY(index_map_insert(&input->stream_of_owner, owner_key(cpu, tid), &entry, &is_new));
	if (is_new) {
		entry->value = input->streams.count++;
		input->streams.items[entry->value] = (struct pt_stream){ cpu, tid };
	}
	*stream = &input->streams.items[entry->value];
	return NULL;
}

static struct sonde_error *take_piece(struct pt_input *input, const struct record *record,
				      bool stays_in_place)
{
	struct aux_record piece;
	struct pt_stream *stream;

	TRY(aux_decode(record, &piece));
	if (!piece.size_bytes)
		return NULL;
	if (!stays_in_place)
		piece.bytes = arena_copy(&input->arena, piece.bytes, piece.size_bytes);
	if (!piece.bytes)
		return error_no_memory();
	TRY(find_stream(input, piece.cpu, piece.tid, &stream));
	return vec_push(&stream->pieces, piece);
}

static struct sonde_error *take_fill_report(struct pt_input *input, const struct record *record,
					    const struct origin *origin)
{
	struct cursor body = record_body(record);
	uint64_t offset = cursor_u64(&body), end = offset + cursor_u64(&body);
	uint64_t flags = cursor_u64(&body);
	struct pt_stream *stream;

	TRY(cursor_check(&body, "a report on the hardware trace"));
	if (!(flags & PERF_AUX_FLAG_TRUNCATED))
		return NULL;
	TRY(find_stream(input, input->setup.is_per_cpu ? origin->cpu : NO_CPU, origin->tid,
			&stream));
	return vec_push(&stream->losses, end);
}

static struct sonde_error *take_sideband(struct pt_input *input, const struct record *record)
{
	struct pt_stream *stream;
	struct origin origin;

	TRY(record_decode_origin(input->recording->meta, record, &origin));
	if (record->type == PERF_RECORD_AUX)
		return take_fill_report(input, record, &origin);
	if (!input->setup.is_per_cpu || origin.cpu == NO_CPU)
		return index_map_set(&input->pid_of_tid, origin.tid, origin.pid);
	input->has_switches |= record->type != PERF_RECORD_ITRACE_START;
	TRY(find_stream(input, origin.cpu, NO_PID, &stream));
	return schedule_add(&stream->schedule, record, &origin);
}

static struct sonde_error *take_record(struct pt_input *input, const struct record *record,
				       bool stays_in_place)
{
	switch (record->type) {
	case RECORD_AUXTRACE_INFO:
		input->has_setup = true;
		return intel_pt_decode_setup(record, &input->setup);
	case RECORD_AUXTRACE:
		return take_piece(input, record, stays_in_place);
	case PERF_RECORD_AUX:
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return take_sideband(input, record);
	default:
		return NULL;
	}
}

/* A file is read twice, so that its trace need not be copied. */
static struct sonde_error *read_records(struct pt_input *input, struct recording *recording)
{
	CLEANUP(survey_free) struct survey survey = { 0 };
	struct reader *reader = recording->reader;
	bool is_file = reader_can_rewind(reader);
	struct record record;

	if (is_file) {
		TRY(survey_recording(recording, &survey));
		reader_rewind(reader);
	}
	for (;;) {
		TRY(is_file ? reader_next(reader, &record) : recording_next(recording, &record));
		if (!record.bytes)
			return NULL;
		TRY_WRAP(take_record(input, &record, is_file && reader_is_in_place(reader)), "%s",
			 reader_name(reader));
	}
}

static void warn_of_doubts(const struct pt_input *input)
{
	struct notes *notes = input->recording->notes;

	if (!input->has_times)
		notes_warn(notes, "the trace has no timestamps, so each branch counts as 1 ns");
	if (input->setup.is_per_cpu && !(input->has_switches && input->has_times))
		notes_warn(notes,
			   "the recording does not tell when threads took turns on a CPU, so "
			   "their calls may be mixed up\n"
			   "record with --switch-events, or with --per-thread");
}

struct sonde_error *pt_input_read(struct pt_input *input, struct recording *recording)
{
	input->recording = recording;
	TRY(read_records(input, recording));
	if (!input->has_setup)
		return error_new(SONDE_ERROR_FORMAT, "%s does not describe its Intel PT trace",
				 reader_name(recording->reader));
	vec_for_each (event, &recording->meta->events)
		if (event->attr.type == input->setup.pmu_type)
			input->config = event->attr.config;
	input->has_times = input->setup.has_clock && input->config & INTEL_PT_TSC;
	warn_of_doubts(input);
	vec_for_each (stream, &input->streams) {
		schedule_sort(&stream->schedule);
		TRY(pt_cut_stream(input, stream));
	}
	return NULL;
}

void pt_input_free(struct pt_input *input)
{
	vec_for_each (stream, &input->streams) {
		vec_free(&stream->schedule);
		vec_free(&stream->chunks);
		vec_free(&stream->pieces);
		vec_free(&stream->losses);
	}
	vec_free(&input->streams);
	index_map_free(&input->stream_of_owner);
	index_map_free(&input->pid_of_tid);
	arena_free(&input->arena);
}

struct time_slice pt_input_thread(const struct pt_input *input, const struct pt_stream *stream,
				  uint64_t time_ns, bool starts)
{
	const struct time_slice *slice = schedule_find(&stream->schedule, time_ns, starts);
	const uint32_t *pid = index_map_find(&input->pid_of_tid, stream->tid);

	return slice ? *slice
		     : (struct time_slice){ .pid = pid ? (int32_t)*pid : stream->tid,
					    .tid = stream->tid };
}
