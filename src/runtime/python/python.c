/*
 * CPython. A thread's state leads to a list of frames on the heap. Each run of those belongs to one
 * call of the interpreter's loop, which from 3.10 leaves something on the C stack to tell which.
 */
#include "arch/signature.h"
#include "os/process.h"
#include "runtime/python/code.h"

enum {
	MAX_INTERPRETERS = 256,
	MAX_THREADS = 1 << 14,
	MAX_FRAMES = 10000,
	/* No copy of the stack holds more loops, so further ones share a step. */
	MAX_STEPS = 200,
	/* The second reads anew the names that the first found to have changed. */
	MAX_WALKS = 2,
	/* Code objects lie apart, so two fetched in vain cost as much as one read on demand. */
	MAX_FORECAST_AGE = 2,
	/* From 3.12, a frame with this owner or a later one stands for the start of a loop. */
	OWNER_LOOP = 3,
	/* A thread that runs on soon changes something in this much of the top of its stack. */
	COMPARED_STACK_BYTES = 512,
};

struct python_thread {
	/* In its own PID namespace. */
	pid_t inner_tid;
	/* Its PyThreadState when it was last seen, and the pthread_t that this had. */
	uint64_t state, pthread;
	snapshot_forecast forecast;
};

DEFINE_MAP(thread_map, uint64_t, struct python_thread, hash_u64, equal_u64)

struct python {
	struct runtime_reader reader;
	struct python_layout layout;
	struct python_codes codes;
	struct thread_map threads;
	struct snapshot snapshot;
	/* Numbers of markers. */
	uint32_t unknown, too_deep;
};

struct python_walk {
	struct python *python;
	const struct sampled_thread *thread;
	struct managed_stack *stack;
	/* The record of the loop that @frame belongs to, to 3.12. */
	uint64_t loop;
	uint64_t frame;
	/* How many of the stack's frames have their step. */
	size_t placed_count;
	bool has_failed;
};

static void forget_threads(struct python *python)
{
	map_for_each (entry, &python->threads)
		vec_free(&entry->value.forecast);
	thread_map_free(&python->threads);
}

static void python_close(struct runtime_reader *reader)
{
	struct python *python = container_of(reader, struct python, reader);

	python_codes_free(&python->codes);
	forget_threads(python);
	snapshot_free(&python->snapshot);
}

static uint64_t read_field(struct python *python, uint64_t structure, enum python_field field)
{
	return snapshot_u64(&python->snapshot, structure + python->layout.at[field]);
}

/* Where the pointer to a thread's innermost frame is. */
static uint64_t find_head(struct python *python, uint64_t state)
{
	const uint32_t *at = python->layout.at;

	return at[PY_THREAD_FRAME] ? state + at[PY_THREAD_FRAME]
				   : read_field(python, state, PY_THREAD_LOOP) + at[PY_LOOP_FRAME];
}

static bool has_frames(struct python *python, uint64_t state)
{
	return snapshot_u64(&python->snapshot, find_head(python, state));
}

/* To 3.10 a state has only the pthread_t, in which glibc and musl each keep the TID. */
static bool is_state_of(struct python *python, uint64_t state, const struct sampled_thread *thread,
			pid_t inner_tid)
{
	static const uint16_t x86_64_places[] = { 0x2d0, 0x30 }, arm64_places[] = { 0xd0, 0x20 };
	const uint16_t *places = thread->arch == &arch_x86_64 ? x86_64_places : arm64_places;
	uint64_t pthread = read_field(python, state, PY_THREAD_PTHREAD);

	if (python->layout.at[PY_THREAD_TID])
		return read_field(python, state, PY_THREAD_TID) == (uint64_t)inner_tid;
	for (size_t i = 0; pthread && i < ARRAY_SIZE(x86_64_places); i++)
		if (memory_u32(&(struct memory){ thread->tid }, pthread + places[i]) ==
		    (uint32_t)inner_tid)
			return true;
	return false;
}

/* Returns 0 unless the thread is in Python code. */
static uint64_t search_states(struct python *python, const struct sampled_thread *thread,
			      pid_t inner_tid)
{
	uint64_t interpreter = read_field(python, python->layout.runtime, PY_RUNTIME_INTERPRETERS);
	size_t state_count = 0;

	for (size_t i = 0; interpreter && i < MAX_INTERPRETERS; i++) {
		for (uint64_t state = read_field(python, interpreter, PY_INTERPRETER_THREADS);
		     state && state_count++ < MAX_THREADS;
		     state = read_field(python, state, PY_THREAD_NEXT))
			if (is_state_of(python, state, thread, inner_tid) &&
			    has_frames(python, state))
				return state;
		interpreter = read_field(python, interpreter, PY_INTERPRETER_NEXT);
	}
	return 0;
}

