#include "views/timeline/reconstruct.h"

#include <inttypes.h>

#include "base/index.h"
#include "perfdata/frame.h"
#include "perfdata/interval.h"
#include "trace/sampled_event.h"
#include "views/timeline/control_flow.h"

#define FREQUENCY_NAME "CPU frequency (MHz)"

enum {
	/* More than a processor can undo. Past this, a transaction is taken to have committed. */
	MAX_HELD_BRANCHES = 1 << 16,
	/* The kernel's timers go no faster, so a shorter period says nothing about time. */
	SHORTEST_PERIOD = 10000,
	/* How late a sample can be for other reasons than that its thread did not run. */
	SAMPLE_DELAY_NS = 2 * NS_PER_MS,
	/* A slow clock of 250 MHz. */
	LONGEST_CYCLE_NS = 4,
};

struct counter {
	struct track *track;
	struct timeline_value last;
};

struct thread {
	struct call_stack stack;
	/* The branches of a transaction that may yet be undone. */
	VEC(struct branch) held;
	VEC(struct counter) counters;
	/*
	 * For the last sample: how long it stands for, and by when the next is due. 0 if unknown.
	 */
	uint64_t sample_ns, patience_ns;
	/* Only for the wall clock: the top frame is that of a wait. */
	bool is_waiting;
};

DEFINE_MAP(thread_map, uint64_t, struct thread *, hash_u64, equal_u64)
DEFINE_MAP(generation_map, struct quad, struct thread *, hash_quad, equal_quad)

struct reconstruction {
	struct timeline *timeline;
	struct notes *notes;
	struct branch_sink sink;
	struct function_table functions;
	struct function *untraced, *syscall, *unsampled;

	VEC(struct thread *) threads;
	/* By its two IDs, the one that was named last; and any others, by their generations too. */
	struct thread_map latest;
	struct generation_map displaced;
	struct thread *recent;
	uint64_t recent_time;

	/* Frames come from branches if there are any, or else from the samples of one event. */
	bool has_branches;
	const char *stack_event;
	enum event_pace stack_pace;

	uint64_t errors, steps_back;
};

static struct sonde_error *add_thread(struct reconstruction *state, const struct branch *branch,
				      struct thread **thread)
{
	*thread = arena_alloc(&state->functions.arena, sizeof(**thread));
	if (!*thread)
		return error_no_memory();
	(*thread)->stack.timeline = state->timeline;
	TRY(vec_push(&state->threads, *thread));
	return timeline_add_track(state->timeline, TRACK_THREAD, branch->pid, branch->tid, NULL,
				  &(*thread)->stack.track);
}

static struct sonde_error *find_thread(struct reconstruction *state, const struct branch *branch,
				       struct thread **thread)
{
	const struct track *recent = state->recent ? state->recent->stack.track : NULL;
	struct thread_map_entry *entry;

	if (unlikely(!recent || recent->tid != branch->tid || recent->pid != branch->pid)) {
		TRY(thread_map_insert(&state->latest, pair_key(branch->pid, branch->tid), &entry,
				      NULL));
		if (!entry->value)
			TRY(add_thread(state, branch, &entry->value));
		state->recent = entry->value;
	}
	*thread = state->recent;
	return NULL;
}

static void restart_thread(struct thread *thread)
{
	struct timeline *timeline = thread->stack.timeline;
	struct track *track = thread->stack.track;

	call_stack_free(&thread->stack);
	thread->stack = (struct call_stack){ timeline, track };
	thread->sample_ns = thread->patience_ns = 0;
	thread->is_waiting = false;
}

/* A better guide has turned up, so the spans so far give way. */
static void forget_samples(struct reconstruction *state)
{
	vec_for_each (thread, &state->threads) {
		timeline_forget_spans((*thread)->stack.track);
		restart_thread(*thread);
	}
}

static struct sonde_error *follow(struct reconstruction *state, struct thread *thread,
				  const struct branch *branch)
{
	const struct function *gap = NULL;

	if (branch->stops_trace || branch->kind == BRANCH_STOP)
		gap = branch->kind == BRANCH_SYSCALL ? state->syscall : state->untraced;
	state->steps_back += branch->time && branch->time < thread->stack.time;
	return control_flow_follow(&thread->stack, branch, gap);
}

