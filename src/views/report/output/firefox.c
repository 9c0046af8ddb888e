/*
 * The Firefox Profiler's processed format, with symbols. The viewer upgrades older versions and
 * refuses newer ones, so this is the version that samply 0.13 writes, and not the latest.
 */
#include <inttypes.h>

#include "base/file.h"
#include "base/index.h"
#include "binary/binary.h"
#include "format/amount.h"
#include "format/json.h"
#include "views/report/output/firefox_tables.h"
#include "views/report/output/writers.h"

enum {
	PROCESSED_VERSION = 49,
	GECKO_VERSION = 24,
	RESOURCE_LIBRARY = 1,
};

enum category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_JIT,
	CATEGORY_WAIT
};

/* The viewer takes the grey one for its default. */
static const struct {
	const char *name, *colour;
} categories[] = {
	{ "Other", "grey" }, { "User", "yellow" },       { "Kernel", "orange" },
	{ "JIT", "green" },  { "Waiting", "lightblue" },
};

struct thread {
	/* Under its last name. */
	const struct profile_task *task;
	VEC(const struct profile_sample *) samples;
};

struct firefox_writer {
	struct json json;
	const struct report *report;
	const struct profile *profile;
	struct profile_event event;
	VEC(struct thread) threads;
	/* By pid and tid. */
	struct index_map thread_index;
	struct firefox_libraries libraries;
	/* The periods differ, so samples cannot simply be counted. */
	bool has_weights;
};

static void firefox_writer_free(struct firefox_writer *writer)
{
	vec_for_each (thread, &writer->threads)
		vec_free(&thread->samples);
	vec_free(&writer->threads);
	index_map_free(&writer->thread_index);
	vec_free(&writer->libraries.list);
	index_map_free(&writer->libraries.index);
}

static const struct profile_entry *entry_of(const struct firefox_writer *writer,
					    const struct profile_sample *sample)
{
	return &writer->profile->entries.items[sample->entry];
}

static int32_t process_id(const struct profile_task *task)
{
	return generation_distinct_id(task->pid, task->generation.pid);
}

static int32_t thread_id(const struct profile_task *task)
{
	return generation_distinct_id(task->tid, task->generation.tid);
}

static struct sonde_error *gather_threads(struct firefox_writer *writer, uint32_t event)
{
	uint64_t shortest_period = UINT64_MAX, longest_period = 0;

	writer->event = writer->profile->events.items[event];
	vec_for_each (sample, &writer->profile->samples) {
		const struct profile_entry *entry = entry_of(writer, sample);
		const struct profile_task *task = &writer->profile->tasks.items[entry->task];
		uint32_t index;

		if (entry->event != event)
			continue;
		TRY_INDEX(index_map, &writer->thread_index,
			  pair_key(process_id(task), thread_id(task)), &writer->threads, &index,
			  (struct thread){ 0 });
		writer->threads.items[index].task = task;
		TRY(vec_push(&writer->threads.items[index].samples, sample));
		shortest_period = MIN(shortest_period, sample->period);
		longest_period = MAX(longest_period, sample->period);
	}
	writer->has_weights =
		writer->profile->is_from_folded ||
		(writer->report->rows.weight == WEIGHT_PERIOD && longest_period > shortest_period);
	return NULL;
}

static double in_ms(uint64_t time_ns)
{
	return (double)time_ns / NS_PER_MS;
}

static double since_start_ms(const struct firefox_writer *writer,
			     const struct profile_sample *sample)
{
	return in_ms(sample->time_ns - MIN(writer->profile->first_time_ns, sample->time_ns));
}

static enum category category_of(const struct profile *profile, const struct profile_frame *frame)
{
	const struct profile_function *function = &profile->functions.items[frame->function];

	if (frame_is_wait(function->type))
		return CATEGORY_WAIT;
	if (function->in_kernel)
		return CATEGORY_KERNEL;
	if (!frame->binary)
		return CATEGORY_OTHER;
	return binary_get_kind(frame->binary) == BINARY_JIT ? CATEGORY_JIT : CATEGORY_USER;
}

/* Writes the array @key, with what @statement writes for each @item of @vec. */
#define COLUMN(json, key, item, vec, statement) \
	do {                                    \
		json_begin_array(json, key);    \
		vec_for_each (item, vec)        \
			statement;              \
		json_end_array(json);           \
	} while (0)

/* The columns called @keys, each of which repeats @value, a piece of JSON. */
static void write_constants(struct json *json, const char *const *keys, size_t count,
			    const char *value)
{
	for (; *keys; keys++) {
		json_begin_array(json, *keys);
		for (size_t i = 0; i < count; i++)
			fprintf(json->stream, "%s%s", i ? "," : "", value);
		json_end_array(json);
	}
}

