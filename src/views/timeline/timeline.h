/*
 * A timeline: tracks of nested spans, marks and counter values. An analysis fills it in, finishes
 * it, and any output reads it through cursors, as often as it likes. What is long waits in a
 * temporary file, so memory follows the number of tracks and labels, not the length.
 */
#pragma once

#include "base/intern.h"
#include "base/spool.h"
#include "perfdata/frame.h"
#include "replay/filter.h"
#include "replay/generation.h"

/* What a time counts. Every output says so. */
enum timeline_axis {
	AXIS_NANOSECONDS,
	AXIS_INSTRUCTIONS,
};

/* What a span is called. */
struct timeline_label {
	const char *name;
	/* Null and 0 where unknown. */
	const char *module;
	const char *file;
	uint32_t line;
	/* Its spans are exact, even among others that come from samples. */
	bool is_measured;
};

struct timeline_span {
	uint64_t start, end;
	/* An index in the timeline's labels. */
	uint32_t label;
	/* 0 is outermost. */
	uint32_t depth;
	/* It began before the trace did, or before a gap in it ended, so @start is too late. */
	bool is_inferred;
};

enum mark_kind {
	MARK_INSTANT,
	/* Part of the trace is missing here. */
	MARK_ERROR,
	/* The two ends of an arrow, which may be on different tracks. */
	MARK_FLOW_START,
	MARK_FLOW_END,
};

struct timeline_mark {
	uint64_t time;
	enum mark_kind kind;
	const char *text;
	/* Pairs the ends of an arrow. Not 0. */
	uint64_t flow_id;
	/* Unless this is 0, the text is a name this long, MARK_DETAIL_SEPARATOR, and details. */
	size_t name_length;
};

#define MARK_DETAIL_SEPARATOR ": "

/* Null if it has none. */
static inline const char *mark_details(const struct timeline_mark *mark)
{
	return mark->name_length ? mark->text + mark->name_length + strlen(MARK_DETAIL_SEPARATOR)
				 : NULL;
}

struct timeline_value {
	uint64_t time;
	uint64_t value;
};

enum {
	NO_THREAD = INT32_MIN
};

enum track_kind {
	/* Spans and marks of thread @tid. @name, the thread's, may be null. */
	TRACK_THREAD,
	/* Values, called @name, that belong to thread @tid, or with NO_THREAD to the machine. */
	TRACK_COUNTER,
	/* Spans and marks of something that is no thread, such as "CPU 3". It has no ids. */
	TRACK_OTHER,
};

struct track {
	enum track_kind kind;
	int32_t pid, tid;
	/* Must last as long as the timeline, as a copy from timeline_keep() does. */
	const char *name;
	struct generation generation;

	/* The rest is private. */
	uint32_t serial;
	struct spool spans, callers, marks, values;
	VEC(struct open_span) open;
	VEC(struct stored_caller) stretch_callers;
	uint64_t stretch_first, stretch_start, latest;
};

static inline bool track_has_thread(const struct track *track)
{
	return track->kind == TRACK_THREAD ||
	       (track->kind == TRACK_COUNTER && track->tid != NO_THREAD);
}

static inline int32_t track_distinct_pid(const struct track *track)
{
	return generation_distinct_id(track->pid, track->generation.pid);
}

static inline int32_t track_distinct_tid(const struct track *track)
{
	return generation_distinct_id(track->tid, track->generation.tid);
}

/* A zeroed one is empty and ready. It must not move. */
struct timeline {
	enum timeline_axis axis;
	/* What it was made from, such as "sampled stacks". May be null. */
	const char *source;
	/* The command with its arguments, if the user wants those shown. Otherwise null. */
	const char *command;
	/* Reasons to doubt it, which outputs carry along. */
	string_vec warnings;
	VEC(struct timeline_label) labels;
	/* The spans were inferred from samples, so each may stand for several calls. */
	bool is_merged;

	/*
	 * Once finished: those that the filter lets through. Those of no thread come first, as they
	 * were added; then threads by pid and tid, each followed by its counters.
	 */
	VEC(struct track *) tracks;
	/* The first and last time of anything, before filtering. */
	uint64_t start, end;