static struct sonde_error *commit(struct reconstruction *state, struct thread *thread)
{
	vec_for_each (branch, &thread->held)
		TRY(follow(state, thread, branch));
	thread->held.count = 0;
	return NULL;
}

static struct sonde_error *take_transfer(struct reconstruction *state, struct thread *thread,
					 const struct branch *branch)
{
	if (unlikely(!state->has_branches) && state->stack_event)
		forget_samples(state);
	state->has_branches = true;

	if (branch->kind == BRANCH_ABORT)
		thread->held.count = 0;
	else if (branch->in_transaction && thread->held.count < MAX_HELD_BRANCHES)
		return vec_push(&thread->held, *branch);
	TRY(commit(state, thread));
	return follow(state, thread, branch);
}

static struct sonde_error *end_frames(struct reconstruction *state, struct thread *thread,
				      uint64_t time)
{
	struct call_stack *stack = &thread->stack;

	TRY(commit(state, thread));
	if (state->has_branches)
		TRY(call_stack_advance(stack, time));
	else
		TRY(call_stack_skip(stack, time ?: stack->time + thread->sample_ns));
	thread->is_waiting = false;
	TRY(call_stack_cut(stack));
	return call_stack_skip(stack, 0);
}

static struct sonde_error *mark(struct reconstruction *state, struct thread *thread,
				const struct branch *branch, enum mark_kind kind)
{
	uint64_t time = MAX(branch->time, thread->stack.time) ?: state->recent_time;

	return timeline_add_mark(state->timeline, thread->stack.track,
				 (struct timeline_mark){ time, kind, branch->text });
}

/* @name is the timeline's own copy. */
static struct sonde_error *count(struct reconstruction *state, struct thread *thread,
				 const char *name, const struct branch *branch)
{
	struct counter *counter = NULL;

	vec_for_each (known, &thread->counters)
		if (known->track->name == name)
			counter = known;
	if (!counter) {
		TRY(vec_push(&thread->counters, (struct counter){ 0 }));
		counter = vec_last(&thread->counters);
		TRY(timeline_add_track(state->timeline, TRACK_COUNTER, branch->pid, branch->tid,
				       name, &counter->track));
		counter->track->generation = thread->stack.track->generation;
	}
	counter->last.time = MAX(counter->last.time, branch->time);
	counter->last.value = branch->value + (branch->kind == BRANCH_SAMPLE) * counter->last.value;
	return timeline_add_value(state->timeline, counter->track, counter->last);
}

static size_t frames_in_common(const struct call_stack *stack, const struct branch *sample)
{
	size_t common = 0;

	while (common < stack->frames.count && common < sample->stack_depth &&
	       stack->frames.items[common].function->family ==
		       sample->stack[sample->stack_depth - 1 - common]->family)
		common++;
	return common;
}

static struct sonde_error *push_sample(struct call_stack *stack, const struct branch *sample,
				       size_t common)
{
	TRY(call_stack_keep(stack, common));
	for (size_t i = sample->stack_depth - common; i--;)
		TRY(call_stack_push(stack, (struct call_frame){ sample->stack[i] }, CHANGE_BEGIN));
	return NULL;
}

/* A sample lasts until the next, unless the thread cannot have run for all of that time. */
static struct sonde_error *follow_sample(struct reconstruction *state, struct thread *thread,
					 const struct branch *sample)
{
	struct call_stack *stack = &thread->stack;
	size_t common = frames_in_common(stack, sample);
	uint64_t waited_ns = sample->time - MIN(sample->time, stack->time);
	uint64_t period = MIN(sample->value, UINT32_MAX);

	state->steps_back += sample->time < stack->time;
	if (stack->frames.count && thread->patience_ns && waited_ns > thread->patience_ns) {
		common = MIN(common, stack->frames.count - 1);
		TRY(call_stack_skip(stack, stack->time + thread->sample_ns));
		TRY(call_stack_keep(stack, common));
		TRY(call_stack_push(stack, (struct call_frame){ state->unsampled }, CHANGE_BEGIN));
	} else if (stack->frames.count && state->stack_pace == PACE_CYCLES) {
		thread->sample_ns = waited_ns;
	}
	TRY(call_stack_skip(stack, sample->time));
	TRY(push_sample(stack, sample, common));

	if (state->stack_pace == PACE_CLOCK)
		thread->sample_ns = period;
	else
		period *= LONGEST_CYCLE_NS;
	thread->patience_ns = 0;
	if (state->stack_pace != PACE_IRREGULAR && sample->value >= SHORTEST_PERIOD)
		thread->patience_ns = 2 * MAX(period, thread->sample_ns) + SAMPLE_DELAY_NS;
	return NULL;
}

