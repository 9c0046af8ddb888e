/* Calls from the tallies of the collector, or else paired here; and the stacks that made them. */
#include <inttypes.h>

#include "perfdata/file/reader.h"
#include "replay/sample_stream.h"
#include "views/syscalls/sources.h"

enum {
	RECENT_STACKS = 32
};

/* The calls of one window, and how many of them had their stacks taken. */
struct window_count {
	uint64_t calls, stacks;
	/* Those of the latter that stand for the calls without. */
	uint64_t lenders;
};

/* How often one stack was seen in one window. */
struct sighted_stack {
	uint32_t window, row, stack;
	uint64_t count;
	/* How many of the window's stacks had been seen with the last of these. */
	uint64_t last_rank;
};

DEFINE_MAP(window_map, struct syscall_window, uint32_t, hash_syscall_window, equal_syscall_window)

struct call_reader {
	struct syscall_rows *rows;
	struct recording *recording;
	bool has_tallies;
	struct syscall_tracker tracker;
	struct syscall_tally_map tallies;

	struct window_map window_index;
	VEC(struct window_count) windows;
	/* From a call's number and word size to its row. */
	struct index_map row_of_number;
	struct quad_map sighted_index;
	VEC(struct sighted_stack) sighted;
	string_vec functions;
};

static void call_reader_free(struct call_reader *reader)
{
	syscall_tracker_free(&reader->tracker);
	syscall_tallies_free(&reader->tallies);
	window_map_free(&reader->window_index);
	vec_free(&reader->windows);
	index_map_free(&reader->row_of_number);
	quad_map_free(&reader->sighted_index);
	vec_free(&reader->sighted);
	vec_free(&reader->functions);
}

static struct sonde_error *find_row(struct call_reader *reader, struct syscall_key key,
				    uint32_t *row)
{
	uint64_t number = pair_key(key.is_32_bit, key.number);
	const uint32_t *known = index_map_find(&reader->row_of_number, number);
	const struct arch *arch = syscall_arch(reader->tracker.arch, key.is_32_bit);

	if (known) {
		*row = *known;
		return NULL;
	}
	TRY(syscall_rows_find(reader->rows, syscall_name(arch, key.number).text, row));
	return index_map_set(&reader->row_of_number, number, *row);
}

static struct sonde_error *find_window(struct call_reader *reader, struct syscall_window window,
				       uint32_t *index)
{
	TRY_INDEX(window_map, &reader->window_index, window, &reader->windows, index,
		  (struct window_count){ 0 });
	return NULL;
}

static const char *name_thread(const struct call_reader *reader, int32_t pid, int32_t tid,
			       uint64_t time_ns)
{
	const struct replay *replay = reader->recording->replay;

	return replay_task(replay, pid, tid, (struct moment){ time_ns, UINT64_MAX }).comm
		       ?: replay_first_comm(replay, tid) ?: UNKNOWN_NAME;
}

static struct sonde_error *add_call(void *context, const struct syscall *call)
{
	struct call_reader *reader = context;
	struct syscall_report *report = reader->rows->report;
	uint32_t row;

	if (report->on_line) {
		TRY(find_row(reader, call->key, &row));
		report->on_line(
			report->context,
			&(struct syscall_line){ call, report->rows.items[row].name,
						name_thread(reader, call->key.pid, call->tid,
							    call->time.start_ns) });
	}
	return syscall_tallies_add(&reader->tallies, call);
}

static struct sonde_error *add_window(struct call_reader *reader, const struct record *record)
{
	struct syscall_window window;
	uint32_t index;
	uint64_t calls;

	TRY(syscall_window_decode(record, &window, &calls));
	TRY(find_window(reader, window, &index));
	reader->windows.items[index].calls += calls;
	return NULL;
}

/* A sample with a stack is tagged with its window and its row. */
static struct sonde_error *see_record(void *context, struct sighting *sighting)
{
	struct call_reader *reader = context;
	const struct sample *sample = sighting->sample;
	uint32_t window, row;