	/* The rest is private. */
	bool has_times;
	uint64_t shown_start, shown_end;
	/* By label, or null if all are wanted. */
	bool *wanted;
	struct intern_table strings;
	struct index_map label_by_name;
	struct spool_file file;
};

void timeline_free(struct timeline *timeline);

/* Even among samples, a wait is measured, and is one wait. */
static inline bool timeline_merges(const struct timeline *timeline,
				   const struct timeline_label *label)
{
	return timeline->is_merged && !label->is_measured &&
	       !frame_is_wait(frame_type_of_name(label->name));
}

/* Writing. On each track, a span's time that is before the last one counts as the last one. */

MUST_CHECK struct sonde_error *timeline_keep(struct timeline *timeline, const char *text,
					     const char **copy);

/* These copy their strings. The last two yield the same label for the same name. */
MUST_CHECK struct sonde_error *timeline_add_label(struct timeline *timeline,
						  struct timeline_label label, uint32_t *index);
MUST_CHECK struct sonde_error *timeline_label_named(struct timeline *timeline, const char *name,
						    uint32_t *index);
MUST_CHECK struct sonde_error *timeline_label_measured(struct timeline *timeline, const char *name,
						       uint32_t *index);

MUST_CHECK struct sonde_error *timeline_add_track(struct timeline *timeline, enum track_kind kind,
						  int32_t pid, int32_t tid, const char *name,
						  struct track **track);

/* Opens a span inside the innermost open one. */
MUST_CHECK struct sonde_error *timeline_begin(struct timeline *timeline, struct track *track,
					      uint32_t label, uint64_t time, bool is_inferred);
/* Closes the innermost open span. */
MUST_CHECK struct sonde_error *timeline_end(struct timeline *timeline, struct track *track,
					    uint64_t time);
/* With no span open: opens an inferred one around all spans, at least one, since the last cut. */
MUST_CHECK struct sonde_error *timeline_enclose(struct track *track, uint32_t label);
/* Closes every open span, and keeps later callers from enclosing them. */
MUST_CHECK struct sonde_error *timeline_cut(struct timeline *timeline, struct track *track,
					    uint64_t time);
void timeline_forget_spans(struct track *track);

/* Each in time order. The mark's text is copied. */
MUST_CHECK struct sonde_error *timeline_add_mark(struct timeline *timeline, struct track *track,
						 struct timeline_mark mark);
MUST_CHECK struct sonde_error *timeline_add_value(struct timeline *timeline, struct track *track,
						  struct timeline_value value);

/* Puts @marks, which are in time order, in their places among those that @track has. */
MUST_CHECK struct sonde_error *timeline_merge_marks(struct timeline *timeline, struct track *track,
						    const struct timeline_mark *marks,
						    size_t count);

/*
 * Ends the writing. Of @filter, which may be null, the times clip spans; the pids, tids and comms
 * choose threads; and the symbols keep the calls of those functions with all that is inside them.
 */
MUST_CHECK struct sonde_error *timeline_finish(struct timeline *timeline,
					       const struct sample_filter *filter);

static inline uint64_t timeline_first_shown(const struct timeline *timeline)
{
	return MIN(MAX(timeline->start, timeline->shown_start), timeline->end);
}

/*
 * Reading. Spans come by start, each before those inside it; marks and values come by time.
 *
 *	CLEANUP(track_cursor_free) struct track_cursor cursor = { timeline, track };
 *	for (struct timeline_span span; track_next_span(&cursor, &span);)
 *		...
 *	TRY(track_cursor_check(&cursor));
 */
struct track_cursor {
	const struct timeline *timeline;
	const struct track *track;

	/* The rest is private. */
	struct spool_reader spans, callers, marks, values;
	uint32_t callers_read, stretch_depth, wanted_depth;
	bool in_wanted;
};

bool track_next_span(struct track_cursor *cursor, struct timeline_span *span);
bool track_next_mark(struct track_cursor *cursor, struct timeline_mark *mark);
bool track_next_value(struct track_cursor *cursor, struct timeline_value *value);

/* Says whether reading ended early. */
MUST_CHECK struct sonde_error *track_cursor_check(struct track_cursor *cursor);
void track_cursor_free(struct track_cursor *cursor);
