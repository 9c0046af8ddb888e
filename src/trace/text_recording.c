#include "trace/text_recording.h"

#include <errno.h>

#include "base/file.h"
#include "base/index.h"
#include "base/mapped_file.h"
#include "base/temporary.h"
#include "base/text.h"
#include "binary/recorded_names.h"
#include "perfdata/build.h"
#include "perfdata/file/writer.h"
#include "perfdata/framing.h"
#include "perfdata/truncation.h"
#include "replay/site.h"
#include "trace/sampled_event.h"

#define MODULE_BYTES (UINT64_C(1) << 32)
/* The module of a frame that belongs to the next one out. */
#define INLINED "inlined"
/* What perf prints in place of a deferred chain that it has not found. */
#define COOKIE "(cookie)"

enum {
	/* A return address is looked up less one, so a frame's address is in the middle. */
	FUNCTION_BYTES = 2,
	/* These keep a record below 64 KiB. */
	MAX_FRAMES = 8000,
	MAX_NAME_BYTES = 4096,
	FLUSH_BYTES = 1 << 20,
};

struct module {
	const char *path;
	bool in_kernel;
	uint64_t used_bytes;
	struct buffer names;
};

struct text_recording {
	struct branch_sink sink;
	struct function_table functions;
	bool is_folded;
	struct meta meta;
	struct intern_table events;

	VEC(struct module) modules;
	struct quad_map module_index;
	/* By a function's name and its module. */
	u64_vec addresses;
	struct quad_map address_index;
	/* The pairs of a process and a module that have a mapping. */
	struct index_map mapped;

	/* Events come first in a file and are known last, so the records wait. */
	struct buffer mappings, samples;
	int samples_fd;
	uint64_t samples_bytes, period_sum;
	u64_vec chain;
	/* A thread's name comes with no time, ahead of the sample that it is for. */
	struct comm_record renamed;
	/* From a tid to the id of its name among the functions' strings. */
	struct index_map comms;
};

static const struct perf_event_attr plain_attr = {
	.size = sizeof(plain_attr),
	.type = PERF_TYPE_RAW,
	.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
		       PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN,
	.sample_id_all = true,
	.sample_max_stack = UNWOUND_MAX_STACK,
};

/* An event's id is one more than its index. */
static struct builder builder_for(struct buffer *out, uint32_t event, uint64_t time_ns)
{
	return (struct builder){ out, &plain_attr, event + 1, time_ns };
}

static struct sonde_error *find_event(struct text_recording *recording, const struct branch *sample,
				      uint32_t *event)
{
	struct slice name = { sample->text, strnlen(sample->text, MAX_NAME_BYTES) };
	struct perf_event_attr attr = plain_attr;

	TRY(intern_bytes(&recording->events, name.bytes, name.length, event));
	if (*event < recording->meta.events.count)
		return NULL;
	attr.config = *event;
	/* Text that was printed without periods has only counts. */
	if (sampled_event_pace(sampled_event_name(name)) >= PACE_CLOCK && sample->value > 1) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
	}
	TRY(meta_add_event(&recording->meta, &attr, recording->events.strings.items[*event]));
	return meta_add_event_id(&recording->meta, *event, *event + 1);
}

static bool is_marker(const struct function *function)
{
	return frame_type_of_name(function->name).kind == FRAME_MARKER;
}

/* In a recording, markers are in the kernel's part of a chain. */
static bool is_in_kernel(const struct function *function)
{
	const char *file = path_last_part(function->module);

	return text_starts_with(file, "[kernel") || text_starts_with(file, "vmlinux") ||
	       text_ends_with(file, ".ko") || strstr(file, ".ko.") || is_marker(function);
}

static uint64_t module_start(uint32_t module)
{
	return (module + UINT64_C(1)) * MODULE_BYTES;
}

static struct sonde_error *map_module(struct text_recording *recording, uint32_t index, int32_t pid)
{
	const struct module *module = &recording->modules.items[index];
	struct builder builder = builder_for(&recording->mappings, 0, 0);
	struct index_map_entry *entry;
	bool is_new;