/* A state that has been freed may since have become another thread's. */
static bool is_still_own(struct python *python, const struct python_thread *own)
{
	return own->state && read_field(python, own->state, PY_THREAD_PTHREAD) == own->pthread &&
	       (!python->layout.at[PY_THREAD_TID] ||
		read_field(python, own->state, PY_THREAD_TID) == (uint64_t)own->inner_tid) &&
	       has_frames(python, own->state);
}

static void find_state(struct python *python, const struct sampled_thread *thread,
		       struct python_thread *own)
{
	if (is_still_own(python, own))
		return;
	python->snapshot.memory.errnum = 0;
	own->inner_tid = own->inner_tid ?: process_inner_pid(thread->tid);
	own->state = search_states(python, thread, own->inner_tid);
	own->pthread = own->state ? read_field(python, own->state, PY_THREAD_PTHREAD) : 0;
}

/* The frames that have no step yet belong to the loop that has @address in its native frame. */
static struct sonde_error *end_run(struct python_walk *walk, uint64_t address)
{
	struct managed_stack *stack = walk->stack;
	struct managed_step step = { .sp = address,
				     .first_frame = walk->placed_count,
				     .frame_count = stack->frames.count - walk->placed_count };

	walk->placed_count = stack->frames.count;
	if (stack->steps.count < MAX_STEPS)
		return step.frame_count ? vec_push(&stack->steps, step) : NULL;
	vec_last(&stack->steps)->frame_count += step.frame_count;
	return NULL;
}

static struct sonde_error *add_frame(struct python_walk *walk)
{
	struct python *python = walk->python;
	uint32_t number;

	TRY(python_name_frame(&python->codes, &python->snapshot, walk->frame, walk->thread->time_ns,
			      &number));
	walk->has_failed |= number == PY_FRAME_UNREADABLE;
	return number >= PY_FRAME_UNREADABLE ? NULL : vec_push(&walk->stack->frames, number);
}

/* Each of these three takes one frame. To 3.10, each has a loop of its own. */
static struct sonde_error *step_old(struct python_walk *walk)
{
	uint64_t loop = walk->loop;

	TRY(add_frame(walk));
	if (!thread_stack_word(walk->thread, loop + walk->python->layout.at[PY_LOOP_PREVIOUS],
			       &walk->loop))
		walk->loop = 0;
	return end_run(walk, loop);
}

static struct sonde_error *step_3_11(struct python_walk *walk)
{
	struct python *python = walk->python;
	uint64_t loop = walk->loop;

	TRY(add_frame(walk));
	if (!snapshot_u8(&python->snapshot, walk->frame + python->layout.at[PY_FRAME_OWNER]))
		return NULL;
	walk->loop = read_field(python, loop, PY_LOOP_PREVIOUS);
	/* A loop's record is linked in before it is filled. */
	walk->has_failed |= read_field(python, walk->loop, PY_LOOP_FRAME) !=
			    read_field(python, walk->frame, PY_FRAME_PREVIOUS);
	return end_run(walk, loop);
}

static struct sonde_error *step_new(struct python_walk *walk)
{
	struct python *python = walk->python;

	if (snapshot_u8(&python->snapshot, walk->frame + python->layout.at[PY_FRAME_OWNER]) <
	    OWNER_LOOP)
		return add_frame(walk);
	return end_run(walk, walk->frame);
}

static struct sonde_error *walk_frames(struct python_walk *walk)
{
	struct python *python = walk->python;
	unsigned int minor = python->layout.minor;

	for (size_t count = 0; walk->frame && !walk->has_failed; count++) {
		if (count == MAX_FRAMES) {
			TRY(vec_push(&walk->stack->frames, python->too_deep));
			return end_run(walk, UINT64_MAX);
		}
		TRY(minor < 11 ? step_old(walk) : minor == 11 ? step_3_11(walk) : step_new(walk));
		walk->frame = read_field(python, walk->frame, PY_FRAME_PREVIOUS);
	}
	/* A generator that is being suspended has been cut off from its caller already. */
	walk->has_failed |= walk->placed_count < walk->stack->frames.count;
	return NULL;
}

/*
 * Whether the thread is still where it was sampled and where the walk began. While it is in the
 * kernel, that or another thread may write to its stack.
 */
static bool has_stood_still(struct python *python, const struct sampled_thread *thread,
			    uint64_t head)
{
	uint64_t frame = snapshot_u64(&python->snapshot, head);
	uint64_t instruction = frame + python->layout.at[PY_FRAME_INSTRUCTION];
	size_t stack_bytes =
		thread->is_in_kernel ? 0 : MIN(thread->stack_bytes, COMPARED_STACK_BYTES);
	const struct iovec pieces[] = { { (void *)(uintptr_t)head, sizeof(frame) },
					{ (void *)(uintptr_t)instruction, sizeof(frame) },
					{ (void *)(uintptr_t)thread->sp, stack_bytes } };
	struct {
		uint64_t frame, instruction;
		uint8_t stack[COMPARED_STACK_BYTES];
	} now;

	return memory_read_pieces(&(struct memory){ thread->tid }, pieces, ARRAY_SIZE(pieces), &now,
				  sizeof(now)) == 2 * sizeof(frame) + stack_bytes &&
	       now.frame == frame &&
	       now.instruction == snapshot_u64(&python->snapshot, instruction) &&
	       memcmp(now.stack, thread->stack, stack_bytes) == 0;
}

