#include "collect/sleepers.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/file.h"
#include "os/memory.h"
#include "os/open_files.h"
#include "os/process.h"
#include "perfdata/wait_cause.h"
#include "perfdata/wall_clock.h"

enum {
	/* A shorter wait is likely to be over before its stack is read. */
	INTERVAL_MS = 2,
	LEAST_SWEPT_THREADS = 1024,
	/* Leaves room in a record for the other fields. */
	MAX_STACK_BYTES = 63 << 10,
};

struct sleeper {
	int32_t pid;
	/* Of the latest record about the thread. */
	uint64_t time_ns;
	bool is_off_cpu;
	bool wants_reading;
	/* Otherwise it is read only for the cause of its wait. */
	bool wants_stack;
};

DEFINE_MAP(sleeper_map, uint64_t, struct sleeper, hash_u64, equal_u64)

struct sleepers {
	const struct meta *meta;
	const struct meta_event *event;
	const struct arch *arch;
	const collector_vec *collectors;
	struct sleeper_map threads;
	/* How many of those the last sweep left. */
	size_t swept_count;
	bool are_stacks_paused;
	struct open_files files;
	struct buffer text, cause;
	uint8_t stack[MAX_STACK_BYTES];
};

struct sonde_error *sleepers_new(const struct meta *meta, const collector_vec *collectors,
				 struct sleepers **sleepers)
{
	uint32_t event = wait_stacks_event(meta);

	if (event == NO_EVENT)
		return error_new(SONDE_ERROR_USAGE, "waits cannot be sampled without their event");
	*sleepers = calloc(1, sizeof(**sleepers));
	if (!*sleepers)
		return error_no_memory();
	(*sleepers)->meta = meta;
	(*sleepers)->collectors = collectors;
	(*sleepers)->event = &meta->events.items[event];
	(*sleepers)->arch = arch_from_name(meta->arch);
	return NULL;
}

void sleepers_free(struct sleepers *sleepers)
{
	if (!sleepers)
		return;
	sleeper_map_free(&sleepers->threads);
	open_files_free(&sleepers->files);
	buffer_free(&sleepers->text);
	buffer_free(&sleepers->cause);
	free(sleepers);
}

static bool kernel_gives_stacks(const struct sleepers *sleepers)
{
	return !sleepers->event->attr.exclude_kernel && !sleepers->are_stacks_paused;
}

static bool reads_causes(const struct sleepers *sleepers)
{
	return sleepers->event->attr.sample_type & PERF_SAMPLE_RAW;
}

void sleepers_stand_in(struct sleepers *sleepers, bool are_stacks_paused)
{
	sleepers->are_stacks_paused = are_stacks_paused;
}

int sleepers_interval_ms(const struct sleepers *sleepers)
{
	return kernel_gives_stacks(sleepers) && !reads_causes(sleepers) ? 0 : INTERVAL_MS;
}

struct sonde_error *sleepers_add(struct sleepers *sleepers, int32_t pid, int32_t tid)
{
	return sleeper_map_set(&sleepers->threads, tid,
			       (struct sleeper){ pid, .is_off_cpu = true, .wants_reading = true,
						 .wants_stack = true });
}

static bool needs_stack(const struct sleepers *sleepers, int32_t pid)
{
	vec_for_each (collector, sleepers->collectors)
		if ((*collector)->inspect && (*collector)->needs_inspection(*collector, pid))
			return true;
	return !kernel_gives_stacks(sleepers);
}

static struct sonde_error *note_switch(struct sleepers *sleepers, const struct record *record)
{
	bool leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	bool blocks = leaves && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
	struct sleeper_map_entry *entry;
	struct origin origin;

	TRY(record_decode_origin(sleepers->meta, record, &origin));
	if (origin.tid <= 0)
		return NULL;
	TRY(sleeper_map_insert(&sleepers->threads, origin.tid, &entry, NULL));
	if (origin.time_ns < entry->value.time_ns)
		return NULL;

	bool wants_stack = blocks && needs_stack(sleepers, origin.pid);

