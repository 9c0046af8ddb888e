#include "collect/sleepers.h"

#include <elf.h>
#include <fcntl.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/file.h"
#include "os/memory.h"
#include "os/process.h"
#include "perfdata/wall_clock.h"

enum {
	/* A shorter wait is likely to be over before its stack is read. */
	INTERVAL_MS = 2,
	/* Leaves room in a record for the other fields. */
	MAX_STACK_BYTES = 63 << 10,
};

struct sleeper {
	int32_t pid;
	/* Of the latest record about the thread. */
	uint64_t time_ns;
	bool is_off_cpu;
	bool wants_reading;
};

DEFINE_MAP(sleeper_map, uint64_t, struct sleeper, hash_u64, equal_u64)

struct sleepers {
	const struct meta *meta;
	const struct meta_event *event;
	const struct arch *arch;
	struct sleeper_map threads;
	bool are_stacks_paused;
	struct buffer text;
	uint8_t stack[MAX_STACK_BYTES];
};

struct sonde_error *sleepers_new(const struct meta *meta, struct sleepers **sleepers)
{
	uint32_t event = wait_stacks_event(meta);

	if (event == NO_EVENT)
		return error_new(SONDE_ERROR_USAGE, "waits cannot be sampled without their event");
	*sleepers = calloc(1, sizeof(**sleepers));
	if (!*sleepers)
		return error_no_memory();
	(*sleepers)->meta = meta;
	(*sleepers)->event = &meta->events.items[event];
	(*sleepers)->arch = arch_from_name(meta->arch);
	return NULL;
}

void sleepers_free(struct sleepers *sleepers)
{
	if (!sleepers)
		return;
	sleeper_map_free(&sleepers->threads);
	buffer_free(&sleepers->text);
	free(sleepers);
}

static bool kernel_gives_stacks(const struct sleepers *sleepers)
{
	return !sleepers->event->attr.exclude_kernel && !sleepers->are_stacks_paused;
}

void sleepers_stand_in(struct sleepers *sleepers, bool are_stacks_paused)
{
	sleepers->are_stacks_paused = are_stacks_paused;
}

int sleepers_interval_ms(const struct sleepers *sleepers)
{
	return kernel_gives_stacks(sleepers) ? 0 : INTERVAL_MS;
}

struct sonde_error *sleepers_add(struct sleepers *sleepers, int32_t pid, int32_t tid)
{
	return sleeper_map_set(&sleepers->threads, tid,
			       (struct sleeper){ pid, .is_off_cpu = true, .wants_reading = true });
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
	if (origin.time_ns >= entry->value.time_ns)
		entry->value = (struct sleeper){ origin.pid, origin.time_ns, leaves,
						 blocks && !kernel_gives_stacks(sleepers) };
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
			entry->value.is_off_cpu = entry->value.wants_reading = true;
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

/* The file ends in the two, unless the thread runs. Reading it takes the right to trace. */
static bool read_position(struct sleepers *sleepers, const struct origin *thread, uint64_t *sp,
			  uint64_t *pc)
{
	const char *text = read_thread_file(sleepers, thread, "syscall");
	const char *last = strrchr(text, ' ');
	const char *before = last ? memrchr(text, ' ', last - text) : NULL;

	if (!before)
		return false;
	*sp = strtoull(before, NULL, 16);
	*pc = strtoull(last, NULL, 16);
	return *pc;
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

static void add_stack(struct sleepers *sleepers, struct sample *sample, uint64_t sp,
		      uint64_t registers[64])
{
	uint64_t mask = sleepers->event->attr.sample_regs_user;
	const struct arch *arch = sleepers->arch;

	/* Only a 64-bit process has a stack above 4 GiB, which saves most of them the question. */
	bool narrow = sp <= UINT32_MAX && is_32_bit(sample->origin.tid);
	if (arch && narrow && arch->word_bytes == 8)
		arch = arch->compat;
	if (!mask || !arch || !arch->unwind)
		return;
	registers[arch_register_index(arch, mask, arch->unwind->sp)] = sp;
	registers[arch_register_index(arch, mask, arch->unwind->pc)] = sample->ip;
	sample->user_registers = (struct sample_registers){
		narrow ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64,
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

static void read_thread(struct sleepers *sleepers, int32_t pid, int32_t tid, struct buffer *out)
{
	struct sample sample = { .origin = { .pid = pid, .tid = tid },
				 .cpu_mode = PERF_RECORD_MISC_USER };
	uint64_t began_ns = clock_monotonic_ns(), registers[64] = { 0 }, sp;

	if (read_position(sleepers, &sample.origin, &sp, &sample.ip))
		add_stack(sleepers, &sample, sp, registers);
	else if (!is_asleep(&sample.origin))
		return;

	struct builder builder = builder_now(sleepers, out);

	sample.period = builder.time_ns - began_ns;
	build_sample(&builder, &sample);
}

void sleepers_read(struct sleepers *sleepers, struct buffer *out)
{
	map_for_each (entry, &sleepers->threads)
		if (TAKE(entry->value.wants_reading))
			read_thread(sleepers, entry->value.pid, entry->key, out);
}

void sleepers_finish(struct sleepers *sleepers, struct buffer *out)
{
	struct builder builder = builder_now(sleepers, out);

	map_for_each (entry, &sleepers->threads)
		if (entry->value.is_off_cpu)
			build_switch_in(&builder, entry->value.pid, entry->key);
}