/* Says whether each frame has the name that it has now. */
static struct sonde_error *walk_and_confirm(struct python_walk *walk, bool *is_confirmed)
{
	walk->stack->steps.count = walk->stack->frames.count = 0;

	struct sonde_error *error = walk_frames(walk);

	*is_confirmed = python_codes_confirm(&walk->python->codes, walk->thread->tid);
	return error;
}

static struct sonde_error *read_frames(struct python *python, const struct sampled_thread *thread,
				       struct python_thread *own, struct managed_stack *stack,
				       bool *is_known)
{
	struct python_walk start = { python, thread, stack }, walk;
	bool is_confirmed = false;

	find_state(python, thread, own);
	if (!own->state)
		return NULL;

	uint64_t head = find_head(python, own->state);

	if (python->layout.at[PY_THREAD_LOOP])
		start.loop = read_field(python, own->state, PY_THREAD_LOOP);
	start.frame = snapshot_u64(&python->snapshot, head);
	for (int tries = 0; tries < MAX_WALKS && !is_confirmed; tries++) {
		walk = start;
		TRY(walk_and_confirm(&walk, &is_confirmed));
	}
	*is_known = is_confirmed && !walk.has_failed && !python->snapshot.memory.errnum &&
		    stack->frames.count &&
		    (thread->timing == READ_ASLEEP || has_stood_still(python, thread, head));
	return NULL;
}

static void shorten_forecast(snapshot_forecast *forecast)
{
	size_t kept = 0;

	vec_for_each (block, forecast)
		if (block->age <= MAX_FORECAST_AGE)
			forecast->items[kept++] = *block;
	forecast->count = kept;
}

static struct sonde_error *read_thread(struct python *python, const struct sampled_thread *thread,
				       struct managed_stack *stack, bool *is_known)
{
	struct thread_map_entry *entry;

	if (python->threads.count == MAX_THREADS)
		forget_threads(python);
	TRY(thread_map_insert(&python->threads, thread->tid, &entry, NULL));
	snapshot_begin(&python->snapshot, thread->tid, &entry->value.forecast);
	TRY(read_frames(python, thread, &entry->value, stack, is_known));
	snapshot_end(&python->snapshot, &entry->value.forecast);
	shorten_forecast(&entry->value.forecast);
	return NULL;
}

/* It spares the threads of native libraries a search through all the states. */
static bool may_be_in_python(const struct python *python, const struct sampled_thread *thread)
{
	uint64_t word = thread->pc, address = thread->sp;

	while (!range_holds(python->layout.machinery, word & UNSIGNED_ADDRESS_MASK)) {
		if (!thread_stack_word(thread, address, &word))
			return thread->is_copy_full || thread->is_in_kernel;
		address += sizeof(word);
	}
	return true;
}

static struct sonde_error *prepare(struct python *python)
{
	struct runtime_reader *reader = &python->reader;

	python->codes = (struct python_codes){ &python->layout, reader->frames };
	TRY(frame_table_add_marker(reader->frames, "[Python frames unknown]", &python->unknown));
	TRY(frame_table_add_marker(reader->frames, "[more Python frames]", &python->too_deep));
	return python_layout_learn(&reader->image, &python->layout);
}

static struct sonde_error *python_read(struct runtime_reader *reader,
				       const struct sampled_thread *thread,
				       struct managed_stack *stack)
{
	struct python *python = container_of(reader, struct python, reader);
	bool is_known = false;

	if (!python->layout.minor)
		TRY(prepare(python));
	if (!python->layout.minor)
		return NULL;
	if (thread->timing != READ_LATE && may_be_in_python(python, thread))
		TRY(read_thread(python, thread, stack, &is_known));
	stack->head.machinery = python->layout.machinery;
	stack->head.loop = python->layout.loop;
	if (is_known)
		return NULL;
	stack->head.flags = MANAGED_IS_STAND_IN;
	stack->steps.count = stack->frames.count = 0;
	TRY(vec_push(&stack->frames, python->unknown));
	return vec_push(&stack->steps, (struct managed_step){ .frame_count = 1 });
}

const struct runtime runtime_python = {
	.name = "Python",
	.signatures = { "PyEval_EvalFrameEx" },
	.reader_bytes = sizeof(struct python),
	.read = python_read,
	.close = python_close,
	.needs_prompt_reads = true,
};