/*
 * Here a sample stands for the time before it, which for a wait is exact. What lies between two
 * such stretches is running time that has not yet made up a period, or that was not sampled.
 */
static struct sonde_error *follow_wall_clock(struct reconstruction *state, struct thread *thread,
					     const struct branch *sample)
{
	struct call_stack *stack = &thread->stack;
	struct frame_type type = frame_type_of_name(sample->stack[0]->name);
	struct interval own = interval_ending_at(sample->time, sample->value);
	uint64_t gap_ns = own.start_ns - MIN(own.start_ns, stack->time);
	/* A thread can be preempted anywhere, so the frames that it had are the best guess. */
	bool is_bare =
		type.marker == MARKER_PREEMPTED && sample->stack_depth == 1 && stack->frames.count;
	size_t common = is_bare ? stack->frames.count - thread->is_waiting
				: frames_in_common(stack, sample);

	state->steps_back += sample->time < stack->time;
	if (stack->frames.count && gap_ns && (thread->is_waiting || gap_ns > 2 * SAMPLE_DELAY_NS)) {
		common = MIN(common, stack->frames.count - thread->is_waiting);
		TRY(call_stack_keep(stack, common));
		TRY(call_stack_push(stack, (struct call_frame){ state->unsampled }, CHANGE_BEGIN));
	}
	TRY(call_stack_skip(stack, own.start_ns));
	if (!is_bare) {
		TRY(push_sample(stack, sample, common));
	} else if (gap_ns || !thread->is_waiting ||
		   call_stack_top(stack)->function != sample->stack[0]) {
		TRY(call_stack_keep(stack, common));
		TRY(call_stack_push(stack, (struct call_frame){ sample->stack[0] }, CHANGE_BEGIN));
	}
	thread->is_waiting = frame_is_wait(type);
	return call_stack_skip(stack, sample->time);
}

static struct sonde_error *take_sample(struct reconstruction *state, struct thread *thread,
				       const struct branch *sample)
{
	struct slice name = sampled_event_name(slice_of(sample->text));
	enum event_pace pace = sampled_event_pace(name);
	const char *event;
	uint32_t id;

	/* What was not sampled happened at no known time. */
	if (sample->stack_depth &&
	    frame_type_of_name(sample->stack[0]->name).marker == MARKER_NOT_SAMPLED)
		return NULL;
	TRY(intern_bytes(&state->timeline->strings, name.bytes, name.length, &id));
	event = state->timeline->strings.strings.items[id];
	TRY(count(state, thread, event, sample));
	if (state->has_branches || !sample->stack_depth)
		return NULL;
	if (!state->stack_event || pace > state->stack_pace) {
		forget_samples(state);
		state->stack_event = event;
		state->stack_pace = pace;
	}
	if (event != state->stack_event)
		return NULL;
	return (pace == PACE_WALL_CLOCK ? follow_wall_clock : follow_sample)(state, thread, sample);
}

static struct quad generation_key(const struct branch *name, struct generation generation)
{
	return (struct quad){ pair_key(name->pid, name->tid),
			      pair_key(generation.pid, generation.tid) };
}

/* The thread that had these IDs may go on later, as it may be on another machine. */
static struct sonde_error *switch_thread(struct reconstruction *state, struct thread **thread,
					 const struct branch *name)
{
	const struct track *track = (*thread)->stack.track;

	if (track->name) {
		TRY(generation_map_set(&state->displaced, generation_key(name, track->generation),
				       *thread));

		struct thread **known = generation_map_find(&state->displaced,
							    generation_key(name, name->generation));

		if (known)
			*thread = *known;
		else
			TRY(add_thread(state, name, thread));
		TRY(thread_map_set(&state->latest, pair_key(name->pid, name->tid), *thread));
		state->recent = *thread;
	}
	(*thread)->stack.track->generation = name->generation;
	return NULL;
}

static struct sonde_error *take(void *context, const struct branch *branch)
{
	struct reconstruction *state = context;
	struct thread *thread;
	const char *name;

