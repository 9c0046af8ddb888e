#include "record/waits.h"

#include "perfdata/build.h"
#include "perfdata/flatten.h"
#include "perfdata/frame.h"
#include "perfdata/interval.h"
#include "record/short_waits.h"

/* Short enough for a view of activity over time, and long enough to keep idle threads cheap. */
#define SLICE_NS (50 * NS_PER_MS)

enum {
	/* Leaves room in a record for the other fields. */
	MAX_CHAIN_WORDS = 8000,
	/* The kernel's context marker, and the frame that names the kind of wait. */
	HEAD_WORDS = 2,
	/* Of a waker, on either side of the kernel's border. */
	MAX_WAKER_FRAMES = 48,
	/*
	 * Over an hour. A longer step of the clock is not believed to need a sample for each slice.
	 */
	MAX_SLICES_PER_STEP = 100000,
};

enum thread_state {
	/* It has not been seen to switch, or records have been lost since. */
	THREAD_UNKNOWN,
	THREAD_RUNNING,
	THREAD_BLOCKED,
	THREAD_PREEMPTED,
	/* Events that belong to a CPU still see it leave for the last time. */
	THREAD_EXITED,
};

struct thread {
	enum thread_state state;
	struct origin origin;
	/* Of this wait or the one about to begin, after HEAD_WORDS. Empty if it is not known. */
	u64_vec chain;
	/* It lacks its managed frames, which a later reading may have. */
	bool is_stand_in;
	struct short_waits short_waits;

	struct wait_cause cause;
	uint64_t contended_lock;
	/* The chain is empty until the waker is known. */
	struct origin waker;
	u64_vec waker_chain;
	/* The latest wait whose file was seen, and when. */
	struct wait_cause named;
	uint64_t named_ns;
};

DEFINE_MAP(thread_map, uint64_t, struct thread, hash_u64, equal_u64)

struct waits {
	struct builder builder;
	struct buffer records, cause;
	wait_output *output;
	void *context;
	struct thread_map threads;
	/* By thread. */
	struct pairer open;
	uint64_t next_slice_ns;
	bool is_defined[WAIT_FRAME_COUNT];
};

struct sonde_error *waits_new(const struct meta *written, wait_output *output, void *context,
			      struct waits **result)
{
	const struct meta_event *event = &written->events.items[0];
	struct waits *waits = *result = calloc(1, sizeof(*waits));

	if (!waits)
		return error_no_memory();
	waits->builder = (struct builder){ &waits->records, &event->attr,
					   event->ids.count ? event->ids.items[0] : 0 };
	waits->output = output;
	waits->context = context;
	return NULL;
}

void waits_free(struct waits *waits)
{
	if (!waits)
		return;
	map_for_each (entry, &waits->threads) {
		vec_free(&entry->value.chain);
		vec_free(&entry->value.waker_chain);
		short_waits_free(&entry->value.short_waits);
	}
	thread_map_free(&waits->threads);
	pairer_free(&waits->open);
	buffer_free(&waits->records);
	buffer_free(&waits->cause);
	free(waits);
}

static struct sonde_error *output_record(struct waits *waits)
{
	TRY(buffer_check(&waits->records));

	struct record record = record_from_header((void *)waits->records.bytes.items);

	buffer_clear(&waits->records);
	return waits->output(waits->context, &record);
}

static enum wait_frame leaf_of(const struct thread *thread)
{
	if (thread->state == THREAD_BLOCKED)
		return thread->chain.count ? WAIT_BLOCKED : WAIT_BLOCKED_NO_STACK;
	return thread->chain.count ? WAIT_PREEMPTED : WAIT_PREEMPTED_NO_STACK;
}

static struct sonde_error *add_cause(struct waits *waits, const struct thread *thread,
				     struct sample *sample)
{
	struct wait_waker waker = { thread->waker.pid,
				    thread->waker.tid,
				    { (const uint8_t *)thread->waker_chain.items,
				      thread->waker_chain.count } };