	pid = module->in_kernel ? NO_PID : pid;
	TRY(index_map_insert(&recording->mapped, pair_key(pid, index), &entry, &is_new));
	if (is_new)
		build_mmap(&builder, &(struct mmap_record){
					     pid, pid, module_start(index), MODULE_BYTES,
					     .path = module->path, .in_kernel = module->in_kernel,
					     .executable = true, .inode = index + 1 });
	return NULL;
}

static struct sonde_error *find_module(struct text_recording *recording, const char *path,
				       bool in_kernel, uint32_t *index)
{
	struct quad key = { (uintptr_t)path, in_kernel };
	size_t count = recording->modules.count;

	TRY_INDEX(quad_map, &recording->module_index, key, &recording->modules, index,
		  (struct module){ .in_kernel = in_kernel });
	if (*index < count)
		return NULL;

	struct module *module = vec_last(&recording->modules);
	size_t length = strnlen(path, MAX_NAME_BYTES);

	if (text_ends_with(path, MAPPING_DELETED))
		length -= strlen(MAPPING_DELETED);
	module->path =
		length ? arena_strndup(&recording->functions.arena, path, length) : UNKNOWN_NAME;
	recorded_names_format_segment(&module->names,
				      &(struct elf_segment){ .file_bytes = MODULE_BYTES });
	return module->path ? NULL : error_no_memory();
}

/* sonde's own text calls stripped code "LIBRARY+0xSTART". */
static bool is_nameless(const struct function *function, const struct module *module)
{
	const char *file = path_last_part(module->path);

	return function->is_unnamed || (text_starts_with(function->name, file) &&
					text_starts_with(function->name + strlen(file), "+0x"));
}

/* Returns the address of its frames. */
static uint64_t add_function(struct text_recording *recording, const struct function *function,
			     uint32_t index)
{
	struct module *module = &recording->modules.items[index];
	uint64_t offset = module->used_bytes, start = module_start(index) + offset;
	struct symbol symbol = { .name = function->whole_name,
				 .size_bytes = FUNCTION_BYTES,
				 .flags = SYMBOL_SHOWN |
					  (is_nameless(function, module) ? SYMBOL_UNNAMED : 0) };
	struct builder builder = builder_for(&recording->mappings, 0, 0);

	module->used_bytes += FUNCTION_BYTES;
	if (is_marker(function))
		build_kernel_symbol(&builder,
				    &(struct kernel_symbol){
					    start, FUNCTION_BYTES, PERF_RECORD_KSYMBOL_TYPE_OOL,
					    frame_type_encode(frame_type_of_name(function->name)),
					    function->name });
	else
		recorded_names_format(&module->names, &symbol, module->in_kernel ? start : offset);
	return start + 1;
}

static struct sonde_error *find_address(struct text_recording *recording,
					const struct function *function, uint32_t module,
					uint64_t *address)
{
	struct quad key = { (uintptr_t)function->whole_name, module };
	uint32_t index;

	TRY_INDEX(quad_map, &recording->address_index, key, &recording->addresses, &index,
		  add_function(recording, function, module));
	*address = recording->addresses.items[index];
	return NULL;
}

/* Appends the @count frames of one side of a stack. */
static struct sonde_error *add_context(struct text_recording *recording, int32_t pid,
				       const struct function *const *frames, size_t count,
				       bool in_kernel)
{
	u64_vec *chain = &recording->chain;
	const char *path = NULL;
	uint32_t module = 0;

	if (!count)
		return NULL;
	TRY(vec_push(chain, in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER));
	TRY(vec_resize(chain, chain->count + count));
	for (uint64_t *address = vec_last(chain); count--; address--) {
		const struct function *function = frames[count];

		if (function->module != path &&
		    !(path && equal_string(function->module, INLINED))) {
			path = function->module;
			TRY(find_module(recording, path, in_kernel, &module));
			TRY(map_module(recording, module, pid));
		}
		TRY(find_address(recording, function, module, address));
	}
	return NULL;
}