#define KEYS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void write_empty(struct json *json, const char *const *keys)
{
	write_constants(json, keys, 0, "");
}

static void begin_table(struct json *json, const char *key, size_t length)
{
	json_begin_object(json, key);
	json_u64(json, "length", length);
}

static void write_index(struct json *json, uint32_t index)
{
	if (index == FIREFOX_NONE)
		json_null(json, NULL);
	else
		json_u64(json, NULL, index);
}

static void write_stacks(struct json *json, const struct firefox_tables *tables)
{
	begin_table(json, "stackTable", tables->stacks.count);
	COLUMN(json, "prefix", stack, &tables->stacks, write_index(json, stack->prefix));
	COLUMN(json, "frame", stack, &tables->stacks, write_index(json, stack->frame));
	COLUMN(json, "category", stack, &tables->stacks,
	       write_index(json, category_of(tables->profile,
					     tables->frames.items[stack->frame].source)));
	write_constants(json, KEYS("subcategory"), tables->stacks.count, "0");
	json_end_object(json);
}

/* A function has one file here, and a line of another would point at the wrong text. */
static uint32_t line_of(const struct firefox_tables *tables, const struct firefox_frame *frame)
{
	const char *file = tables->functions.items[frame->function].source->file;

	return frame->source->line && frame->source->file == file ? frame->source->line
								  : FIREFOX_NONE;
}

static void write_frames(struct json *json, const struct firefox_tables *tables)
{
	size_t count = tables->frames.count;

	begin_table(json, "frameTable", count);
	COLUMN(json, "address", frame, &tables->frames,
	       json_i64(json, NULL,
			firefox_address(frame->source->binary, frame->source->address)));
	COLUMN(json, "inlineDepth", frame, &tables->frames, write_index(json, frame->inline_depth));
	COLUMN(json, "category", frame, &tables->frames,
	       write_index(json, category_of(tables->profile, frame->source)));
	COLUMN(json, "func", frame, &tables->frames, write_index(json, frame->function));
	COLUMN(json, "nativeSymbol", frame, &tables->frames, write_index(json, frame->symbol));
	COLUMN(json, "line", frame, &tables->frames, write_index(json, line_of(tables, frame)));
	write_constants(json, KEYS("subcategory", "innerWindowID"), count, "0");
	write_constants(json, KEYS("implementation", "column"), count, "null");
	json_end_object(json);
}

static void write_functions(struct json *json, const struct firefox_tables *tables)
{
	size_t count = tables->functions.count;

	begin_table(json, "funcTable", count);
	COLUMN(json, "name", function, &tables->functions, write_index(json, function->name));
	COLUMN(json, "fileName", function, &tables->functions, write_index(json, function->file));
	/* Here, none is -1. */
	COLUMN(json, "resource", function, &tables->functions,
	       json_i64(json, NULL, (int32_t)function->resource));
	write_constants(json, KEYS("isJS", "relevantForJS"), count, "false");
	write_constants(json, KEYS("lineNumber", "columnNumber"), count, "null");
	json_end_object(json);
}

static void write_resources(struct json *json, const struct firefox_tables *tables)
{
	begin_table(json, "resourceTable", tables->resources.count);
	COLUMN(json, "lib", resource, &tables->resources, write_index(json, resource->library));
	COLUMN(json, "name", resource, &tables->resources, write_index(json, resource->name));
	COLUMN(json, "type", resource, &tables->resources, write_index(json, RESOURCE_LIBRARY));
	write_constants(json, KEYS("host"), tables->resources.count, "null");
	json_end_object(json);
}

static void write_symbols(struct json *json, const struct firefox_tables *tables)
{
	begin_table(json, "nativeSymbols", tables->symbols.count);
	COLUMN(json, "libIndex", symbol, &tables->symbols, write_index(json, symbol->library));
	COLUMN(json, "name", symbol, &tables->symbols, write_index(json, symbol->name));
	COLUMN(json, "address", symbol, &tables->symbols,
	       json_i64(json, NULL,
			firefox_address(symbol->source->binary, symbol->source->symbol->start)));
	COLUMN(json, "functionSize", symbol, &tables->symbols,
	       json_u64(json, NULL, symbol->source->symbol->size_bytes));
	json_end_object(json);
}

/* Without this column, the viewer draws a thread as busy all through the gaps in its samples. */
static bool measures_cpu(const struct profile_event *event)
{
	return event->is_clock || strstr(event->name, "cycles");
}