	if (reader->has_tallies && sighting->record->type == RECORD_SYSCALL_TALLY)
		return syscall_tallies_read(&reader->tallies, sighting->record);
	if (reader->has_tallies && sighting->record->type == RECORD_SYSCALL_WINDOW)
		return add_window(reader, sighting->record);
	if (!sample)
		return syscall_tracker_follow(&reader->tracker, sighting->record);
	TRY(syscall_tracker_add_sample(&reader->tracker, sample));
	if (sample->origin.event != reader->tracker.enter_event ||
	    !(sample->call_chain.count || sample->user_stack))
		return NULL;

	struct syscall_key key = syscall_tracker_entered(&reader->tracker);

	TRY(find_window(reader, syscall_window_of(key, sample->origin.time_ns), &window));
	TRY(find_row(reader, key, &row));
	sighting->wants_names = true;
	sighting->tag = pair_key(window, row);
	return NULL;
}

static struct sonde_error *push_function(struct call_reader *reader, const char *name)
{
	TRY(intern_string(&reader->rows->report->names, name, &name));
	return vec_push(&reader->functions, name);
}

static struct sonde_error *add_stack(struct call_reader *reader, const struct named_sample *sample)
{
	struct sighted_stack sighted = { sample->tag >> 32, (uint32_t)sample->tag };
	uint32_t index;

	reader->functions.count = 0;
	for (size_t i = 0; i < sample->site_count; i++) {
		const struct named_site *site = sample->sites[i];

		for (size_t j = 0; !site->site.in_kernel && j < site->names.frame_count; j++)
			TRY(push_function(reader, site->names.frames[j].function));
	}
	TRY(push_function(reader, sample->task.comm));
	TRY(weighed_stacks_find(&reader->rows->report->rows.items[sighted.row].stacks,
				&reader->functions, &sighted.stack));
	TRY_INDEX(quad_map, &reader->sighted_index, ((struct quad){ sample->tag, sighted.stack }),
		  &reader->sighted, &index, sighted);
	reader->sighted.items[index].count++;
	reader->sighted.items[index].last_rank = ++reader->windows.items[sighted.window].stacks;
	return NULL;
}

/* The calls without a stack came after those with one, so a stack that had ceased gets none. */
static uint64_t lent_count(const struct sighted_stack *sighted, const struct window_count *window)
{
	return window->stacks - sighted->last_rank <
			       MAX(window->stacks / 2, (uint64_t)RECENT_STACKS)
		       ? sighted->count
		       : 0;
}

/* Those calls are dealt out whole, so that the parts add up to them. */
static void weigh_stacks(struct call_reader *reader)
{
	vec_for_each (sighted, &reader->sighted) {
		struct window_count *window = &reader->windows.items[sighted->window];

		window->lenders += lent_count(sighted, window);
	}
	vec_for_each (sighted, &reader->sighted) {
		struct window_count *window = &reader->windows.items[sighted->window];
		struct weighed_stack *stack = &reader->rows->report->rows.items[sighted->row]
						       .stacks.list.items[sighted->stack];
		uint64_t unseen = window->calls - MIN(window->calls, window->stacks);
		uint64_t lent = lent_count(sighted, window);
		uint64_t share = lent ? unseen * lent / window->lenders : 0;

		stack->count += sighted->count + share;
		stack->is_estimate |= share > 0;
		window->calls -= share;
		window->lenders -= lent;
	}
}

static struct sonde_error *add_unsampled(struct call_reader *reader, struct syscall_row *row)
{
	uint64_t calls = row->tally.totals.calls - row->tally.totals.untimed, weighed = 0;
	uint32_t place;

	vec_for_each (stack, &row->stacks.list)
		weighed += stack->count;
	if (weighed >= calls)
		return NULL;
	reader->functions.count = 0;
	TRY(push_function(reader, "[not sampled]"));
	TRY(weighed_stacks_find(&row->stacks, &reader->functions, &place));
	row->stacks.list.items[place].count = calls - weighed;
	return NULL;
}

