#include "perfdata/syscall_tracker.h"

#include "perfdata/trace_format.h"

struct process {
	uint64_t born_ns;
	/* The end of its highest mapping. Any 64-bit process has some above 4 GiB. */
	uint64_t highest_address;
	/* The latest thread to have called exec. */
	int32_t executing_tid;
	/* One thread has called exit_group, which kills the others in their calls. */
	bool is_exiting;
};

struct thread {
	enum {
		THREAD_OUTSIDE,
		THREAD_IN_CALL,
		/* It has yet to come out of its parent's call. */
		THREAD_NEWBORN,
		/* It has yet to come out of an exec whose start was not seen. */
		THREAD_EXECUTED,
	} state;
	/* The number that its call leaves with may not be the one that it came with. */
	bool may_change_number;
	struct syscall call;
};

DEFINE_MAP(process_map, uint64_t, struct process, hash_u64, equal_u64)
DEFINE_MAP(thread_map, uint64_t, struct thread, hash_u64, equal_u64)

/* The calls that the pairing must know, for one word size. */
struct special_numbers {
	int32_t exit, exit_group, execve, execveat;
};

struct syscall_tracker_state {
	struct trace_field entered_number, arguments, left_number, result;
	/* By is_32_bit. */
	struct special_numbers special[2];
	struct process_map processes;
	struct thread_map threads;
	struct syscall_key entered;
	uint64_t latest_ns;
};

static struct sonde_error *bind_event(const struct meta *meta, const char *name,
				      const char *other_name, struct trace_field *number,
				      struct trace_field *other, uint32_t *index)
{
	const uint64_t needed = PERF_SAMPLE_RAW | PERF_SAMPLE_TIME;
	struct trace_format format;
	bool found;

	*index = NO_EVENT;
	TRY(trace_format_find(meta, "raw_syscalls", name, &format, &found));
	if (!found)
		return NULL;
	if (!trace_format_field(&format, "id", number) ||
	    !trace_format_field(&format, other_name, other))
		return error_new(SONDE_ERROR_FORMAT, "raw_syscalls:%s lacks a field", name);
	vec_for_each (event, &meta->events)
		if (*index == NO_EVENT && event->attr.type == PERF_TYPE_TRACEPOINT &&
		    event->attr.config == format.id && !event->attr.freq &&
		    event->attr.sample_period <= 1 && (event->attr.sample_type & needed) == needed)
			*index = event - meta->events.items;
	return NULL;
}

struct sonde_error *syscall_tracker_bind(struct syscall_tracker *tracker, const struct meta *meta)
{
	struct syscall_tracker_state *state = tracker->state = calloc(1, sizeof(*state));

	if (!state)
		return error_no_memory();
	tracker->arch = arch_from_name(meta->arch);
	for (size_t is_32_bit = 0; is_32_bit < ARRAY_SIZE(state->special); is_32_bit++) {
		const struct arch *arch = syscall_arch(tracker->arch, is_32_bit);

		state->special[is_32_bit] = (struct special_numbers){
			syscall_number(arch, "exit"), syscall_number(arch, "exit_group"),
			syscall_number(arch, "execve"), syscall_number(arch, "execveat")
		};
	}
	TRY(bind_event(meta, "sys_enter", "args", &state->entered_number, &state->arguments,
		       &tracker->enter_event));
	return bind_event(meta, "sys_exit", "ret", &state->left_number, &state->result,
			  &tracker->exit_event);
}

void syscall_tracker_free(struct syscall_tracker *tracker)
{
	if (!tracker->state)
		return;
	process_map_free(&tracker->state->processes);
	thread_map_free(&tracker->state->threads);
	free(TAKE(tracker->state));
}

static struct sonde_error *find_process(struct syscall_tracker_state *state, int32_t pid,
					struct process **process)
{
	struct process_map_entry *entry;

	TRY(process_map_insert(&state->processes, pid, &entry, NULL));
	*process = &entry->value;
	return NULL;
}

static struct sonde_error *find_thread(struct syscall_tracker_state *state, int32_t tid,
				       struct thread **thread)
{
	struct thread_map_entry *entry;