	entry->value =
		(struct sleeper){ origin.pid, origin.time_ns, leaves,
				  wants_stack || (blocks && reads_causes(sleepers)), wants_stack };
	return NULL;
}

struct sonde_error *sleepers_note(struct sleepers *sleepers, const struct record *record)
{
	struct task_record task;

	if (record_is_switch(record))
		return note_switch(sleepers, record);
	if (record->type == PERF_RECORD_EXIT) {
		TRY(record_decode_task(record, &task));
		sleeper_map_remove(&sleepers->threads, task.tid);
	}
	/* Any thread may have blocked unseen. */
	if (record->type == PERF_RECORD_LOST)
		map_for_each (entry, &sleepers->threads)
			entry->value.is_off_cpu = entry->value.wants_reading =
				entry->value.wants_stack = true;
	return NULL;
}

static const char *read_thread_file(struct sleepers *sleepers, const struct origin *thread,
				    const char *name)
{
	if (error_discard(file_read_attribute(&sleepers->text, "/proc/%d/task/%d/%s", thread->pid,
					      thread->tid, name)))
		return "";
	return buffer_string(&sleepers->text);
}

static bool is_asleep(const struct origin *thread)
{
	struct process_stat stat;

	return thread_stat_read(thread->pid, thread->tid, &stat) && !strchr("RZX", stat.state);
}

static size_t read_stack(struct sleepers *sleepers, int32_t tid, uint64_t sp)
{
	return memory_read_some(&(struct memory){ tid }, sp, sleepers->stack,
				MIN(sleepers->event->attr.sample_stack_user, MAX_STACK_BYTES));
}

static bool is_32_bit(int32_t tid)
{
	unsigned char identity[EI_NIDENT];
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/exe", tid);
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	return read(fd, identity, sizeof(identity)) == sizeof(identity) &&
	       identity[EI_CLASS] == ELFCLASS32;
}

/* Where a thread is that does not run. */
struct position {
	/* -1 outside a system call. */
	int32_t syscall;
	uint64_t argument, sp, pc;
	bool is_32_bit;
};

/* The file has a call's number and any arguments, and then the two. It takes the right to trace. */
static bool read_position(struct sleepers *sleepers, const struct origin *thread,
			  struct position *position)
{
	const char *text = read_thread_file(sleepers, thread, "syscall");
	const char *last = strrchr(text, ' ');
	const char *before = last ? memrchr(text, ' ', last - text) : NULL;
	char *arguments;

	if (!before)
		return false;
	position->syscall = (int32_t)strtol(text, &arguments, 10);
	position->argument = strtoull(arguments, NULL, 16);
	position->sp = strtoull(before, NULL, 16);
	position->pc = strtoull(last, NULL, 16);
	/* Only a 64-bit process has a stack above 4 GiB, which saves most of them the question. */
	position->is_32_bit = position->pc && position->sp <= UINT32_MAX && is_32_bit(thread->tid);
	if (position->is_32_bit)
		position->argument &= UINT32_MAX;
	return position->pc;
}

/* -1 unless the call waits for just one file. */
static int find_descriptor(struct sleepers *sleepers, int32_t tid, const struct wait_cause *cause)
{
	enum syscall_subject subject = syscall_subject(cause->syscall);
	struct memory memory = { tid };
	uint64_t count;

	if (subject == SUBJECT_DESCRIPTOR)
		return (int)cause->argument;
	if (subject != SUBJECT_POLL_LIST ||
	    sscanf(buffer_string(&sleepers->text), "%*s %*s %18" SCNx64, &count) != 1 || count != 1)
		return -1;

	int fd = (int)memory_u32(&memory, cause->argument);

	return memory.errnum ? -1 : fd;
}