static struct sonde_error *build_chain(struct text_recording *recording,
				       const struct branch *sample, bool *in_kernel)
{
	const struct function *const *frames = sample->stack;
	size_t depth = MIN(sample->stack_depth, MAX_FRAMES), kernel_depth = depth;
	enum truncation cause = depth < sample->stack_depth ? TRUNCATION_UNKNOWN : TRUNCATION_NONE;

	while (kernel_depth && !is_in_kernel(frames[kernel_depth - 1]))
		kernel_depth--;
	/* In folded stacks it is a frame like any other, as it need not be the outermost. */
	if (!recording->is_folded && depth > kernel_depth + 1 &&
	    equal_string(frames[depth - 1]->name, TRUNCATED_NAME)) {
		cause = TRUNCATION_UNKNOWN;
		depth--;
	} else if (!recording->is_folded && depth &&
		   equal_string(frames[depth - 1]->name, COOKIE)) {
		cause = TRUNCATION_LOST_CHAIN;
	}
	*in_kernel = kernel_depth;
	recording->chain.count = 0;
	TRY(add_context(recording, sample->pid, frames, kernel_depth, true));
	if (depth > kernel_depth)
		TRY(add_context(recording, sample->pid, frames + kernel_depth, depth - kernel_depth,
				false));
	for (size_t i = 0; i < truncation_marker_count(cause); i++)
		TRY(vec_push(&recording->chain, PERF_CONTEXT_USER));
	return NULL;
}

static struct sonde_error *flush_samples(struct text_recording *recording)
{
	struct buffer *samples = &recording->samples;

	TRY(buffer_check(samples));
	TRY(fd_write_fully(recording->samples_fd, samples->bytes.items, samples->bytes.count,
			   TEMPORARY_NAME));
	recording->samples_bytes += samples->bytes.count;
	buffer_clear(samples);
	return NULL;
}

static struct sonde_error *add_sample(struct text_recording *recording, const struct branch *sample)
{
	const u64_vec *chain = &recording->chain;
	uint32_t event;
	bool in_kernel;

	if (__builtin_add_overflow(recording->period_sum, sample->value, &recording->period_sum))
		return error_new(SONDE_ERROR_LIMIT,
				 "the counts in the text add up to more than 64 bits can hold");
	TRY(find_event(recording, sample, &event));
	TRY(build_chain(recording, sample, &in_kernel));

	struct builder builder = builder_for(&recording->samples, event, sample->time);

	if (recording->renamed.name)
		build_comm(&builder, &recording->renamed);
	recording->renamed.name = NULL;
	build_sample(
		&builder,
		&(struct sample){
			.origin = { .pid = sample->pid, .tid = sample->tid },
			.cpu_mode = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
			.ip = chain->count ? chain->items[1] : 0,
			.period = sample->value,
			.call_chain = { (const uint8_t *)chain->items, chain->count },
		});
	return recording->samples.bytes.count >= FLUSH_BYTES ? flush_samples(recording) : NULL;
}

/* Text names the thread at each change of thread, but a record is due only for a new name. */
static struct sonde_error *rename_thread(struct text_recording *recording,
					 const struct branch *name)
{
	struct intern_table *strings = &recording->functions.strings;
	struct index_map_entry *known;
	uint32_t id;
	bool is_new;

	TRY(intern_bytes(strings, name->text, strnlen(name->text, MAX_NAME_BYTES), &id));
	TRY(index_map_insert(&recording->comms, (uint32_t)name->tid, &known, &is_new));
	if (!is_new && known->value == id)
		return NULL;
	known->value = id;
	if (recording->renamed.name) {
		struct builder builder = builder_for(&recording->samples, 0, 0);

		build_comm(&builder, &recording->renamed);
	}
	recording->renamed =
		(struct comm_record){ name->pid, name->tid, strings->strings.items[id] };
	return NULL;
}