	TRY(thread_map_insert(&state->threads, tid, &entry, NULL));
	*thread = &entry->value;
	return NULL;
}

static struct syscall_key key_of(const struct process *process, int32_t pid, int32_t number)
{
	return (struct syscall_key){ process->born_ns, pid, number,
				     process->highest_address &&
					     process->highest_address <= UINT64_C(1) << 32 };
}

static struct sonde_error *end_call(struct syscall_tracker *tracker, struct thread *thread,
				    enum syscall_outcome outcome, uint64_t time_ns)
{
	struct syscall *call = &thread->call;

	thread->state = THREAD_OUTSIDE;
	call->outcome = outcome;
	call->time.length_ns = time_ns - MIN(time_ns, call->time.start_ns);
	return tracker->on_call(tracker->context, call);
}

static void read_arguments(struct trace_field word, struct cursor *raw, struct syscall *call)
{
	word.size_bytes /= SYSCALL_ARGUMENT_COUNT;
	for (size_t i = 0; i < SYSCALL_ARGUMENT_COUNT; i++, word.offset += word.size_bytes)
		call->arguments[i] = trace_field_number(&word, raw) &
				     (call->key.is_32_bit ? UINT32_MAX : UINT64_MAX);
}

static struct sonde_error *enter(struct syscall_tracker *tracker, const struct sample *sample,
				 struct process *process, struct thread *thread)
{
	struct syscall_tracker_state *state = tracker->state;
	const struct origin *origin = &sample->origin;
	struct syscall *call = &thread->call;
	struct cursor raw = sample->raw;
	int32_t number = (int32_t)trace_field_number(&state->entered_number, &raw);

	call->key = state->entered = key_of(process, origin->pid, number);
	call->tid = origin->tid;
	call->time.start_ns = origin->time_ns;
	call->result = 0;
	if (tracker->keeps_arguments)
		read_arguments(state->arguments, &raw, call);
	TRY(cursor_check(&raw, "a system call"));
	if (tracker->exit_event == NO_EVENT)
		return NULL;

	const struct special_numbers *special = &state->special[call->key.is_32_bit];

	thread->state = THREAD_IN_CALL;
	thread->may_change_number = number == special->execve || number == special->execveat;
	if (thread->may_change_number)
		process->executing_tid = origin->tid;
	if (number < 0 || (number != special->exit && number != special->exit_group))
		return NULL;
	process->is_exiting |= number == special->exit_group;
	return end_call(tracker, thread, SYSCALL_LAST, origin->time_ns);
}

static struct sonde_error *leave(struct syscall_tracker *tracker, const struct sample *sample,
				 const struct process *process, struct thread *thread)
{
	const struct syscall_tracker_state *state = tracker->state;
	const struct origin *origin = &sample->origin;
	struct syscall *call = &thread->call;
	struct cursor raw = sample->raw;
	int32_t number = (int32_t)trace_field_number(&state->left_number, &raw);
	int64_t result = (int64_t)trace_field_number(&state->result, &raw);

	TRY(cursor_check(&raw, "a system call"));
	/* The return from a signal handler leaves with -1. */
	bool is_paired = thread->state == THREAD_IN_CALL &&
			 (number == call->key.number || number < 0 || thread->may_change_number);

	if (!is_paired && (thread->state == THREAD_NEWBORN || number < 0)) {
		thread->state = THREAD_OUTSIDE;
		return NULL;
	}
	if (!is_paired)
		*call = (struct syscall){ key_of(process, origin->pid, number), origin->tid,
					  .time.start_ns = origin->time_ns };
	if (thread->state == THREAD_EXECUTED)
		call->key.number = state->special[call->key.is_32_bit].execve;
	if (process->is_exiting)
		return end_call(tracker, thread, SYSCALL_UNFINISHED, origin->time_ns);

	bool is_narrow = state->result.size_bytes == sizeof(int32_t) ||
			 (call->key.is_32_bit && !thread->may_change_number);

	call->result = is_narrow ? (int32_t)result : result;
	if (is_narrow && !syscall_error(call))
		call->result = (uint32_t)result;
	return end_call(tracker, thread, is_paired ? SYSCALL_TIMED : SYSCALL_UNTIMED,
			origin->time_ns);
}

