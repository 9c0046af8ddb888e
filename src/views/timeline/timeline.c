/*
 * Spans are stored as they begin, and their ends are filled in later. A caller that is inferred
 * afterwards belongs in front of spans that are stored already, so callers have a spool of their
 * own, and a stored span's depth leaves out those that were still to come in its stretch: the run
 * of spans between two cuts.
 */
#include "views/timeline/timeline.h"

struct stored_span {
	/* First, to be patched. */
	uint64_t end;
	uint64_t start;
	uint32_t label;
	signed int level : 30;
	bool starts_stretch : 1;
	bool is_inferred : 1;
};

struct stored_caller {
	uint64_t start, end;
	/* The index of the span that it stands in front of. */
	uint64_t first;
	uint32_t label, depth;
};

struct open_span {
	/* In the track's spans, or else it is the last of the stretch's callers. */
	uint64_t index;
	bool is_caller;
};

static void track_free(struct track *track)
{
	timeline_forget_spans(track);
	spool_free(&track->marks);
	spool_free(&track->values);
	free(track);
}

void timeline_free(struct timeline *timeline)
{
	vec_for_each (track, &timeline->tracks)
		track_free(*track);
	vec_free(&timeline->tracks);
	vec_free(&timeline->labels);
	vec_free(&timeline->warnings);
	free(timeline->wanted);
	intern_table_free(&timeline->strings);
	index_map_free(&timeline->label_by_name);
	spool_file_close(&timeline->file);
}

struct sonde_error *timeline_keep(struct timeline *timeline, const char *text, const char **copy)
{
	*copy = NULL;
	return text ? intern_string(&timeline->strings, text, copy) : NULL;
}

struct sonde_error *timeline_add_label(struct timeline *timeline, struct timeline_label label,
				       uint32_t *index)
{
	TRY(timeline_keep(timeline, label.name, &label.name));
	TRY(timeline_keep(timeline, label.module, &label.module));
	TRY(timeline_keep(timeline, label.file, &label.file));
	*index = timeline->labels.count;
	return vec_push(&timeline->labels, label);
}

struct sonde_error *timeline_label_named(struct timeline *timeline, const char *name,
					 uint32_t *index)
{
	struct index_map_entry *entry;
	bool added;

	TRY(timeline_keep(timeline, name, &name));
	TRY(index_map_insert(&timeline->label_by_name, (uintptr_t)name, &entry, &added));
	if (added)
		TRY(timeline_add_label(timeline, (struct timeline_label){ name }, &entry->value));
	*index = entry->value;
	return NULL;
}

struct sonde_error *timeline_label_measured(struct timeline *timeline, const char *name,
					    uint32_t *index)
{
	TRY(timeline_label_named(timeline, name, index));
	timeline->labels.items[*index].is_measured = true;
	return NULL;
}

struct sonde_error *timeline_add_track(struct timeline *timeline, enum track_kind kind, int32_t pid,
				       int32_t tid, const char *name, struct track **track)
{
	TRY(timeline_keep(timeline, name, &name));
	TRY(vec_reserve(&timeline->tracks, 1));
	*track = malloc(sizeof(**track));
	if (!*track)
		return error_no_memory();
	**track = (struct track){ kind, pid, tid, name, .serial = timeline->tracks.count };
	return vec_push(&timeline->tracks, *track);
}

static void note_time(struct timeline *timeline, uint64_t time)
{
	if (!timeline->has_times || time < timeline->start)
		timeline->start = time;
	timeline->end = MAX(timeline->end, time);
	timeline->has_times = true;
}

static uint64_t advance(struct timeline *timeline, struct track *track, uint64_t time)
{
	track->latest = MAX(track->latest, time);
	note_time(timeline, track->latest);
	return track->latest;
}

struct sonde_error *timeline_begin(struct timeline *timeline, struct track *track, uint32_t label,
				   uint64_t time, bool is_inferred)
{
	struct stored_span span = {
		.start = advance(timeline, track, time),
		.label = label,
		.level = (int)track->open.count - (int)track->stretch_callers.count,
		.starts_stretch = track->spans.count == track->stretch_first,
		.is_inferred = is_inferred,
	};

	if (span.starts_stretch)
		track->stretch_start = span.start;
	TRY(vec_push(&track->open, (struct open_span){ track->spans.count }));
	return spool_append(&timeline->file, &track->spans, &span, sizeof(span));
}