static struct sonde_error *add_rows(struct call_reader *reader)
{
	struct syscall_report *report = reader->rows->report;
	uint32_t row;

	map_for_each (entry, &reader->tallies) {
		int32_t pid = entry->key.pid;

		TRY(find_row(reader, entry->key, &row));
		TRY(syscall_rows_add(reader->rows, report->rows.items[row].name, &entry->value, pid,
				     entry->key.born_ns,
				     name_thread(reader, pid, pid, entry->value.totals.last_ns)));
	}
	weigh_stacks(reader);
	for (size_t i = 0; reader->sighted.count && i < report->rows.count; i++)
		TRY(add_unsampled(reader, &report->rows.items[i]));
	return NULL;
}

static void judge_losses(const struct call_reader *reader)
{
	const struct recording *recording = reader->recording;
	struct syscall_report *report = reader->rows->report;
	bool is_cut_short = reader->has_tallies ? !meta_fact(recording->meta, FACT_SYSCALLS_LOST)
						: reader_is_partial(recording->reader);

	report->lost_records = reader->has_tallies
				       ? meta_number(recording->meta, FACT_SYSCALLS_LOST)
				       : replay_losses(recording->replay).lost_samples;
	report->is_incomplete = report->lost_records || is_cut_short;
	if (report->lost_records)
		notes_warn(recording->notes,
			   "%" PRIu64 " records were lost, so about %" PRIu64
			   " calls are missing, and every figure is a lower bound\n"
			   "enlarge the ring buffers with -m",
			   report->lost_records, (report->lost_records + 1) / 2);
	else if (is_cut_short)
		notes_warn(recording->notes,
			   "the recording was cut short, so every figure is a lower bound");
}

static struct sonde_error *check_recording(const struct call_reader *reader)
{
	const char *name = reader_name(reader->recording->reader);

	if (reader->has_tallies && reader->rows->report->on_line)
		return error_new(SONDE_ERROR_UNSUPPORTED, "%s has only the totals of its calls",
				 name);
	if (reader->has_tallies ||
	    (reader->tracker.enter_event != NO_EVENT && reader->tracker.exit_event != NO_EVENT))
		return NULL;
	return error_new(SONDE_ERROR_UNSUPPORTED,
			 "%s has no system calls\n"
			 "record all of " SYSCALL_ENTER_EVENT " and " SYSCALL_EXIT_EVENT
			 ", or record with --off-cpu",
			 name);
}

struct sonde_error *syscalls_read_calls(struct syscall_rows *rows, struct recording *recording)
{
	const char *version = meta_fact(recording->meta, FACT_SYSCALL_TALLIES);
	CLEANUP(call_reader_free)
	struct call_reader reader = { rows,
				      recording,
				      version && equal_string(version, SYSCALL_TALLIES_VERSION),
				      { add_call, &reader, rows->report->on_line } };
	CLEANUP(sample_stream_freep) struct sample_stream *stream = NULL;
	const struct sample_options options = { .inline_frames = true };
	const struct named_sample *sample;

	TRY_WRAP(syscall_tracker_bind(&reader.tracker, recording->meta), "%s",
		 reader_name(recording->reader));
	TRY(check_recording(&reader));
	TRY(sample_stream_new(recording, &options, &stream));
	sample_stream_observe(stream, see_record, &reader);
	for (;;) {
		TRY(sample_stream_next(stream, &sample));
		if (!sample)
			break;
		TRY(add_stack(&reader, sample));
	}
	TRY(syscall_tracker_finish(&reader.tracker, 0));
	TRY(add_rows(&reader));
	judge_losses(&reader);
	/* Then a lost sample is only a stack that was not taken, like any other. */
	if (reader.has_tallies)
		recording->earlier_losses = replay_losses(recording->replay);
	return sample_stream_assess(stream, &rows->report->quality);
}
