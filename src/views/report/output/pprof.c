/* pprof's profile.proto, in gzip. It has every name and line, so that readers need no binaries. */
#include "views/report/output/pprof.h"

#include "base/index.h"
#include "base/stages.h"
#include "binary/binary.h"
#include "format/gzip.h"
#include "format/protobuf.h"
#include "views/report/output/writers.h"

/* The numbers of the fields, by message. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_TYPE = 14,

	VALUE_TYPE = 1,
	VALUE_UNIT = 2,

	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE = 2,
	SAMPLE_LABEL = 3,

	LABEL_KEY = 1,
	LABEL_STRING = 2,
	LABEL_NUMBER = 3,

	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_INLINE_FRAMES = 10,

	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4,

	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,

	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4,
	FUNCTION_START_LINE = 5,
};

enum {
	/* About as many frames make a piece of the file. */
	BATCH_FRAMES = 1 << 18
};

struct known_location {
	/* 0 until first needed. */
	uint32_t id : 31;
	/* As in its frame, which is too large to read for every stack. */
	bool inlined : 1;
};

struct pprof_writer {
	const struct report *report;
	const struct profile *profile;
	/* If not null, they take the place of the threads' labels. */
	const string_vec *labels;
	/* Like any buffer, it remembers that memory ran out, here also for the tables below. */
	struct buffer out;
	struct intern_table strings;

	/* Each is written after the last message that refers to it. An ID is an index plus one. */
	struct index_map function_index, mapping_index;
	/* For each frame, the location that it is the innermost of. */
	VEC(struct known_location) location_of_frame;
	uint32_t location_count;
	/* The frames of each location in turn, innermost first; and a frame of each function. */
	u32_vec location_frames, functions;
	VEC(const struct binary *) mappings;

	/* The encoded labels of each task, or those of all samples, and where each set starts. */
	struct buffer label_sets;
	VEC(size_t) label_starts;
	/* Those that are yet to be written. */
	const struct profile_entry *entries;
	size_t entry_count;
	struct gzip_writer gzip;
};

static void pprof_writer_free(struct pprof_writer *writer)
{
	buffer_free(&writer->out);
	intern_table_free(&writer->strings);
	vec_free(&writer->location_of_frame);
	index_map_free(&writer->function_index);
	index_map_free(&writer->mapping_index);
	vec_free(&writer->location_frames);
	vec_free(&writer->functions);
	vec_free(&writer->mappings);
	buffer_free(&writer->label_sets);
	vec_free(&writer->label_starts);
}

static uint32_t string_id(struct pprof_writer *writer, const char *text)
{
	uint32_t id = 0;

	if (text && error_discard(intern_bytes(&writer->strings, text, strlen(text), &id)))
		writer->out.failed = true;
	return id;
}

static void put_string(struct pprof_writer *writer, unsigned int field, const char *text)
{
	protobuf_varint(&writer->out, field, string_id(writer, text));
}

static const struct profile_event *event_at(const struct pprof_writer *writer, size_t position)
{
	return &writer->profile->events.items[writer->report->events.items[position]];
}

/* A lone clock has the names that Go gives it, which profile stores know. */
static void name_type(const struct pprof_writer *writer, size_t position, enum weight_kind kind,
		      struct buffer *name)
{
	const struct profile_event *event = event_at(writer, position);
	size_t count = writer->report->events.count, namesakes = 0;

	if (count == 1 && kind == WEIGHT_SAMPLES) {
		buffer_append_string(name, "samples");
		return;
	}
	if (count == 1 && event->is_clock) {
		buffer_append_string(name, writer->profile->quality.wall_clock ? "wall" : "cpu");
		return;
	}
	for (size_t i = 0; i < position; i++)
		namesakes += event_at(writer, i)->name == event->name;
	buffer_append_string(name, event->name);
	if (namesakes)
		buffer_printf(name, "_%zu", namesakes + 1);
	if (kind == WEIGHT_SAMPLES)
		buffer_append_string(name, "_samples");
}

