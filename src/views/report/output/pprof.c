/* pprof's profile.proto, in gzip. It has every name and line, so that readers need no binaries. */
#include "views/report/output/pprof.h"

#include "base/index.h"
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
	/* Of the sample in hand. */
	u32_vec stack;
	/* The node of a location's innermost frame, and a frame of each function. */
	u32_vec locations, functions;
	VEC(const struct binary *) mappings;
};

static void pprof_writer_free(struct pprof_writer *writer)
{
	buffer_free(&writer->out);
	intern_table_free(&writer->strings);
	vec_free(&writer->location_of_frame);
	vec_free(&writer->stack);
	index_map_free(&writer->function_index);
	index_map_free(&writer->mapping_index);
	vec_free(&writer->locations);
	vec_free(&writer->functions);
	vec_free(&writer->mappings);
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
	size_t start = protobuf_begin(&writer->out, SAMPLE_LABEL);

	put_string(writer, LABEL_KEY, key);
	protobuf_varint(&writer->out, field, value);
	protobuf_end(&writer->out, start);
}

/* A location is one address: a frame, with those that are inlined into it. */
static struct sonde_error *put_stack(struct pprof_writer *writer, uint32_t node)
{
	const struct profile *profile = writer->profile;

	TRY(vec_resize(&writer->location_of_frame, profile->frames.count));
	for (; node; node = profile_caller(profile, node)) {
		struct known_location *known =
			&writer->location_of_frame.items[stack_table_frame(&profile->stacks, node)];

		if (!known->id) {
			TRY(vec_push(&writer->locations, node));
			*known =
				(struct known_location){ writer->locations.count,
							 profile_frame_at(profile, node)->inlined };
		}
		TRY(vec_push(&writer->stack, known->id));
		while (known->inlined && profile_frame_at(profile, node)->inlined)
			node = profile_caller(profile, node);
	}
	protobuf_varints(&writer->out, SAMPLE_LOCATION, writer->stack.items,
			 TAKE(writer->stack.count));
	return NULL;
}

static bool is_shown(const struct report *report, uint32_t event)
{
	vec_for_each (shown, &report->events)
		if (*shown == event)
			return true;
	return false;
}

static void put_labels(struct pprof_writer *writer, const struct profile_entry *entry)
{
	const struct profile_task *task = &writer->profile->tasks.items[entry->task];
	const string_vec *labels = writer->labels;

	if (labels) {
		for (size_t i = 0; i < labels->count; i += 2)
			put_label(writer, labels->items[i], LABEL_STRING,
				  string_id(writer, labels->items[i + 1]));
		return;
	}
	put_label(writer, "comm", LABEL_STRING, string_id(writer, task->comm));
	put_label(writer, "pid", LABEL_NUMBER,
		  generation_distinct_id(task->pid, task->generation.pid));
	put_label(writer, "tid", LABEL_NUMBER,
		  generation_distinct_id(task->tid, task->generation.tid));
}

static struct sonde_error *put_sample(struct pprof_writer *writer,
				      const struct profile_entry *entry)
{
	struct buffer *out = &writer->out;
	size_t start = protobuf_begin(out, PROFILE_SAMPLE);

	TRY(put_stack(writer, entry->node));
	vec_for_each (event, &writer->report->events) {
		protobuf_varint(out, SAMPLE_VALUE,
				*event == entry->event ? entry->weight.samples : 0);
		protobuf_varint(out, SAMPLE_VALUE,
				*event == entry->event ? entry->weight.period : 0);
	}
	put_labels(writer, entry);
	protobuf_end(out, start);
	return NULL;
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

/* Readers take the first mapping for the program, and show its name as the title. */
static struct sonde_error *find_program(struct pprof_writer *writer)
{
	uint32_t index;

	vec_for_each (frame, &writer->profile->frames)
		if (frame->binary && binary_get_kind(frame->binary) == BINARY_ELF &&
		    !strstr(binary_name(frame->binary), ".so"))
			return find_mapping(writer, frame->binary, &index);
	return NULL;
}

static struct sonde_error *put_location(struct pprof_writer *writer, size_t index)
{
	const struct profile *profile = writer->profile;
	uint32_t node = writer->locations.items[index];
	const struct profile_frame *frame = profile_frame_at(profile, node);
	size_t start = protobuf_begin(&writer->out, PROFILE_LOCATION);
	uint32_t mapping;

	protobuf_varint(&writer->out, LOCATION_ID, index + 1);
	if (frame->binary) {
		TRY(find_mapping(writer, frame->binary, &mapping));
		protobuf_varint(&writer->out, LOCATION_MAPPING, mapping + 1);
	}
	protobuf_varint(&writer->out, LOCATION_ADDRESS, frame->address);
	for (; profile_frame_at(profile, node)->inlined; node = profile_caller(profile, node))
		TRY(put_line(writer, stack_table_frame(&profile->stacks, node)));
	TRY(put_line(writer, stack_table_frame(&profile->stacks, node)));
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
	put_string(writer, MAPPING_FILE, binary_path(binary));
	put_string(writer, MAPPING_BUILD_ID, build_id_format(binary_build_id(binary), build_id));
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

static void put_head(struct pprof_writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct report *report = writer->report;

	/* The format wants the empty string first. */
	string_id(writer, "");
	put_types(writer);
	protobuf_varint(&writer->out, PROFILE_TIME, report->start_wall_ns);
	protobuf_varint(&writer->out, PROFILE_DURATION,
			report->duration_ns ?: profile->last_time_ns - profile->first_time_ns);
}

/* Of all that the samples have referred to. */
static struct sonde_error *put_tables(struct pprof_writer *writer)
{
	for (size_t i = 0; i < writer->locations.count; i++)
		TRY(put_location(writer, i));
	for (size_t i = 0; i < writer->functions.count; i++)
		put_function(writer, i);
	for (size_t i = 0; i < writer->mappings.count; i++)
		put_mapping(writer, i);
	vec_for_each (text, &writer->strings.strings)
		protobuf_string(&writer->out, PROFILE_STRING, *text);
	return NULL;
}

static struct sonde_error *put_profile(struct pprof_writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct report *report = writer->report;

	put_head(writer);
	TRY(put_comments(writer, report->command ?: ""));
	vec_for_each (warning, &profile->quality.warnings)
		TRY(put_comments(writer, notes_brief(*warning).text));

	vec_for_each (entry, &profile->entries)
		if (is_shown(report, entry->event))
			TRY(put_sample(writer, entry));
	TRY(find_program(writer));
	return put_tables(writer);
}

struct sonde_error *report_write_pprof(FILE *stream, const struct report *report)
{
	CLEANUP(pprof_writer_free) struct pprof_writer writer = { report, report->profile };

	if (isatty(fileno(stream)))
		return error_new(SONDE_ERROR_USAGE, "pprof is not text\nadd -o profile.pb.gz");
	TRY(put_profile(&writer));
	return gzip_write(stream, &writer.out, report->profile->jobs);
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
	struct pprof_writer writer = { &report, report.profile, excerpt->labels };

	put_head(&writer);
	for (size_t i = 0; i < excerpt->count; i++)
		TRY(put_sample(&writer, &excerpt->entries[i]));
	TRY(put_tables(&writer));
	buffer_swap(&writer.out, message);
	return buffer_check(message);
}