static struct sonde_error *add_cause(struct sleepers *sleepers, struct sample *sample,
				     const struct position *position)
{
	const struct arch *arch = syscall_arch(sleepers->arch, position->is_32_bit);
	struct wait_cause cause = { .is_known = true };

	if (position->syscall >= 0) {
		memcpy(cause.syscall, syscall_name(arch, position->syscall).text,
		       sizeof(cause.syscall));
		cause.argument = position->argument;
	}

	int fd = find_descriptor(sleepers, sample->origin.tid, &cause);

	if (fd >= 0)
		open_files_name(&sleepers->files, sample->origin.tid, fd, cause.file,
				sizeof(cause.file));
	buffer_clear(&sleepers->cause);
	wait_cause_encode(&sleepers->cause, &cause, &(struct wait_waker){ 0 });
	sample->raw = cursor_over(sleepers->cause.bytes.items, sleepers->cause.bytes.count);
	return buffer_check(&sleepers->cause);
}

static void add_stack(struct sleepers *sleepers, struct sample *sample,
		      const struct position *position, uint64_t registers[64])
{
	uint64_t mask = sleepers->event->attr.sample_regs_user, sp = position->sp;
	const struct arch *arch = syscall_arch(sleepers->arch, position->is_32_bit);

	sample->ip = position->pc;
	if (!mask || !arch || !arch->unwind)
		return;
	registers[arch_register_index(arch, mask, arch->unwind->sp)] = sp;
	registers[arch_register_index(arch, mask, arch->unwind->pc)] = sample->ip;
	sample->user_registers = (struct sample_registers){
		position->is_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64,
		{ (const uint8_t *)registers, __builtin_popcountll(mask) },
	};
	sample->user_stack = sleepers->stack;
	sample->user_stack_bytes = read_stack(sleepers, sample->origin.tid, sp);
}

static struct builder builder_now(const struct sleepers *sleepers, struct buffer *out)
{
	const struct meta_event *event = sleepers->event;

	return (struct builder){ out, &event->attr, event->ids.count ? event->ids.items[0] : 0,
				 clock_monotonic_ns() };
}

static struct sonde_error *read_thread(struct sleepers *sleepers, const struct sleeper *sleeper,
				       int32_t tid, struct buffer *out)
{
	uint64_t began_ns = clock_monotonic_ns(), registers[64] = { 0 };
	struct position position;
	struct sample sample = { .origin = { sleepers->event - sleepers->meta->events.items,
					     .pid = sleeper->pid, .tid = tid, .time_ns = began_ns },
				 .cpu_mode = PERF_RECORD_MISC_USER };

	if (read_position(sleepers, &sample.origin, &position)) {
		if (sleeper->wants_stack)
			add_stack(sleepers, &sample, &position, registers);
		if (reads_causes(sleepers))
			TRY(add_cause(sleepers, &sample, &position));
	} else if (!sleeper->wants_stack || !is_asleep(&sample.origin)) {
		return NULL;
	}
	vec_for_each (collector, sleepers->collectors)
		if ((*collector)->inspect && sleeper->wants_stack)
			TRY((*collector)->inspect(*collector, &sample, out));

	struct builder builder = builder_now(sleepers, out);

	sample.period = builder.time_ns - began_ns;
	build_sample(&builder, &sample);
	return NULL;
}

/* A switch that is read after its thread's exit brings the thread back. */
static struct sonde_error *sweep(struct sleepers *sleepers)
{
	CLEANUP(vec_free) int_vec gone = { 0 };

	map_for_each (entry, &sleepers->threads)
		if (process_is_gone((pid_t)entry->key))
			TRY(vec_push(&gone, (int)entry->key));
	vec_for_each (tid, &gone)
		sleeper_map_remove(&sleepers->threads, *tid);
	sleepers->swept_count = sleepers->threads.count;
	return NULL;
}

struct sonde_error *sleepers_read(struct sleepers *sleepers, struct buffer *out)
{
	if (sleepers->threads.count > MAX(2 * sleepers->swept_count, LEAST_SWEPT_THREADS))
		TRY(sweep(sleepers));
	map_for_each (entry, &sleepers->threads)
		if (TAKE(entry->value.wants_reading))
			TRY(read_thread(sleepers, &entry->value, entry->key, out));
	return NULL;
}

void sleepers_finish(struct sleepers *sleepers, struct buffer *out)
{
	struct builder builder = builder_now(sleepers, out);

	map_for_each (entry, &sleepers->threads)
		if (entry->value.is_off_cpu)
			build_switch_in(&builder, entry->value.pid, entry->key);
}
