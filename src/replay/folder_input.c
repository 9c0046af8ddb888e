#include "replay/folder_input.h"

#include <time.h>

#include "base/parallel.h"
#include "history/layout.h"
#include "history/query/joined_names.h"
#include "history/query/joined_records.h"
#include "perfdata/framing.h"
#include "replay/folder_range.h"
#include "replay/thread_numbers.h"

enum {
	/* So many files are decompressed side by side, and wait in memory for their turn. */
	READ_AHEAD_FILES = 8,
	/* Any more damaged files are only counted. */
	EXPLAINED_FILES = 3,
};

struct part {
	const struct inventory_file *file;
	struct extract extract;
	struct renumbering numbers;
	uint32_t boot;
	struct replay *replay;
	struct process_labels processes;
	/* Its next entry, and when that is on the wall clock. */
	size_t next;
	uint64_t next_ns;
};

struct folder_input {
	struct folder_options options;
	struct notes *notes;
	struct folder_summary summary;
	struct folders folders;
	struct inventory inventory;
	struct record_joiner joiner;
	struct joined_names names;
	struct intern_table boots;
	struct thread_numbers threads;
	struct arena arena;

	/* In the order of their starts. Those from @opened_count on have been read, and wait. */
	VEC(struct part *) waiting;
	size_t opened_count, next_file;
	/* The open parts, as a heap. If there is a @current, it is the first. */
	VEC(struct part *) heap;
	struct part *current;
	uint64_t position, sample_count;
	size_t damaged_count;
	bool has_ended;
};

static void part_free(struct part *part)
{
	if (!part)
		return;
	process_labels_free(&part->processes);
	replay_free(part->replay);
	renumbering_free(&part->numbers);
	extract_free(&part->extract);
	free(part);
}

DEFINE_CLEANUP(struct part, part_free)

void folder_input_close(struct folder_input *input)
{
	vec_for_each (part, &input->waiting)
		part_free(*part);
	vec_for_each (part, &input->heap)
		part_free(*part);
	vec_free(&input->waiting);
	vec_free(&input->heap);
	replay_free(input->summary.replay);
	binary_set_free(input->summary.binaries);
	reader_close(input->summary.reader);
	thread_numbers_free(&input->threads);
	intern_table_free(&input->boots);
	joined_names_free(&input->names);
	record_joiner_free(&input->joiner);
	inventory_free(&input->inventory);
	folders_free(&input->folders);
	arena_free(&input->arena);
	free(input);
}

static struct sonde_error *describe_file(void *joiner, const struct minute *minute)
{
	return record_joiner_describe(joiner, minute->meta);
}

static struct sonde_error *make_title(struct folder_input *input, const char *name)
{
	const struct job_choice *jobs = &input->options.filter->jobs;
	struct folder_summary *summary = &input->summary;
	struct wall_range_text range = wall_range_describe(summary->coverage.range);
	CLEANUP(buffer_free) struct buffer choice = { 0 };

	if (job_choice_is_active(jobs))
		buffer_append_string(&choice, ", ");
	job_choice_describe(jobs, &choice);
	TRY(buffer_check(&choice));
	summary->subject = arena_printf(&input->arena, "%s%s", range.text, buffer_string(&choice));
	if (summary->subject)
		summary->title = arena_printf(&input->arena, "%s, %s", name, summary->subject);
	return summary->title ? NULL : error_no_memory();
}

static struct sonde_error *choose_files(struct folder_input *input)
{
	const struct folder_options *options = &input->options;
	struct folder_summary *summary = &input->summary;
	char *name = arena_join(&input->arena, options->paths->items, options->paths->count);
	struct inventory_query query = { &input->folders, .jobs = &options->filter->jobs,
					 input->notes, describe_file, &input->joiner };

	if (!name)
		return error_no_memory();
	/* Titles show the last part of it. */
	for (size_t length = strlen(name); length > 1 && name[length - 1] == '/';)
		name[--length] = '\0';
	vec_for_each (path, options->paths)
		TRY(folders_add(&input->folders, *path, input->notes));
	TRY(reader_open_empty(name, &summary->reader, &input->joiner.meta));
	TRY(folder_range_find(&query, options->filter, name, &input->inventory));
	TRY(coverage_assess(&input->inventory, input->notes, &summary->coverage));
	if (summary->coverage.has_gaps || input->inventory.unreadable ||
	    input->folders.is_incomplete)
		reader_mark_partial(summary->reader);
	summary->range = input->inventory.range;
	summary->owner = input->inventory.owner;
	return make_title(input, name);
}

struct sonde_error *folder_input_open(const struct folder_options *options,
				      struct folder_input **result)
{
	CLEANUP(folder_input_closep) struct folder_input *input = malloc(sizeof(*input));

	if (!input)
		return error_no_memory();
	*input = (struct folder_input){ *options, options->binaries.notes };
	TRY(choose_files(input));

	struct folder_summary *summary = &input->summary;
	uint64_t start_ns = summary->coverage.range.start_ns;