	buffer_clear(&waits->cause);
	wait_cause_encode(&waits->cause, &thread->cause, &waker);
	sample->raw = cursor_over(waits->cause.bytes.items, waits->cause.bytes.count);
	return buffer_check(&waits->cause);
}

static struct sonde_error *write_wait(struct waits *waits, struct thread *thread,
				      struct interval wait)
{
	enum wait_frame leaf = leaf_of(thread);
	uint64_t head[HEAD_WORDS] = { PERF_CONTEXT_KERNEL, wait_frames[leaf].token };
	struct sample sample = {
		.origin = thread->origin,
		.cpu_mode = PERF_RECORD_MISC_KERNEL,
		.ip = wait_frames[leaf].token,
		.period = wait.length_ns,
		.call_chain = { (const uint8_t *)head, HEAD_WORDS },
	};

	if (!wait.length_ns)
		return NULL;
	waits->builder.time_ns = interval_end_ns(wait);
	if (!waits->is_defined[leaf]) {
		waits->is_defined[leaf] = true;
		build_frame_definition(&waits->builder, &wait_frames[leaf]);
		TRY(output_record(waits));
	}
	if (thread->chain.count) {
		memcpy(thread->chain.items, head, sizeof(head));
		sample.call_chain =
			(struct words){ (const uint8_t *)thread->chain.items, thread->chain.count };
	}
	if (thread->state == THREAD_BLOCKED)
		TRY(add_cause(waits, thread, &sample));
	build_sample(&waits->builder, &sample);
	return output_record(waits);
}

struct sonde_error *waits_advance(struct waits *waits, uint64_t time_ns)
{
	if (time_ns > waits->next_slice_ns + MAX_SLICES_PER_STEP * SLICE_NS ||
	    !waits->next_slice_ns)
		waits->next_slice_ns = time_ns;
	for (; waits->next_slice_ns < time_ns; waits->next_slice_ns += SLICE_NS) {
		/* A younger wait may have its stack still on the way. */
		map_for_each (entry, &waits->open)
			if (entry->value.begun_ns + SLICE_NS <= waits->next_slice_ns)
				TRY(write_wait(
					waits, thread_map_find(&waits->threads, entry->key),
					open_interval_cut(&entry->value, waits->next_slice_ns)));
	}
	return NULL;
}

static struct sonde_error *find_thread(struct waits *waits, int32_t tid, struct thread **thread)
{
	struct thread_map_entry *entry;

	TRY(thread_map_insert(&waits->threads, tid, &entry, NULL));
	*thread = &entry->value;
	return NULL;
}

static struct sonde_error *begin_wait(struct waits *waits, struct thread *thread,
				      const struct origin *origin, enum thread_state state)
{
	thread->state = state;
	thread->origin = *origin;
	return pairer_begin(&waits->open, origin->tid, origin->time_ns);
}

/* A thread's waits on one descriptor, close in time, are taken to be for one file. */
static void borrow_file(struct thread *thread, uint64_t time_ns)
{
	struct wait_cause *cause = &thread->cause;

	if (!*cause->file && time_ns - thread->named_ns < NS_PER_SECOND &&
	    cause->argument == thread->named.argument &&
	    equal_string(cause->syscall, thread->named.syscall))
		memcpy(cause->file, thread->named.file, sizeof(cause->file));
}

static void forget_place(struct thread *thread)
{
	thread->chain.count = thread->waker_chain.count = 0;
	thread->cause = (struct wait_cause){ 0 };
	thread->contended_lock = 0;
}