/* Returns the ID of the type's name. */
static uint32_t put_type(struct pprof_writer *writer, unsigned int field, size_t position,
			 enum weight_kind kind)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	bool is_time = kind == WEIGHT_PERIOD && event_at(writer, position)->is_clock;
	size_t start = protobuf_begin(&writer->out, field);

	name_type(writer, position, kind, &name);
	writer->out.failed |= name.failed;

	uint32_t id = string_id(writer, buffer_string(&name));
	protobuf_varint(&writer->out, VALUE_TYPE, id);
	put_string(writer, VALUE_UNIT, is_time ? "nanoseconds" : "count");
	protobuf_end(&writer->out, start);
	return id;
}

/* Readers open on the first event that has samples. */
static void put_types(struct pprof_writer *writer)
{
	size_t count = writer->report->events.count, first = 0;

	for (size_t i = count; i-- > 0;)
		if (event_at(writer, i)->total.samples)
			first = i;
	for (size_t i = 0; i < count; i++) {
		struct profile_weight total = event_at(writer, i)->total;
		uint32_t samples = put_type(writer, PROFILE_SAMPLE_TYPE, i, WEIGHT_SAMPLES);
		uint32_t period = put_type(writer, PROFILE_SAMPLE_TYPE, i, WEIGHT_PERIOD);

		if (i != first)
			continue;
		protobuf_varint(&writer->out, PROFILE_DEFAULT_TYPE,
				writer->report->rows.weight == WEIGHT_SAMPLES ? samples : period);
		put_type(writer, PROFILE_PERIOD_TYPE, i, WEIGHT_PERIOD);
		protobuf_varint(&writer->out, PROFILE_PERIOD, total.period / MAX(total.samples, 1));
	}
}

static void put_label(struct pprof_writer *writer, const char *key, unsigned int field,
		      uint64_t value)
{
	size_t start = protobuf_begin(&writer->label_sets, SAMPLE_LABEL);

	protobuf_varint(&writer->label_sets, LABEL_KEY, string_id(writer, key));
	protobuf_varint(&writer->label_sets, field, value);
	protobuf_end(&writer->label_sets, start);
}

static bool is_shown(const struct report *report, uint32_t event)
{
	vec_for_each (shown, &report->events)
		if (*shown == event)
			return true;
	return false;
}

/* A task with no sample in the file gets none, so that its name stays out of that. */
static struct sonde_error *put_task_labels(struct pprof_writer *writer)
{
	const struct profile *profile = writer->profile;
	CLEANUP(vec_free) VEC(bool) is_used = { 0 };

	TRY(vec_resize(&is_used, profile->tasks.count));
	vec_for_each (entry, &profile->entries)
		is_used.items[entry->task] |= is_shown(writer->report, entry->event);
	vec_for_each (task, &profile->tasks) {
		TRY(vec_push(&writer->label_starts, writer->label_sets.bytes.count));
		if (!is_used.items[task - profile->tasks.items])
			continue;
		put_label(writer, "comm", LABEL_STRING, string_id(writer, task->comm));
		put_label(writer, "pid", LABEL_NUMBER,
			  generation_distinct_id(task->pid, task->generation.pid));
		put_label(writer, "tid", LABEL_NUMBER,
			  generation_distinct_id(task->tid, task->generation.tid));
	}
	return NULL;
}

static struct sonde_error *put_common_labels(struct pprof_writer *writer)
{
	const string_vec *labels = writer->labels;

	for (size_t i = 0; i < labels->count; i += 2)
		put_label(writer, labels->items[i], LABEL_STRING,
			  string_id(writer, labels->items[i + 1]));
	return vec_push(&writer->label_starts, 0);
}

static struct sonde_error *encode_labels(struct pprof_writer *writer)
{
	TRY(writer->labels ? put_common_labels(writer) : put_task_labels(writer));
	TRY(vec_push(&writer->label_starts, writer->label_sets.bytes.count));
	return buffer_check(&writer->label_sets);
}

/* Locations are numbered in order. All the rest can be done for many batches at once. */
struct sample_batch {
	const struct profile_entry *entries;
	/* Those of the locations of each entry in turn, and how many each has: 0 if it is not
	 * shown. */
	u32_vec ids, depths;
	struct buffer plain;
	struct gzip_piece piece;
};

static void sample_batch_free(struct sample_batch *batch)
{
	vec_free(&batch->ids);
	vec_free(&batch->depths);
	buffer_free(&batch->plain);
	gzip_piece_free(&batch->piece);
}

