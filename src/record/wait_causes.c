#include "record/wait_causes.h"

#include "base/text.h"
#include "perfdata/flatten.h"
#include "perfdata/wall_clock.h"
#include "replay/site.h"

enum {
	/* LCB_F_SPIN. A mutex that gives up spinning says so with a second event. */
	LOCK_SPINS = 1 << 0,
};

static uint32_t bind_event(const struct meta *meta, const char *name, const char *const *names,
			   struct trace_field *first, struct trace_field *second)
{
	struct trace_format format;

	vec_for_each (event, &meta->events)
		if (equal_string(event->name, name) &&
		    trace_format_of_event(meta, event, &format) &&
		    trace_format_field(&format, names[0], first) &&
		    trace_format_field(&format, names[1], second))
			return event - meta->events.items;
	return NO_EVENT;
}

void cause_reader_init(struct cause_reader *reader, const struct meta *meta)
{
	reader->meta = meta;
	reader->arch = arch_from_name(meta->arch);
	reader->waker_event =
		bind_event(meta, WAIT_WAKER_EVENT, (const char *[]){ "pid", "common_flags" },
			   &reader->woken_tid, &reader->waker_flags);
	reader->lock_event =
		bind_event(meta, LOCK_BEGIN_EVENT, (const char *[]){ "lock_addr", "flags" },
			   &reader->lock_address, &reader->lock_flags);
}

/* What follows "sys_" in the name of a function that carries out a system call, or null. */
static const char *strip_wrapper(const char *function)
{
	const char *stem = strstr(function, "sys_");

	if (stem && (stem == function || text_starts_with(function, "__") ||
		     text_starts_with(function, "ksys_")))
		return stem + strlen("sys_");
	return NULL;
}

/* The kernel's names for some calls are not those that programs know. */
static int32_t number_of_function(const struct arch *arch, const char *function)
{
	const char *stem = strip_wrapper(function);
	char name[SYSCALL_NAME_BYTES];

	if (!stem)
		return -1;

	int length = (int)strcspn(stem, ".");
	const char *old_time = strstr(stem, "_time32");

	/* A 32-bit process has two of each call that takes a time. */
	snprintf(name, sizeof(name), old_time ? "%.*s" : "%.*s_time64",
		 old_time ? (int)(old_time - stem) : length, stem);

	int32_t number = syscall_number(arch, name);

	if (number >= 0)
		return number;
	snprintf(name, sizeof(name), "%.*s", length, stem);
	number = syscall_number(arch, name);
	if (number < 0 && text_starts_with(name, "new"))
		return syscall_number(arch, name + strlen("new"));
	return number < 0 && equal_string(name, "sendfile64") ? syscall_number(arch, "sendfile")
							      : number;
}

static bool sleeps_on_lock(const char *function)
{
	return strstr(function, "mutex_lock") || strstr(function, "rwsem_") ||
	       text_starts_with(function, "__down");
}

static bool handles_fault(const char *function)
{
	return equal_string(function, "handle_mm_fault") || strstr(function, "page_fault");
}

/* No register holds the call's number on every architecture, so the kernel's frames tell it. */
static void read_kernel_frames(const struct arch *arch, const struct sample *sample,
			       const struct task *task, uint64_t contended,
			       struct wait_cause *cause)
{
	size_t count = flatten_user_start(&sample->call_chain);
	int32_t number = -1;

	for (size_t i = 0; i < count; i++) {
		struct stack_address address = { words_at(&sample->call_chain, i), true, true };

		if (address.address >= (uint64_t)PERF_CONTEXT_MAX)
			continue;

		const struct symbol *symbol =
			site_locate(task, &address, sample->origin.time_ns).symbol;
		int32_t called = symbol ? number_of_function(arch, symbol->name) : -1;

		number = called >= 0 ? called : number;
		cause->is_known |= called >= 0 || (symbol && handles_fault(symbol->name));
		if (symbol && sleeps_on_lock(symbol->name))
			cause->kernel_lock = contended;
	}
	if (number >= 0)
		memcpy(cause->syscall, syscall_name(arch, number).text, sizeof(cause->syscall));
}

void cause_reader_read(const struct cause_reader *reader, const struct sample *sample,
		       const struct task *task, uint64_t contended, struct wait_cause *cause)
{
	const struct perf_event_attr *attr = &reader->meta->events.items[sample->origin.event].attr;
	const struct sample_registers *registers = &sample->user_registers;
	bool is_32_bit = registers->abi == PERF_SAMPLE_REGS_ABI_32;
	const struct arch *arch = syscall_arch(reader->arch, is_32_bit);
	uint8_t first = syscall_first_argument(arch);

	wait_cause_decode(sample->raw, cause, &(struct wait_waker){ 0 });
	if (sample->cpu_mode != PERF_RECORD_MISC_KERNEL || !(attr->sample_type & PERF_SAMPLE_RAW) ||
	    first == ARCH_NO_REGISTER)
		return;
	read_kernel_frames(arch, sample, task, contended, cause);

	/* A thread of the kernel's has no registers, and makes no calls. */
	size_t index = arch_register_index(arch, attr->sample_regs_user, first);

	cause->is_known |= !registers->abi;
	if (index < registers->values.count)
		cause->argument =
			words_at(&registers->values, index) & (is_32_bit ? UINT32_MAX : UINT64_MAX);
}

int32_t cause_reader_woken(const struct cause_reader *reader, const struct sample *sample)
{
	struct cursor raw = sample->raw;

	if (trace_field_number(&reader->waker_flags, &raw) & TRACE_FLAGS_IN_INTERRUPT)
		return 0;
	return (int32_t)trace_field_number(&reader->woken_tid, &raw);
}

uint64_t cause_reader_lock(const struct cause_reader *reader, const struct sample *sample)
{
	struct cursor raw = sample->raw;

	if (trace_field_number(&reader->lock_flags, &raw) & LOCK_SPINS)
		return 0;
	return trace_field_number(&reader->lock_address, &raw);
}