static uint64_t cpu_used(const struct firefox_writer *writer, const struct profile_sample *sample)
{
	const struct profile_function *leaf =
		profile_function_at(writer->profile, entry_of(writer, sample)->node);

	return frame_is_wait(leaf->type) ? 0 : sample->period;
}

static void write_samples(struct firefox_writer *writer, const struct thread *thread,
			  const u32_vec *stacks)
{
	struct json *json = &writer->json;
	bool weighs_time = writer->has_weights && writer->event.is_clock;

	begin_table(json, "samples", stacks->count);
	COLUMN(json, "stack", stack, stacks, write_index(json, *stack));
	COLUMN(json, "time", sample, &thread->samples,
	       json_double(json, NULL, since_start_ms(writer, *sample)));
	json_string(json, "weightType", weighs_time ? "tracing-ms" : "samples");
	if (weighs_time)
		COLUMN(json, "weight", sample, &thread->samples,
		       json_double(json, NULL, in_ms((*sample)->period)));
	else if (writer->has_weights)
		COLUMN(json, "weight", sample, &thread->samples,
		       json_u64(json, NULL, (*sample)->period));
	else
		json_null(json, "weight");
	if (measures_cpu(&writer->event))
		COLUMN(json, "threadCPUDelta", sample, &thread->samples,
		       json_u64(json, NULL, cpu_used(writer, *sample)));
	json_end_object(json);
}

static void write_identity(struct firefox_writer *writer, const struct thread *thread)
{
	const struct profile_task *task = thread->task;
	const uint32_t *leader =
		index_map_find(&writer->thread_index, pair_key(process_id(task), process_id(task)));
	struct json *json = &writer->json;
	char pid[sizeof("-2147483648")];

	snprintf(pid, sizeof(pid), "%" PRId32, process_id(task));
	json_string(json, "name", task->comm);
	json_string(json, "processName",
		    (leader ? writer->threads.items[*leader].task : task)->comm);
	json_string(json, "pid", pid);
	json_i64(json, "tid", thread_id(task));
	json_bool(json, "isMainThread", task->pid == task->tid);
	json_string(json, "processType", "default");
	json_u64(json, "processStartupTime", 0);
	json_null(json, "processShutdownTime");
	json_double(json, "registerTime", since_start_ms(writer, thread->samples.items[0]));
	json_null(json, "unregisterTime");
	write_empty(json, KEYS("pausedRanges"));
}

static struct sonde_error *write_thread(struct firefox_writer *writer, const struct thread *thread)
{
	CLEANUP(firefox_tables_free)
	struct firefox_tables tables = { writer->profile, &writer->libraries };
	CLEANUP(vec_free) u32_vec stacks = { 0 };
	struct json *json = &writer->json;

	TRY(vec_resize(&stacks, thread->samples.count));
	for (size_t i = 0; i < stacks.count; i++)
		TRY(firefox_tables_add(&tables, entry_of(writer, thread->samples.items[i])->node,
				       &stacks.items[i]));

	json_begin_object(json, NULL);
	write_identity(writer, thread);
	write_samples(writer, thread, &stacks);
	write_stacks(json, &tables);
	write_frames(json, &tables);
	write_functions(json, &tables);
	write_resources(json, &tables);
	write_symbols(json, &tables);
	COLUMN(json, "stringArray", string, &tables.strings.strings,
	       json_string(json, NULL, *string));
	begin_table(json, "markers", 0);
	write_empty(json, KEYS("category", "data", "endTime", "name", "phase", "startTime"));
	json_end_object(json);
	json_end_object(json);
	return NULL;
}

static void write_library(struct firefox_writer *writer, struct binary *binary)
{
	/* Breakpad reads the start of a build ID as a little-endian GUID, and adds an age of 0. */
	static const uint8_t order[] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
	const struct elf_file *file = binary_code_file(binary);
	const struct build_id *id = file ? &file->build_id : binary_build_id(binary);
	char breakpad_id[2 * sizeof(order) + sizeof("0")], code_id[BUILD_ID_TEXT_BYTES];
	struct json *json = &writer->json;

	for (size_t i = 0; i < sizeof(order); i++)
		snprintf(breakpad_id + 2 * i, sizeof("FF0"), "%02X0", id->bytes[order[i]]);
	json_begin_object(json, NULL);
	json_string(json, "name", binary_name(binary));
	json_string(json, "debugName", binary_name(binary));
	json_string(json, "path", binary_path(binary));
	json_string(json, "debugPath", binary_path(binary));
	json_string(json, "breakpadId", breakpad_id);
	json_string(json, "codeId", id->size ? build_id_format(id, code_id) : NULL);
	json_string(json, "arch", writer->report->meta->arch ?: "");
	json_end_object(json);
}