struct sonde_error *timeline_end(struct timeline *timeline, struct track *track, uint64_t time)
{
	struct open_span span = track->open.items[--track->open.count];

	time = advance(timeline, track, time);
	if (!span.is_caller)
		return spool_patch(&timeline->file, &track->spans, span.index,
				   sizeof(struct stored_span), time);
	vec_last(&track->stretch_callers)->end = time;
	return NULL;
}

struct sonde_error *timeline_enclose(struct track *track, uint32_t label)
{
	struct stored_caller caller = {
		.start = track->stretch_start,
		.first = track->stretch_first,
		.label = label,
	};

	TRY(vec_push(&track->stretch_callers, caller));
	return vec_push(&track->open, (struct open_span){ .is_caller = true });
}

struct sonde_error *timeline_cut(struct timeline *timeline, struct track *track, uint64_t time)
{
	while (track->open.count)
		TRY(timeline_end(timeline, track, time));
	for (uint32_t depth = 0; track->stretch_callers.count; depth++) {
		struct stored_caller caller = *vec_last(&track->stretch_callers);

		caller.depth = depth;
		track->stretch_callers.count--;
		TRY(spool_append(&timeline->file, &track->callers, &caller, sizeof(caller)));
	}
	track->stretch_first = track->spans.count;
	return NULL;
}

void timeline_forget_spans(struct track *track)
{
	spool_free(&track->spans);
	spool_free(&track->callers);
	vec_free(&track->open);
	vec_free(&track->stretch_callers);
	track->stretch_first = track->latest = 0;
}

struct sonde_error *timeline_add_mark(struct timeline *timeline, struct track *track,
				      struct timeline_mark mark)
{
	note_time(timeline, mark.time);
	TRY(timeline_keep(timeline, mark.text, &mark.text));
	return spool_append(&timeline->file, &track->marks, &mark, sizeof(mark));
}

struct sonde_error *timeline_merge_marks(struct timeline *timeline, struct track *track,
					 const struct timeline_mark *marks, size_t count)
{
	CLEANUP(spool_free) struct spool earlier = TAKE(track->marks);
	CLEANUP(spool_reader_free) struct spool_reader reader = { 0 };

	for (size_t done = 0;;) {
		const struct timeline_mark *own =
			spool_peek(&timeline->file, &earlier, &reader, sizeof(*own));

		if (!own && (done == count || reader.error))
			return TAKE(reader.error);
		if (own && (done == count || own->time <= marks[done].time))
			reader.index++;
		else
			own = &marks[done++];
		TRY(timeline_add_mark(timeline, track, *own));
	}
}

struct sonde_error *timeline_add_value(struct timeline *timeline, struct track *track,
				       struct timeline_value value)
{
	note_time(timeline, value.time);
	return spool_append(&timeline->file, &track->values, &value, sizeof(value));
}

static int compare_tracks(const void *left, const void *right)
{
	const struct track *a = *(const struct track *const *)left;
	const struct track *b = *(const struct track *const *)right;

	if (!track_has_thread(a) || !track_has_thread(b))
		return COMPARE(track_has_thread(a), track_has_thread(b))
			       ?: COMPARE(a->serial, b->serial);
	return COMPARE(a->pid, b->pid) ?: COMPARE(a->generation.pid, b->generation.pid) ?: COMPARE(a->tid, b->tid) ?: COMPARE(a->generation.tid, b->generation.tid) ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->serial, b->serial);
}

static void choose_tracks(struct timeline *timeline, const struct sample_filter *filter)
{
	const struct sample_filter ids = { .pids = filter->pids, .tids = filter->tids };
	const char *comm = "";
	size_t kept = 0;

	vec_for_each (slot, &timeline->tracks) {
		struct track *track = *slot;
		struct origin origin = { .pid = track->pid, .tid = track->tid };

		if (track->kind == TRACK_THREAD)
			comm = track->name ?: "";
		if (!track_has_thread(track) || (filter_accepts_origin(&ids, &origin, 0) &&
						 filter_accepts_name(&filter->comms, comm)))
			timeline->tracks.items[kept++] = track;
		else
			track_free(track);
	}
	timeline->tracks.count = kept;
}

struct sonde_error *timeline_finish(struct timeline *timeline, const struct sample_filter *filter)
{
	static const struct sample_filter everything;