static struct sonde_error *end_wait(struct waits *waits, struct thread *thread,
				    const struct origin *origin)
{
	const struct open_interval *open = pairer_find(&waits->open, origin->tid);
	bool is_short = open && origin->time_ns - open->begun_ns < SHORT_WAIT_NS;
	bool is_blocked = thread->state == THREAD_BLOCKED;
	struct interval wait = pairer_end(&waits->open, origin->tid, origin->time_ns);

	if (is_short && thread->chain.count) {
		borrow_file(thread, origin->time_ns);
		TRY(short_waits_add(
			&thread->short_waits,
			&(struct seen_wait){ wait, is_blocked, thread->chain, thread->cause }));
	} else if (is_short) {
		const struct seen_wait *lent =
			short_waits_lend(&thread->short_waits, wait, is_blocked);

		if (lent)
			TRY(vec_append(&thread->chain, lent->chain.items, lent->chain.count));
		if (lent && !thread->cause.is_known) {
			thread->cause = lent->cause;
			thread->cause.is_borrowed = true;
		}
	}
	return write_wait(waits, thread, wait);
}

static struct sonde_error *note_switch(struct waits *waits, const struct record *record,
				       const struct origin *origin)
{
	struct thread *thread;

	TRY(find_thread(waits, origin->tid, &thread));
	if (thread->state == THREAD_EXITED)
		return NULL;
	if (record->misc & PERF_RECORD_MISC_SWITCH_OUT)
		return begin_wait(waits, thread, origin,
				  record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
					  ? THREAD_PREEMPTED
					  : THREAD_BLOCKED);
	TRY(end_wait(waits, thread, origin));
	thread->state = THREAD_RUNNING;
	forget_place(thread);
	return NULL;
}

static struct sonde_error *reset_thread(struct waits *waits, int32_t tid, enum thread_state state)
{
	struct thread *thread;

	TRY(find_thread(waits, tid, &thread));
	pairer_remove(&waits->open, tid);
	forget_place(thread);
	vec_free(&thread->chain);
	vec_free(&thread->waker_chain);
	short_waits_free(&thread->short_waits);
	thread->state = state;
	return NULL;
}

/* Any wait may have ended unseen, and to go on with it would be to invent time. */
static void forget_waits(struct waits *waits)
{
	pairer_free(&waits->open);
	map_for_each (entry, &waits->threads) {
		forget_place(&entry->value);
		if (entry->value.state != THREAD_EXITED)
			entry->value.state = THREAD_UNKNOWN;
	}
}

struct sonde_error *waits_note(struct waits *waits, const struct record *record,
			       const struct origin *origin)
{
	struct task_record task;

	switch (record->type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		/* Thread 0 is an idle CPU. */
		return origin->tid > 0 ? note_switch(waits, record, origin) : NULL;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		TRY(record_decode_task(record, &task));
		return reset_thread(waits, task.tid,
				    record->type == PERF_RECORD_EXIT ? THREAD_EXITED
								     : THREAD_UNKNOWN);
	case PERF_RECORD_COMM:
		/* A thread that calls exec takes over the number of its exited leader. */
		return record->misc & PERF_RECORD_MISC_COMM_EXEC
			       ? reset_thread(waits, origin->tid, THREAD_RUNNING)
			       : NULL;
	case PERF_RECORD_LOST:
		forget_waits(waits);
		return NULL;
	default:
		return NULL;
	}
}

struct sonde_error *waits_prune(struct waits *waits, const struct live_state *live)
{
	CLEANUP(vec_free) int_vec gone = { 0 };

	map_for_each (entry, &waits->threads)
		if (entry->value.state == THREAD_EXITED &&
		    !live_state_has_thread(live, (int32_t)entry->key))
			TRY(vec_push(&gone, (int32_t)entry->key));
	vec_for_each (tid, &gone)
		thread_map_remove(&waits->threads, *tid);
	return NULL;
}

static struct sonde_error *set_chain(u64_vec *chain, const struct sample *sample,
				     const struct unwind_chain *user)
{
	const struct words *recorded = &sample->call_chain;
	size_t kernel_count = MIN(flatten_user_start(recorded), MAX_CHAIN_WORDS / 2);
	size_t user_count = MIN(user->count, MAX_CHAIN_WORDS / 2);
	enum truncation cause = user_count < user->count ? TRUNCATION_UNKNOWN : user->truncation;

	TRY(vec_resize(chain, HEAD_WORDS));
	for (size_t i = 0; i < kernel_count; i++)
		if (words_at(recorded, i) < (uint64_t)PERF_CONTEXT_MAX)
			TRY(vec_push(chain, words_at(recorded, i)));
	if (user_count) {
		TRY(vec_push(chain, PERF_CONTEXT_USER));
		TRY(vec_append(chain, user->addresses, user_count));
		for (size_t i = 0; i < truncation_marker_count(cause); i++)
			TRY(vec_push(chain, PERF_CONTEXT_USER));
	}
	if (chain->count == HEAD_WORDS)
		chain->count = 0;
	return NULL;
}