static void write_category(struct json *json, enum category category)
{
	json_begin_object(json, NULL);
	json_string(json, "name", categories[category].name);
	json_string(json, "color", categories[category].colour);
	write_constants(json, KEYS("subcategories"), 1, "\"Other\"");
	json_end_object(json);
}

static void write_fact(struct json *json, const char *label, const char *value)
{
	json_begin_object(json, NULL);
	json_string(json, "label", label);
	json_string(json, "format", "string");
	json_string(json, "value", value);
	json_end_object(json);
}

/* The viewer has these under "Profile Info". */
static void write_facts(struct firefox_writer *writer)
{
	const struct quality *quality = &writer->profile->quality;
	struct json *json = &writer->json;

	json_begin_array(json, "extra");
	json_begin_object(json, NULL);
	json_string(json, "label", "Recording");
	json_begin_array(json, "entries");
	write_fact(json, "Event", writer->event.name);
	write_fact(json, "Weights", writer->has_weights ? "periods" : "samples");
	write_fact(json, "Samples", amount_count(writer->event.total.samples).text);
	write_fact(json, "Lost samples", amount_count(quality->lost_samples).text);
	vec_for_each (warning, &quality->warnings)
		write_fact(json, "Warning", notes_brief(*warning).text);
	json_end_array(json);
	json_end_object(json);
	json_end_array(json);
}

/* For an event that is no clock, the mean distance between samples has to do. */
static double interval_ms(const struct firefox_writer *writer)
{
	const struct profile *profile = writer->profile;
	uint64_t sampled_ns = 0, count = 0;

	if (!writer->event.is_clock)
		return in_ms(MAX((profile->last_time_ns - profile->first_time_ns) /
					 MAX(writer->event.total.samples, 1),
				 NS_PER_US));
	vec_for_each (thread, &writer->threads) {
		vec_for_each (sample, &thread->samples) {
			sampled_ns += cpu_used(writer, *sample);
			count += cpu_used(writer, *sample) > 0;
		}
	}
	return count ? in_ms(sampled_ns / count) : 1;
}

static void write_meta(struct firefox_writer *writer)
{
	const struct meta *meta = writer->report->meta;
	uint64_t start_ns =
		meta->clock.wall_ns + writer->profile->first_time_ns - meta->clock.clock_ns;
	struct json *json = &writer->json;

	json_begin_object(json, "meta");
	json_u64(json, "version", GECKO_VERSION);
	json_u64(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	json_string(json, "product", path_last_part(writer->report->path));
	json_string(json, "importedFrom", "sonde");
	json_string(json, "arguments", writer->report->command);
	if (meta->cpu_description)
		json_string(json, "CPUName", meta->cpu_description);
	json_double(json, "interval", interval_ms(writer));
	json_double(json, "startTime",
		    meta->clock.wall_ns && writer->threads.count ? in_ms(start_ns) : 0);
	json_u64(json, "processType", 0);
	json_u64(json, "stackwalk", writer->event.has_stacks);
	for (const char *const *key =
		     KEYS("symbolicated", "usesOnlyOneStackType", "doesNotUseFrameImplementation",
			  "sourceCodeIsNotOnSearchfox");
	     *key; key++)
		json_bool(json, *key, true);
	write_empty(json, KEYS("markerSchema"));

	json_begin_array(json, "categories");
	for (enum category category = 0; category < ARRAY_SIZE(categories); category++)
		write_category(json, category);
	json_end_array(json);
	if (measures_cpu(&writer->event)) {
		json_begin_object(json, "sampleUnits");
		json_string(json, "time", "ms");
		json_string(json, "eventDelay", "ms");
		json_string(json, "threadCPUDelta",
			    writer->event.is_clock ? "ns" : "variable CPU cycles");
		json_end_object(json);
	}
	write_facts(writer);
	json_end_object(json);
}

struct sonde_error *report_write_firefox(FILE *stream, const struct report *report)
{
	CLEANUP(firefox_writer_free)
	struct firefox_writer writer = {
		{ stream, .compact = true }, report, report->profile, { "none" }
	};
	struct json *json = &writer.json;

	if (report->events.count)
		TRY(gather_threads(&writer, report->events.items[0]));
	json_begin_object(json, NULL);
	write_meta(&writer);
	json_begin_array(json, "threads");
	vec_for_each (thread, &writer.threads)
		TRY(write_thread(&writer, thread));
	json_end_array(json);
	COLUMN(json, "libs", binary, &writer.libraries.list, write_library(&writer, *binary));
	write_empty(json, KEYS("pages", "counters"));
	json_end_object(json);
	return NULL;
}