/* A location is one address: a frame, with those that are inlined into it. */
static size_t location_length(const struct profile *profile, const uint32_t *frames)
{
	size_t length = 1;

	while (profile->frames.items[frames[length - 1]].inlined)
		length++;
	return length;
}

static struct sonde_error *take_stack(struct pprof_writer *writer, const u32_vec *frames,
				      struct sample_batch *batch)
{
	size_t depth = 0;

	TRY(vec_reserve(&batch->ids, frames->count));
	for (size_t i = 0, length; i < frames->count; i += length) {
		const uint32_t *frame = &frames->items[i];
		struct known_location *known = &writer->location_of_frame.items[*frame];

		length = known->id && !known->inlined ? 1 : location_length(writer->profile, frame);
		if (!known->id) {
			TRY(vec_append(&writer->location_frames, frame, length));
			*known = (struct known_location){ ++writer->location_count, length > 1 };
		}
		batch->ids.items[batch->ids.count + depth++] = known->id;
	}
	batch->ids.count += depth;
	return vec_push(&batch->depths, depth);
}

static struct sonde_error *take_samples(void *context, void *taken, bool *is_last)
{
	struct pprof_writer *writer = context;
	struct sample_batch *batch = taken;
	CLEANUP(stack_group_free) struct stack_group group = { 0 };

	batch->entries = writer->entries;
	batch->ids.count = batch->depths.count = 0;
	while (writer->entry_count && batch->ids.count < BATCH_FRAMES) {
		group.count = MIN(writer->entry_count, STACK_GROUP_SIZE);
		for (size_t i = 0; i < group.count; i++) {
			const struct profile_entry *entry = writer->entries++;

			group.leaves[i] = is_shown(writer->report, entry->event) ? entry->node : 0;
		}
		writer->entry_count -= group.count;
		TRY(stack_table_list_group(&writer->profile->stacks, &group));
		for (size_t i = 0; i < group.count; i++)
			TRY(take_stack(writer, &group.frames[i], batch));
	}
	*is_last = !writer->entry_count;
	return NULL;
}

static void put_sample(const struct pprof_writer *writer, const struct profile_entry *entry,
		       const uint32_t *ids, size_t depth, struct buffer *out)
{
	const size_t *labels = &writer->label_starts.items[writer->labels ? 0 : entry->task];
	size_t start = protobuf_begin(out, PROFILE_SAMPLE);

	protobuf_packed(out, SAMPLE_LOCATION, ids, depth);
	vec_for_each (event, &writer->report->events) {
		protobuf_varint(out, SAMPLE_VALUE,
				*event == entry->event ? entry->weight.samples : 0);
		protobuf_varint(out, SAMPLE_VALUE,
				*event == entry->event ? entry->weight.period : 0);
	}
	buffer_append(out, buffer_string(&writer->label_sets) + labels[0], labels[1] - labels[0]);
	protobuf_end(out, start);
}

static void put_samples(const struct pprof_writer *writer, const struct sample_batch *batch,
			struct buffer *out)
{
	size_t first = 0;

	for (size_t i = 0; i < batch->depths.count; first += batch->depths.items[i++])
		if (batch->depths.items[i])
			put_sample(writer, &batch->entries[i], &batch->ids.items[first],
				   batch->depths.items[i], out);
}

static struct sonde_error *put_line(struct pprof_writer *writer, uint32_t frame_index)
{
	const struct profile_frame *frame = &writer->profile->frames.items[frame_index];
	size_t start = protobuf_begin(&writer->out, LOCATION_LINE);
	uint32_t index;

	TRY_INDEX(index_map, &writer->function_index,
		  pair_key(frame->function, string_id(writer, frame->file)), &writer->functions,
		  &index, frame_index);
	protobuf_varint(&writer->out, LINE_FUNCTION, index + 1);
	protobuf_varint(&writer->out, LINE_NUMBER, frame->line);
	protobuf_end(&writer->out, start);
	return NULL;
}

static struct sonde_error *find_mapping(struct pprof_writer *writer, const struct binary *binary,
					uint32_t *index)
{
	TRY_INDEX(index_map, &writer->mapping_index, binary_index(binary), &writer->mappings, index,
		  binary);
	return NULL;
}