static struct sonde_error *take(void *context, const struct branch *branch)
{
	if (branch->kind == BRANCH_NAME)
		return rename_thread(context, branch);
	return branch->kind == BRANCH_SAMPLE ? add_sample(context, branch) : NULL;
}

struct sonde_error *text_recording_new(bool is_folded, struct text_recording **result)
{
	CLEANUP(text_recording_freep) struct text_recording *recording = malloc(sizeof(*recording));

	if (!recording)
		return error_no_memory();
	*recording = (struct text_recording){ { take, recording, &recording->functions },
					      .is_folded = is_folded,
					      .samples_fd = -1 };
	TRY(temporary_open(&recording->samples_fd));
	TRY(meta_add_fact(&recording->meta, FACT_NAMES_VERSION, NAMES_VERSION));
	TRY(meta_add_fact(&recording->meta, FACT_IMPORTED,
			  is_folded ? IMPORTED_FOLDED : IMPORTED_SCRIPT));
	*result = TAKE(recording);
	return NULL;
}

void text_recording_free(struct text_recording *recording)
{
	if (!recording)
		return;
	function_table_free(&recording->functions);
	meta_free(&recording->meta);
	intern_table_free(&recording->events);
	vec_for_each (module, &recording->modules)
		buffer_free(&module->names);
	vec_free(&recording->modules);
	quad_map_free(&recording->module_index);
	vec_free(&recording->addresses);
	quad_map_free(&recording->address_index);
	index_map_free(&recording->mapped);
	index_map_free(&recording->comms);
	buffer_free(&recording->mappings);
	buffer_free(&recording->samples);
	closep(&recording->samples_fd);
	vec_free(&recording->chain);
	free(recording);
}

const struct branch_sink *text_recording_sink(struct text_recording *recording)
{
	return &recording->sink;
}

static struct sonde_error *write_records(struct writer *writer, const void *bytes,
					 size_t size_bytes)
{
	struct record record;

	for (struct cursor rest = cursor_over(bytes, size_bytes);
	     framing_next(&rest, &record) == FRAMING_WHOLE;)
		TRY(writer_add(writer, record.bytes, record.size_bytes));
	return NULL;
}

static struct sonde_error *build_names(struct text_recording *recording)
{
	for (size_t i = 0; i < recording->modules.count; i++) {
		struct module *module = &recording->modules.items[i];
		struct store_key key = store_key_unidentified(0, module->path, i + 1, 0);
		char text[STORE_KEY_TEXT_BYTES];

		recorded_names_build(&recording->mappings,
				     module->in_kernel ? KERNEL_NAMES_KEY
						       : store_key_format(&key, text),
				     &module->names);
	}
	return buffer_check(&recording->mappings);
}

struct sonde_error *text_recording_finish(struct text_recording *recording, const char *name,
					  int *fd)
{
	CLEANUP(mapped_file_close) struct mapped_file samples = { 0 };
	CLEANUP(writer_freep) struct writer *writer = NULL;

	if (!recording->meta.events.count)
		return error_new(SONDE_ERROR_FORMAT, "%s has no samples%s", name,
				 recording->is_folded ? ""
						      : "\nfor branches, use 'sonde timeline'");
	TRY(build_names(recording));
	TRY(flush_samples(recording));
	TRY(mapped_file_open(&samples, recording->samples_fd, recording->samples_bytes,
			     TEMPORARY_NAME));
	TRY(temporary_open(fd));
	TRY(writer_new(&(struct writer_options){ *fd, TEMPORARY_NAME }, &recording->meta, &writer));
	TRY(write_records(writer, recording->mappings.bytes.items,
			  recording->mappings.bytes.count));
	TRY(write_records(writer, samples.bytes, samples.size_bytes));
	TRY(writer_finish(writer));
	return lseek(*fd, 0, SEEK_SET) < 0 ? error_os(errno, "cannot read " TEMPORARY_NAME) : NULL;
}