	input->joiner.meta->clock = (struct meta_clock){ CLOCK_REALTIME, start_ns, start_ns };
	input->options.binaries.names = &input->names.meta;
	TRY(binary_set_new(&input->options.binaries, &summary->binaries));
	TRY(replay_new(input->joiner.meta, summary->binaries, &summary->replay));
	notes_inform(input->notes, "reading %s", summary->title);
	*result = TAKE(input);
	return NULL;
}

const struct folder_summary *folder_input_summary(const struct folder_input *input)
{
	return &input->summary;
}

static struct sonde_error *read_part(void *context, size_t index, unsigned int worker UNUSED)
{
	struct folder_input *input = context;
	struct part *part = input->waiting.items[index];

	return extract_read(&part->extract, &input->inventory, part->file,
			    &input->options.filter->jobs);
}

static struct sonde_error *read_ahead(struct folder_input *input)
{
	const struct inventory *inventory = &input->inventory;

	notes_progress(input->notes, "reading", input->next_file, inventory->files.count);
	input->waiting.count = input->opened_count = 0;
	while (input->waiting.count < READ_AHEAD_FILES &&
	       input->next_file < inventory->files.count) {
		const struct inventory_file *file = &inventory->files.items[input->next_file++];

		if (!file->is_wanted)
			continue;
		TRY(vec_push(&input->waiting, NULL));
		if (!(*vec_last(&input->waiting) = calloc_apart(sizeof(struct part))))
			return error_no_memory();
		(*vec_last(&input->waiting))->file = file;
	}
	return parallel_for(input->waiting.count, parallel_jobs(input->options.jobs), read_part,
			    input);
}

/* Takes @error, which costs the rest of a file. */
static struct sonde_error *note_damage(struct folder_input *input, struct sonde_error *error)
{
	if (!error || sonde_error_code(error) == SONDE_ERROR_NO_MEMORY)
		return error;
	reader_mark_partial(input->summary.reader);
	if (input->damaged_count++ < EXPLAINED_FILES)
		notes_warn(input->notes, "samples are missing, so totals may be too low: %s",
			   sonde_error_message(error));
	sonde_error_free(error);
	return NULL;
}

/* A file that does not name its boot shares one only with the others of its run. */
static struct sonde_error *number_boot(struct folder_input *input, struct part *part)
{
	uint64_t boot_id = meta_number(part->extract.minute.meta, FACT_BOOT_ID);
	const uint64_t key[] = { part->file->host, boot_id,
				 boot_id ? 0 : part->file->recording_id };

	TRY(intern_bytes(&input->boots, (const char *)key, sizeof(key), &part->boot));
	part->boot++;
	return NULL;
}

/* They outlive the part, as its binaries do. */
static struct sonde_error *describe_binaries(struct folder_input *input, const struct part *part,
					     const struct binary_options **result)
{
	const struct minute *minute = &part->extract.minute;
	const struct meta *meta = minute->meta;
	struct binary_options *options =
		arena_copy(&input->arena, &input->options.binaries, sizeof(*options));

	if (!options)
		return error_no_memory();
	options->hostname = arena_strdup(&input->arena, meta->hostname ?: "");
	options->kernel_release = arena_strdup(&input->arena, meta->os_release ?: "");
	options->started_realtime_ns = part->file->held.start_ns;
	options->ended_realtime_ns = part->file->held.end_ns;
	options->recording_id = part->file->recording_id;
	options->boot_id = meta_number(meta, FACT_BOOT_ID);
	options->part = (struct binary_part){ part->file - input->inventory.files.items + 1,
					      part->boot, minute->clock_offset_ns };
	*result = options;
	if (!options->hostname || !options->kernel_release)
		return error_no_memory();
	return joined_names_add(&input->names, &part->extract, &options->part);
}

static struct sonde_error *define_tokens(struct folder_input *input, struct part *part)
{
	CLEANUP(buffer_free) struct buffer definitions = { 0 };
	struct record record;

	TRY(record_joiner_admit(&input->joiner, &part->extract, &part->numbers, &definitions));
	for (struct cursor rest = cursor_over(definitions.bytes.items, definitions.bytes.count);
	     framing_next(&rest, &record) == FRAMING_WHOLE;)
		TRY(replay_apply(input->summary.replay, &record, MOMENT_LATEST));
	return NULL;
}

/* False at its end. */
static bool find_next_time(struct part *part)
{
	if (part->next >= part->extract.entries.count)
		return false;

	uint64_t time_ns = part->extract.entries.items[part->next].time_ns;

	part->next_ns = time_ns ? time_ns + part->extract.minute.clock_offset_ns : 0;
	return true;
}

static bool precedes(const struct part *a, const struct part *b)
{
	return a->next_ns != b->next_ns ? a->next_ns < b->next_ns : a->file < b->file;
}