/*
 * Readers take the first mapping for the program, and show its name as the title. An interpreter
 * may have no frame of its own, and then a null binary stands for it.
 */
static struct sonde_error *find_program(struct pprof_writer *writer)
{
	uint32_t index;

	vec_for_each (frame, &writer->profile->frames)
		if (frame->binary && binary_get_kind(frame->binary) == BINARY_ELF &&
		    !strstr(binary_name(frame->binary), ".so"))
			return find_mapping(writer, frame->binary, &index);
	return writer->profile->entries.count ? vec_push(&writer->mappings, NULL) : NULL;
}

/* The command of the stack that has the most samples. */
static const char *hottest_command(const struct profile *profile)
{
	const struct profile_entry *hottest = profile->entries.items;

	vec_for_each (entry, &profile->entries)
		if (entry->weight.samples > hottest->weight.samples)
			hottest = entry;
	return profile->tasks.items[hottest->task].comm;
}

static struct sonde_error *put_location(struct pprof_writer *writer, uint32_t id,
					const uint32_t *frames, size_t length)
{
	const struct profile_frame *frame = &writer->profile->frames.items[*frames];
	size_t start = protobuf_begin(&writer->out, PROFILE_LOCATION);
	uint32_t mapping;

	protobuf_varint(&writer->out, LOCATION_ID, id);
	if (frame->binary) {
		TRY(find_mapping(writer, frame->binary, &mapping));
		protobuf_varint(&writer->out, LOCATION_MAPPING, mapping + 1);
	}
	protobuf_varint(&writer->out, LOCATION_ADDRESS, frame->address);
	for (size_t i = 0; i < length; i++)
		TRY(put_line(writer, frames[i]));
	protobuf_end(&writer->out, start);
	return NULL;
}

/* With no system name, readers leave the name as it is. */
static void put_function(struct pprof_writer *writer, size_t index)
{
	const struct profile *profile = writer->profile;
	const struct profile_frame *frame = &profile->frames.items[writer->functions.items[index]];
	size_t start = protobuf_begin(&writer->out, PROFILE_FUNCTION);

	protobuf_varint(&writer->out, FUNCTION_ID, index + 1);
	put_string(writer, FUNCTION_NAME, profile->functions.items[frame->function].name);
	put_string(writer, FUNCTION_FILE, frame->file);
	/* Go's compiler finds a call by how far its line is from this one. */
	protobuf_varint(&writer->out, FUNCTION_START_LINE, frame->start_line);
	protobuf_end(&writer->out, start);
}

