#include "runtime/stack_reader.h"

#include "base/clock.h"

/* What is known of a process is dropped when it has had no sample for this long. */
#define IDLE_NS (20 * NS_PER_SECOND)

enum {
	/* Or sooner, if there are more than this many. */
	MAX_READERS = 256,
	/* The kernel shortens the largest copy by the size of the sample's other fields. */
	COPY_SLACK_BYTES = 4096,
};

static void close_reader(struct open_reader *open)
{
	if (!open->reader)
		return;
	open->reader->image.runtime->close(open->reader);
	free(TAKE(open->reader));
}

void stack_reader_free(struct stack_reader *reader)
{
	map_for_each (entry, &reader->readers)
		close_reader(&entry->value);
	reader_map_free(&reader->readers);
	managed_stack_free(&reader->stack);
}

static struct sonde_error *sweep(struct stack_reader *reader, uint64_t now_ns)
{
	uint64_t idle_ns = reader->readers.count > MAX_READERS ? NS_PER_SECOND : IDLE_NS;
	CLEANUP(vec_free) int_vec idle = { 0 };

	map_for_each (entry, &reader->readers)
		if (now_ns - entry->value.used_ns > idle_ns)
			TRY(vec_push(&idle, entry->key));
	vec_for_each (pid, &idle) {
		close_reader(reader_map_find(&reader->readers, *pid));
		reader_map_remove(&reader->readers, *pid);
	}
	reader->swept_ns = now_ns;
	return NULL;
}

static struct sonde_error *find_reader(struct stack_reader *reader,
				       const struct runtime_process *process,
				       struct runtime_reader **result)
{
	uint64_t now_ns = clock_monotonic_ns();
	struct reader_map_entry *entry;

	if (now_ns - reader->swept_ns > NS_PER_SECOND)
		TRY(sweep(reader, now_ns));
	TRY(reader_map_insert(&reader->readers, process->image.pid, &entry, NULL));

	struct open_reader *open = &entry->value;

	if (open->serial != process->serial) {
		close_reader(open);
		open->reader = calloc(1, process->image.runtime->reader_bytes);
		if (!open->reader)
			return error_no_memory();
		*open->reader = (struct runtime_reader){ process->image, reader->frames };
		open->serial = process->serial;
	}
	open->used_ns = now_ns;
	*result = open->reader;
	return NULL;
}

static bool describe_thread(const struct meta *meta, const struct arch *arch,
			    const struct sample *sample, struct sampled_thread *thread)
{
	const struct perf_event_attr *attr = &meta->events.items[sample->origin.event].attr;

	if (sample->user_registers.abi != PERF_SAMPLE_REGS_ABI_64 || !sample->user_stack_bytes ||
	    !arch || !arch->unwind || arch->word_bytes != sizeof(void *))
		return false;

	const struct arch_unwind *unwind = arch->unwind;

	for (unsigned int number = 0; number < unwind->register_count; number++)
		if (attr->sample_regs_user >> unwind->perf_registers[number] & 1)
			thread->registers[number] =
				words_at(&sample->user_registers.values,
					 arch_register_index(arch, attr->sample_regs_user, number));
	thread->tid = sample->origin.tid;
	thread->time_ns = sample->origin.time_ns;
	thread->is_in_kernel = sample->cpu_mode == PERF_RECORD_MISC_KERNEL;
	thread->arch = arch;
	thread->pc = thread->registers[unwind->pc];
	thread->sp = thread->registers[unwind->sp];
	thread->fp = thread->registers[unwind->fp];
	thread->stack = sample->user_stack;
	thread->stack_bytes = sample->user_stack_bytes;
	thread->is_copy_full = thread->stack_bytes + COPY_SLACK_BYTES >= attr->sample_stack_user;
	return true;
}

struct sonde_error *stack_reader_read(struct stack_reader *reader,
				      const struct runtime_process *process,
				      const struct sample *sample, enum read_timing timing,
				      struct buffer *records)
{
	struct sampled_thread thread = { .timing = timing };
	struct managed_stack *stack = &reader->stack;
	struct runtime_reader *own;

	reader->arch = reader->arch ?: arch_from_name(reader->meta->arch);
	if (!describe_thread(reader->meta, reader->arch, sample, &thread))
		return NULL;
	TRY(find_reader(reader, process, &own));
	stack->head = (struct managed_head){ thread.time_ns, thread.tid,
					     .started_ns = process->author.started_ns,
					     .user = process->author.user };
	stack->steps.count = stack->frames.count = 0;

	struct sonde_error *error = process->image.runtime->read(own, &thread, stack);

	if (error)
		runtime_processes_give_up(reader->processes, process->image.pid, error);
	else if (stack->steps.count || stack->head.machinery.end)
		build_managed_stack(records, stack);
	return buffer_check(records);
}