/* The heap has room for it. */
static void add_to_heap(struct folder_input *input, struct part *part)
{
	struct part **heap = input->heap.items;
	size_t hole = input->heap.count++;

	for (; hole && precedes(part, heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
		heap[hole] = heap[(hole - 1) / 2];
	heap[hole] = part;
}

static void replace_first(struct folder_input *input, struct part *part)
{
	struct part **heap = input->heap.items;
	size_t count = input->heap.count, hole = 0;

	for (size_t child = 1; child < count; hole = child, child = 2 * child + 1) {
		child += child + 1 < count && precedes(heap[child + 1], heap[child]);
		if (precedes(part, heap[child]))
			break;
		heap[hole] = heap[child];
	}
	heap[hole] = part;
}

static struct sonde_error *open_next_part(struct folder_input *input)
{
	CLEANUP(part_freep) struct part *part = input->waiting.items[input->opened_count];
	const struct binary_options *binaries;

	input->waiting.items[input->opened_count++] = NULL;
	TRY(note_damage(input, TAKE(part->extract.damage)));
	if (!find_next_time(part))
		return NULL;
	TRY(number_boot(input, part));
	TRY(describe_binaries(input, part, &binaries));
	TRY(define_tokens(input, part));
	TRY(replay_new_part(input->summary.replay, part->extract.minute.meta, binaries,
			    &part->replay));
	part->processes = (struct process_labels){ part->extract.minute.meta, part->replay,
						   inventory_host(&input->inventory, part->file) };
	TRY(vec_reserve(&input->heap, 1));
	add_to_heap(input, TAKE(part));
	return NULL;
}

/* Opens every file that could have a record before the next of those that are open. */
static struct sonde_error *open_due_parts(struct folder_input *input)
{
	for (;;) {
		if (unlikely(input->opened_count == input->waiting.count)) {
			if (input->next_file == input->inventory.files.count)
				return NULL;
			TRY(read_ahead(input));
			continue;
		}

		uint64_t start_ns = input->waiting.items[input->opened_count]->file->held.start_ns;

		if (input->heap.count &&
		    input->heap.items[0]->next_ns <
			    layout_minute_s(start_ns / NS_PER_SECOND) * NS_PER_SECOND)
			return NULL;
		TRY(open_next_part(input));
	}
}

static void pass_current(struct folder_input *input)
{
	struct part *part = TAKE(input->current);

	part->next++;
	if (find_next_time(part)) {
		replace_first(input, part);
		return;
	}
	replace_first(input, input->heap.items[--input->heap.count]);
	part_free(part);
}

static struct sonde_error *take_sample(struct folder_input *input, struct part *part,
				       const struct record *sample)
{
	struct generation generation;
	struct origin origin;

	TRY(record_decode_origin(input->joiner.meta, sample, &origin));
	TRY(thread_numbers_find(&input->threads, part->boot, origin.pid, origin.tid, &generation));
	replay_set_generation(part->replay, generation);
	input->sample_count++;
	return NULL;
}

/* A part is replayed as its file has it, on its own clock. */
static struct sonde_error *take_record(struct folder_input *input, struct part *part,
				       struct record *record)
{
	const struct extract_entry *entry = &part->extract.entries.items[part->next];
	struct record own = extract_record(&part->extract, entry);
	struct moment moment = { entry->time_ns, input->position++ };

	TRY(record_joiner_rewrite(&input->joiner, &part->extract, &part->numbers, &own, record));
	if (likely(own.type == PERF_RECORD_SAMPLE))
		return take_sample(input, part, record);
	if (own.type == PERF_RECORD_LOST || own.type == PERF_RECORD_THROTTLE)
		return replay_apply(input->summary.replay, record, moment);
	return replay_apply(part->replay, &own, moment);
}

static void conclude(struct folder_input *input)
{
	input->has_ended = true;
	notes_progress(input->notes, NULL, 0, 0);
	if (input->damaged_count > EXPLAINED_FILES)
		notes_warn(input->notes, "samples are missing from %zu damaged files in all",
			   input->damaged_count);
	if (!input->sample_count)
		notes_warn(input->notes,
			   "there are no samples in %s\n"
			   "'sonde report --sort cgroup' shows which cgroups have some",
			   input->summary.title);
}

struct sonde_error *folder_input_next(struct folder_input *input, struct record *record)
{
	for (;;) {
		if (input->current)
			pass_current(input);
		TRY(open_due_parts(input));
		if (!input->heap.count)
			break;

		struct part *part = input->current = input->heap.items[0];
		struct sonde_error *error = take_record(input, part, record);

		if (likely(!error))
			return NULL;
		TRY(note_damage(input, error_wrap(error, "%s", part->file->path)));
		part->next = part->extract.entries.count;
	}
	record->bytes = NULL;
	if (!input->has_ended)
		conclude(input);
	return NULL;
}

struct folder_source folder_input_source(const struct folder_input *input)
{
	struct part *part = input->current;

	return part ? (struct folder_source){ part->replay, &part->processes }
		    : (struct folder_source){ input->summary.replay };
}