/* Addresses are the binary's own, so a mapping starts at 0 and serves every process. */
static void put_mapping(struct pprof_writer *writer, size_t index)
{
	const struct binary *binary = writer->mappings.items[index];
	size_t start = protobuf_begin(&writer->out, PROFILE_MAPPING);
	char build_id[BUILD_ID_TEXT_BYTES];

	protobuf_varint(&writer->out, MAPPING_ID, index + 1);
	protobuf_varint(&writer->out, MAPPING_LIMIT, UINT64_MAX);
	put_string(writer, MAPPING_FILE,
		   binary ? binary_path(binary) : hottest_command(writer->profile));
	if (binary)
		put_string(writer, MAPPING_BUILD_ID,
			   build_id_format(binary_build_id(binary), build_id));
	/* Functions, files, lines and inlined frames: none is to be looked up again. */
	for (int field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
		protobuf_varint(&writer->out, field, true);
	protobuf_end(&writer->out, start);
}

/* A comment is one line. */
static struct sonde_error *put_comments(struct pprof_writer *writer, const char *text)
{
	for (const char *end; *text; text = *end ? end + 1 : end) {
		uint32_t id;

		end = strchrnul(text, '\n');
		TRY(intern_bytes(&writer->strings, text, end - text, &id));
		protobuf_varint(&writer->out, PROFILE_COMMENT, id);
	}
	return NULL;
}

/* Also readies the tables that samples refer to. */
static struct sonde_error *put_head(struct pprof_writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct report *report = writer->report;

	/* The format wants the empty string first. */
	string_id(writer, "");
	put_types(writer);
	protobuf_varint(&writer->out, PROFILE_TIME, report->start_wall_ns);
	protobuf_varint(&writer->out, PROFILE_DURATION,
			report->duration_ns ?: profile->last_time_ns - profile->first_time_ns);
	TRY(vec_resize(&writer->location_of_frame, profile->frames.count));
	return encode_labels(writer);
}

/* Of all that the samples have referred to. */
static struct sonde_error *put_tables(struct pprof_writer *writer)
{
	const uint32_t *frames = writer->location_frames.items;

	for (uint32_t id = 1; id <= writer->location_count; id++) {
		size_t length = location_length(writer->profile, frames);

		TRY(put_location(writer, id, frames, length));
		frames += length;
	}
	for (size_t i = 0; i < writer->functions.count; i++)
		put_function(writer, i);
	for (size_t i = 0; i < writer->mappings.count; i++)
		put_mapping(writer, i);
	vec_for_each (text, &writer->strings.strings)
		protobuf_string(&writer->out, PROFILE_STRING, *text);
	return NULL;
}

static void free_batch(void *context UNUSED, void *batch)
{
	sample_batch_free(batch);
}

static struct sonde_error *pack_samples(void *context, void *taken, unsigned int worker UNUSED)
{
	struct sample_batch *batch = taken;

	buffer_clear(&batch->plain);
	put_samples(context, batch, &batch->plain);
	return gzip_piece_pack(&batch->piece, &batch->plain);
}

static struct sonde_error *write_samples(void *context, void *packed, bool *is_last UNUSED)
{
	struct pprof_writer *writer = context;
	const struct sample_batch *batch = packed;

	gzip_add(&writer->gzip, &batch->piece);
	return NULL;
}

/* Empties writer->out into the file. */
static struct sonde_error *flush(struct pprof_writer *writer)
{
	CLEANUP(gzip_piece_free) struct gzip_piece piece = { 0 };

	TRY(gzip_piece_pack(&piece, &writer->out));
	gzip_add(&writer->gzip, &piece);
	buffer_clear(&writer->out);
	return NULL;
}

struct sonde_error *report_write_pprof(FILE *stream, const struct report *report)
{
	static const struct stages stages = { sizeof(struct sample_batch), free_batch, take_samples,
					      pack_samples, write_samples };
	const struct profile *profile = report->profile;
	CLEANUP(pprof_writer_free)
	struct pprof_writer writer = { report, profile, .entries = profile->entries.items,
				       .entry_count = profile->entries.count };

	if (isatty(fileno(stream)))
		return error_new(SONDE_ERROR_USAGE, "pprof is not text\nadd -o profile.pb.gz");
	TRY(put_head(&writer));
	TRY(put_comments(&writer, report->command ?: ""));
	vec_for_each (warning, &profile->quality.warnings)
		TRY(put_comments(&writer, notes_brief(*warning).text));
	writer.gzip = gzip_begin(stream);
	TRY(flush(&writer));

	TRY(stages_run(&stages, profile->jobs, &writer));
	TRY(find_program(&writer));
	TRY(put_tables(&writer));
	TRY(flush(&writer));
	gzip_end(&writer.gzip);
	return NULL;
}

struct sonde_error *pprof_encode_excerpt(const struct pprof_excerpt *excerpt,
					 struct buffer *message)
{
	uint32_t event = excerpt->entries->event;
	struct report report = { .profile = excerpt->profile,
				 .events = { &event, 1 },
				 .rows.weight = WEIGHT_PERIOD,
				 .start_wall_ns = excerpt->start_wall_ns,
				 .duration_ns = excerpt->duration_ns };
	CLEANUP(pprof_writer_free)
	struct pprof_writer writer = { &report, report.profile, excerpt->labels,
				       .entries = excerpt->entries, .entry_count = excerpt->count };
	CLEANUP(sample_batch_free) struct sample_batch batch = { 0 };

	TRY(put_head(&writer));
	for (bool is_last = false; !is_last;) {
		TRY(take_samples(&writer, &batch, &is_last));
		put_samples(&writer, &batch, &writer.out);
	}
	TRY(put_tables(&writer));
	buffer_swap(&writer.out, message);
	return buffer_check(message);
}