struct sonde_error *syscall_tracker_add_sample(struct syscall_tracker *tracker,
					       const struct sample *sample)
{
	uint32_t event = sample->origin.event;
	struct process *process;
	struct thread *thread;

	if (event == NO_EVENT || (event != tracker->enter_event && event != tracker->exit_event))
		return NULL;
	tracker->state->latest_ns = sample->origin.time_ns;
	TRY(find_process(tracker->state, sample->origin.pid, &process));
	TRY(find_thread(tracker->state, sample->origin.tid, &thread));
	return event == tracker->enter_event ? enter(tracker, sample, process, thread)
					     : leave(tracker, sample, process, thread);
}

struct syscall_key syscall_tracker_entered(const struct syscall_tracker *tracker)
{
	return tracker->state->entered;
}

static struct sonde_error *follow_mapping(struct syscall_tracker_state *state,
					  const struct record *record)
{
	struct mmap_record mapping;
	struct process *process;

	TRY(record_decode_mmap(record, &mapping));
	if (mapping.in_kernel)
		return NULL;
	TRY(find_process(state, mapping.pid, &process));
	process->highest_address =
		MAX(process->highest_address, mapping.start + mapping.size_bytes);
	return NULL;
}

static struct sonde_error *follow_fork(struct syscall_tracker_state *state,
				       const struct record *record)
{
	struct task_record fork;
	struct process *parent;

	TRY(record_decode_task(record, &fork));
	/* It only announces a thread that was there already. */
	if (record->misc & PERF_RECORD_MISC_FORK_EXEC)
		return NULL;
	TRY(thread_map_set(&state->threads, fork.tid, (struct thread){ THREAD_NEWBORN }));
	if (fork.pid != fork.tid)
		return NULL;
	TRY(find_process(state, fork.parent_pid, &parent));
	return process_map_set(&state->processes, fork.pid,
			       (struct process){ fork.time_ns, parent->highest_address });
}

static struct sonde_error *follow_exec(struct syscall_tracker_state *state,
				       const struct record *record)
{
	struct thread caller = { THREAD_EXECUTED };
	struct process *process;
	struct comm_record comm;

	TRY(record_decode_comm(record, &comm));
	if (!comm.exec)
		return NULL;
	TRY(find_process(state, comm.pid, &process));
	process->highest_address = 0;

	/* The thread that calls exec takes over its leader's number. */
	const struct thread *known = thread_map_find(&state->threads, process->executing_tid);

	if (known && known->state == THREAD_IN_CALL && known->may_change_number) {
		caller = *known;
		thread_map_remove(&state->threads, process->executing_tid);
	}
	return thread_map_set(&state->threads, comm.tid, caller);
}

static struct sonde_error *follow_exit(struct syscall_tracker *tracker, const struct record *record)
{
	struct task_record exit;

	TRY(record_decode_task(record, &exit));

	struct thread *thread = thread_map_find(&tracker->state->threads, exit.tid);

	if (thread && thread->state == THREAD_IN_CALL)
		TRY(end_call(tracker, thread, SYSCALL_UNFINISHED, exit.time_ns));
	thread_map_remove(&tracker->state->threads, exit.tid);
	return NULL;
}

struct sonde_error *syscall_tracker_follow(struct syscall_tracker *tracker,
					   const struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return follow_mapping(tracker->state, record);
	case PERF_RECORD_FORK:
		return follow_fork(tracker->state, record);
	case PERF_RECORD_COMM:
		return follow_exec(tracker->state, record);
	case PERF_RECORD_EXIT:
		return follow_exit(tracker, record);
	case PERF_RECORD_LOST:
		/* Any call may have ended unseen, and the next end would be taken for its own. */
		thread_map_free(&tracker->state->threads);
		return NULL;
	default:
		return NULL;
	}
}

struct sonde_error *syscall_tracker_finish(struct syscall_tracker *tracker, uint64_t end_ns)
{
	map_for_each (entry, &tracker->state->threads)
		if (entry->value.state == THREAD_IN_CALL)
			TRY(end_call(tracker, &entry->value, SYSCALL_UNFINISHED,
				     end_ns ?: tracker->state->latest_ns));
	return NULL;
}