/* What is seen from outside is surer, but for the kernel's own locks. */
static void confirm_cause(struct thread *thread, const struct wait_cause *seen, uint64_t time_ns)
{
	uint64_t kernel_lock = thread->cause.kernel_lock;

	thread->cause = *seen;
	thread->cause.kernel_lock = kernel_lock;
	if (!*seen->file)
		return;
	thread->named = *seen;
	thread->named_ns = time_ns;
}

struct sonde_error *waits_note_stack(struct waits *waits, const struct sample *sample,
				     const struct unwind_chain *user,
				     const struct wait_cause *cause)
{
	const struct origin *origin = &sample->origin;
	struct thread *thread;

	TRY(find_thread(waits, origin->tid, &thread));
	if (thread->state == THREAD_EXITED)
		return NULL;
	/* The kernel takes its sample just before it records the switch. */
	if (sample->cpu_mode == PERF_RECORD_MISC_KERNEL) {
		pairer_remove(&waits->open, origin->tid);
		thread->state = THREAD_RUNNING;
		forget_place(thread);
		thread->cause = *cause;
		thread->is_stand_in = user->is_stand_in;
		return set_chain(&thread->chain, sample, user);
	}

	if (thread->state == THREAD_UNKNOWN)
		TRY(begin_wait(waits, thread, origin, THREAD_BLOCKED));
	else if (thread->state != THREAD_BLOCKED ||
		 pairer_find(&waits->open, origin->tid)->begun_ns >
			 origin->time_ns - sample->period)
		return NULL;
	if (cause->is_known)
		confirm_cause(thread, cause, origin->time_ns);
	if (thread->chain.count && (!thread->is_stand_in || user->is_stand_in || !user->count))
		return NULL;
	thread->is_stand_in = user->is_stand_in;
	return set_chain(&thread->chain, sample, user);
}

struct sonde_error *waits_note_contention(struct waits *waits, int32_t tid, uint64_t address)
{
	struct thread *thread;

	TRY(find_thread(waits, tid, &thread));
	thread->contended_lock = address;
	return NULL;
}

uint64_t waits_contended_lock(const struct waits *waits, int32_t tid)
{
	const struct thread *thread = thread_map_find(&waits->threads, tid);

	return thread ? thread->contended_lock : 0;
}

bool waits_lacks_waker(const struct waits *waits, int32_t tid)
{
	const struct thread *thread = thread_map_find(&waits->threads, tid);

	return thread && thread->state == THREAD_BLOCKED && !thread->waker_chain.count &&
	       wait_cause_lock(&thread->cause);
}

struct sonde_error *waits_note_waker(struct waits *waits, int32_t tid, const struct sample *sample,
				     const struct unwind_chain *user)
{
	struct thread *thread = thread_map_find(&waits->threads, tid);
	/* The way from a futex call to the wake-up is always the same. */
	size_t kernel_count =
		thread->cause.kernel_lock ? flatten_user_start(&sample->call_chain) : 0;
	u64_vec *chain = &thread->waker_chain;

	thread->waker = sample->origin;
	for (size_t i = 0; i < MIN(kernel_count, MAX_WAKER_FRAMES); i++)
		TRY(vec_push(chain, words_at(&sample->call_chain, i)));
	if (!user->count)
		return NULL;
	TRY(vec_push(chain, PERF_CONTEXT_USER));
	return vec_append(chain, user->addresses, MIN(user->count, MAX_WAKER_FRAMES));
}