	filter = filter ?: &everything;
	vec_for_each (track, &timeline->tracks)
		TRY(timeline_cut(timeline, *track, 0));
	vec_sort(&timeline->tracks, compare_tracks);
	choose_tracks(timeline, filter);

	uint64_t origin = filter->relative_time ? timeline->start : 0;
	if (__builtin_add_overflow(origin, filter->start_ns, &timeline->shown_start))
		timeline->shown_start = UINT64_MAX;
	if (!filter->end_ns || __builtin_add_overflow(origin, filter->end_ns, &timeline->shown_end))
		timeline->shown_end = UINT64_MAX;

	if (!filter->symbols.count)
		return NULL;
	timeline->wanted = calloc(timeline->labels.count + 1, sizeof(bool));
	if (!timeline->wanted)
		return error_no_memory();
	for (size_t i = 0; i < timeline->labels.count; i++)
		timeline->wanted[i] =
			filter_accepts_function(&filter->symbols, timeline->labels.items[i].name);
	return NULL;
}

#define PEEK(cursor, name, type)                                                     \
	((const type *)spool_peek(&(cursor)->timeline->file, &(cursor)->track->name, \
				  &(cursor)->name, sizeof(type)))

static bool next_stored_span(struct track_cursor *cursor, struct timeline_span *span)
{
	const struct stored_span *stored = PEEK(cursor, spans, struct stored_span);

	if (!stored)
		return false;
	if (stored->starts_stretch) {
		const struct stored_caller *caller = PEEK(cursor, callers, struct stored_caller);

		if (caller && caller->first == cursor->spans.index) {
			*span = (struct timeline_span){ caller->start, caller->end, caller->label,
							caller->depth, true };
			cursor->callers.index++;
			cursor->callers_read++;
			return true;
		}
		cursor->stretch_depth = TAKE(cursor->callers_read);
	}
	*span = (struct timeline_span){ stored->start, stored->end, stored->label,
					stored->level + cursor->stretch_depth,
					stored->is_inferred };
	cursor->spans.index++;
	return !cursor->callers.error;
}

/* Sees every span, in order, and moves the calls that are wanted to the top. */
static bool is_wanted(struct track_cursor *cursor, struct timeline_span *span)
{
	if (!cursor->in_wanted || span->depth <= cursor->wanted_depth) {
		cursor->in_wanted = cursor->timeline->wanted[span->label];
		cursor->wanted_depth = span->depth;
	}
	span->depth -= cursor->wanted_depth;
	return cursor->in_wanted;
}

bool track_next_span(struct track_cursor *cursor, struct timeline_span *span)
{
	const struct timeline *timeline = cursor->timeline;

	while (next_stored_span(cursor, span) && span->start <= timeline->shown_end) {
		if ((timeline->wanted && !is_wanted(cursor, span)) ||
		    span->end < timeline->shown_start)
			continue;
		span->start = MAX(span->start, timeline->shown_start);
		span->end = MIN(span->end, timeline->shown_end);
		return true;
	}
	return false;
}

static bool is_shown(const struct timeline *timeline, uint64_t time)
{
	return time >= timeline->shown_start && time <= timeline->shown_end;
}

bool track_next_mark(struct track_cursor *cursor, struct timeline_mark *mark)
{
	for (const struct timeline_mark *next;
	     (next = PEEK(cursor, marks, struct timeline_mark));) {
		cursor->marks.index++;
		*mark = *next;
		if (is_shown(cursor->timeline, mark->time))
			return true;
	}
	return false;
}

bool track_next_value(struct track_cursor *cursor, struct timeline_value *value)
{
	for (const struct timeline_value *next;
	     (next = PEEK(cursor, values, struct timeline_value));) {
		cursor->values.index++;
		*value = *next;
		if (is_shown(cursor->timeline, value->time))
			return true;
	}
	return false;
}

struct sonde_error *track_cursor_check(struct track_cursor *cursor)
{
	return error_first(error_first(TAKE(cursor->spans.error), TAKE(cursor->callers.error)),
			   error_first(TAKE(cursor->marks.error), TAKE(cursor->values.error)));
}

void track_cursor_free(struct track_cursor *cursor)
{
	spool_reader_free(&cursor->spans);
	spool_reader_free(&cursor->callers);
	spool_reader_free(&cursor->marks);
	spool_reader_free(&cursor->values);
}