	TRY(find_thread(state, branch, &thread));
	state->recent_time = branch->time ?: state->recent_time;
	switch (branch->kind) {
	case BRANCH_ERROR:
		state->errors++;
		TRY(end_frames(state, thread, branch->time));
		return mark(state, thread, branch, MARK_ERROR);
	case BRANCH_END:
		return end_frames(state, thread, branch->time);
	case BRANCH_MARK:
		/* A call began here, so a span that is made from samples does not run through. */
		if (!state->has_branches && thread->stack.frames.count)
			TRY(end_frames(state, thread,
				       thread->patience_ns
					       ? MIN(branch->time,
						     thread->stack.time + thread->patience_ns)
					       : branch->time));
		return mark(state, thread, branch, MARK_INSTANT);
	case BRANCH_NAME:
		if (unlikely(
			    !generation_equal(branch->generation, thread->stack.track->generation)))
			TRY(switch_thread(state, &thread, branch));
		return timeline_keep(state->timeline, branch->text, &thread->stack.track->name);
	case BRANCH_FREQUENCY:
		TRY(timeline_keep(state->timeline, FREQUENCY_NAME, &name));
		return count(state, thread, name, branch);
	case BRANCH_SAMPLE:
		return take_sample(state, thread, branch);
	default:
		return take_transfer(state, thread, branch);
	}
}

static struct sonde_error *add_gap(struct reconstruction *state, const char *name,
				   struct function **gap)
{
	return function_named(&state->functions, slice_of(name), slice_of(""), 0, gap);
}

struct sonde_error *reconstruction_new(struct timeline *timeline, struct notes *notes,
				       struct reconstruction **result)
{
	CLEANUP(reconstruction_freep) struct reconstruction *state = malloc(sizeof(*state));

	if (!state)
		return error_no_memory();
	*state = (struct reconstruction){ timeline, notes, { take, state, &state->functions } };
	TRY(add_gap(state, "[untraced]", &state->untraced));
	TRY(add_gap(state, "[syscall]", &state->syscall));
	TRY(add_gap(state, "[not sampled]", &state->unsampled));
	*result = TAKE(state);
	return NULL;
}

void reconstruction_free(struct reconstruction *state)
{
	vec_for_each (thread, &state->threads) {
		call_stack_free(&(*thread)->stack);
		vec_free(&(*thread)->held);
		vec_free(&(*thread)->counters);
	}
	vec_free(&state->threads);
	thread_map_free(&state->latest);
	generation_map_free(&state->displaced);
	function_table_free(&state->functions);
	free(state);
}

const struct branch_sink *reconstruction_sink(struct reconstruction *state)
{
	return &state->sink;
}

static struct sonde_error *add_labels(struct reconstruction *state, unsigned int jobs)
{
	TRY(function_table_locate(&state->functions, jobs));
	vec_for_each (slot, &state->functions.functions) {
		const struct function *function = *slot;
		struct timeline_label label = { function->name,
						*function->module ? function->module : NULL,
						function->file, function->line };
		uint32_t index;

		TRY(timeline_add_label(state->timeline, label, &index));
	}
	return NULL;
}

static struct sonde_error *describe_source(struct reconstruction *state)
{
	CLEANUP(buffer_free) struct buffer source = { 0 };

	if (state->has_branches || !state->stack_event)
		buffer_append_string(&source, state->has_branches ? "branches" : "events");
	else
		buffer_printf(&source, "samples of %s", state->stack_event);
	TRY(buffer_check(&source));
	return timeline_keep(state->timeline, buffer_string(&source), &state->timeline->source);
}

struct sonde_error *reconstruction_finish(struct reconstruction *state, unsigned int jobs)
{
	vec_for_each (thread, &state->threads)
		TRY(end_frames(state, *thread, 0));
	if (state->errors)
		notes_warn(state->notes,
			   "part of the trace is missing in %" PRIu64
			   " %s, where the thread's frames end early",
			   state->errors, state->errors == 1 ? "place" : "places");
	if (state->steps_back)
		notes_warn(state->notes,
			   "a thread's time runs backwards in %" PRIu64
			   " %s, and is held until it catches up",
			   state->steps_back, state->steps_back == 1 ? "record" : "records");
	state->timeline->is_merged = !state->has_branches && state->stack_event;
	if (!state->timeline->source)
		TRY(describe_source(state));
	return add_labels(state, jobs);
}
