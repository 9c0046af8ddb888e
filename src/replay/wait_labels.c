#include "replay/wait_labels.h"

#include <inttypes.h>

#include "perfdata/file/reader.h"
#include "perfdata/wait_cause.h"
#include "replay/data_site.h"

/* The field of a tracepoint that holds the number of a call, or the address of a lock. */
struct traced_subject {
	bool is_present;
	enum wait_aspect aspect;
	struct trace_field field;
};

static struct sonde_error *bind_tracepoint(struct wait_labeller *labeller, const char *system,
					   const char *name, const char *field,
					   enum wait_aspect aspect)
{
	const struct meta *meta = labeller->recording->meta;
	struct traced_subject subject = { true, aspect };
	struct trace_format format;
	bool found;

	/* Formats that cannot be read are the concern of those who ask for their fields. */
	if (error_discard(trace_format_find(meta, system, name, &format, &found)) || !found ||
	    !trace_format_field(&format, field, &subject.field))
		return NULL;
	TRY(vec_resize(&labeller->subjects, meta->events.count));
	vec_for_each (event, &meta->events)
		if (event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.config == format.id)
			labeller->subjects.items[event - meta->events.items] = subject;
	return NULL;
}

struct sonde_error *wait_labeller_init(struct wait_labeller *labeller,
				       const struct recording *recording)
{
	labeller->recording = recording;
	labeller->arch = arch_from_name(recording->meta->arch);
	labeller->has_causes = wait_causes_are_recorded(recording->meta);
	TRY(bind_tracepoint(labeller, "raw_syscalls", "sys_enter", "id", WAIT_SYSCALL));
	TRY(bind_tracepoint(labeller, "raw_syscalls", "sys_exit", "id", WAIT_SYSCALL));
	TRY(bind_tracepoint(labeller, "lock", "contention_begin", "lock_addr", WAIT_LOCK));
	return bind_tracepoint(labeller, "lock", "contention_end", "lock_addr", WAIT_LOCK);
}

void wait_labeller_free(struct wait_labeller *labeller)
{
	vec_free(&labeller->subjects);
	stack_walker_free(labeller->walker);
	intern_table_free(&labeller->sources);
	intern_table_free(&labeller->texts);
	vec_free(&labeller->text_of_source);
	buffer_free(&labeller->source);
	buffer_free(&labeller->text);
}

struct sonde_error *wait_labeller_check(const struct wait_labeller *labeller,
					enum wait_aspect aspect)
{
	if (labeller->has_causes || aspect >= WAIT_WAKER)
		return NULL;
	vec_for_each (subject, &labeller->subjects)
		if (subject->is_present && subject->aspect == aspect)
			return NULL;
	return error_new(SONDE_ERROR_UNSUPPORTED,
			 "%s does not say what threads waited for\n"
			 "record that with 'sonde record --off-cpu'",
			 reader_name(labeller->recording->reader));
}

/* What a text is made from, besides any waker's chain. It has no padding. */
struct text_origin {
	uint64_t aspect, number, pid;
	uint64_t space, comm;
};

/* Yields the place for the text of @source, which is null the first time. */
static struct sonde_error *look_up(struct wait_labeller *labeller, struct text_origin source,
				   const struct words *chain, const char ***text)
{
	struct buffer *key = &labeller->source;
	uint32_t id;

	buffer_clear(key);
	buffer_append(key, &source, sizeof(source));
	if (chain)
		buffer_append(key, chain->bytes, chain->count * sizeof(uint64_t));
	TRY(buffer_check(key));
	TRY(intern_bytes(&labeller->sources, key->bytes.items, key->bytes.count, &id));
	TRY(vec_resize(&labeller->text_of_source, labeller->sources.strings.count));
	*text = &labeller->text_of_source.items[id];
	buffer_clear(&labeller->text);
	return NULL;
}

static struct sonde_error *keep_text(struct wait_labeller *labeller, const char **text)
{
	TRY(buffer_check(&labeller->text));
	return intern_string(&labeller->texts, buffer_string(&labeller->text), text);
}

/* An address alone would pass for the same lock in every process. */
static struct sonde_error *name_lock(struct wait_labeller *labeller, const struct task *task,
				     uint64_t address, bool in_kernel, const char **text)
{
	const char **known;

	TRY(look_up(labeller,
		    (struct text_origin){
			    WAIT_LOCK, address, in_kernel ? 0 : task->pid,
			    (uintptr_t)(in_kernel ? task->kernel_space : task->user_space) },
		    NULL, &known));
	if (!*known) {
		struct data_site site =
			data_site_locate(labeller->recording->replay, task, address);

		if (site.symbol)
			symbol_demangle(site.symbol, DEMANGLE_NAME, &labeller->text);
		else
			buffer_printf(&labeller->text, "0x%" PRIx64, address);
		if (site.offset)
			buffer_printf(&labeller->text, "+0x%" PRIx64, site.offset);
		if (in_kernel)
			buffer_append_string(&labeller->text, KERNEL_LOCK_SUFFIX);
		else if (!site.symbol)
			buffer_printf(&labeller->text, " [pid %d]", task->pid);
		TRY(keep_text(labeller, known));
	}
	*text = *known;
	return NULL;
}

static struct sonde_error *describe_stack(struct wait_labeller *labeller,
					  const struct sample *sample, const struct task *task)
{
	const struct stack *stack;

	if (!labeller->walker)
		TRY(stack_walker_new(labeller->recording->meta, NULL, &labeller->walker));
	TRY(stack_walk(labeller->walker, sample, task, STACK_WHOLE, &stack));
	vec_for_each (address, &stack->addresses) {
		struct site site = site_locate(task, address, sample->origin.time_ns);

		if (site.symbol)
			symbol_demangle(site.symbol, DEMANGLE_NAME, &labeller->text);
		else
			site_append_name(&site, &labeller->text);
		buffer_append_string(&labeller->text, "\n");
	}
	buffer_append_string(&labeller->text, task->comm ?: UNKNOWN_NAME);
	return NULL;
}

static struct sonde_error *name_waker(struct wait_labeller *labeller, const struct origin *origin,
				      const struct wait_waker *waker, const char **text)
{
	struct task task = replay_task(labeller->recording->replay, waker->pid, waker->tid,
				       (struct moment){ origin->time_ns, UINT64_MAX });
	struct sample sample = {
		.origin = *origin,
		.cpu_mode = words_at(&waker->call_chain, 0) == PERF_CONTEXT_KERNEL
				    ? PERF_RECORD_MISC_KERNEL
				    : PERF_RECORD_MISC_USER,
		.call_chain = waker->call_chain,
	};
	const char **known;

	TRY(look_up(labeller,
		    (struct text_origin){ WAIT_WAKER, .space = (uintptr_t)task.user_space,
					  .comm = (uintptr_t)task.comm },
		    &waker->call_chain, &known));
	if (!*known)
		TRY(describe_stack(labeller, &sample, &task) ?: keep_text(labeller, known));
	*text = *known;
	return NULL;
}

static struct sonde_error *label_wait(struct wait_labeller *labeller, enum wait_aspect aspect,
				      const struct sample *sample, const struct task *task,
				      const char **text)
{
	struct wait_cause cause;
	struct wait_waker waker;

	wait_cause_decode(sample->raw, &cause, &waker);
	buffer_clear(&labeller->text);
	switch (aspect) {
	case WAIT_SYSCALL:
		buffer_append_string(&labeller->text,
				     cause.is_known ? cause.syscall : UNKNOWN_NAME);
		break;
	case WAIT_LOCK:
		return wait_cause_lock(&cause) ? name_lock(labeller, task, wait_cause_lock(&cause),
							   cause.kernel_lock, text)
					       : NULL;
	case WAIT_FILE:
		if (*cause.file)
			buffer_append_string(&labeller->text, cause.file);
		else if (syscall_subject(cause.syscall) == SUBJECT_DESCRIPTOR)
			buffer_printf(&labeller->text, "fd %d", (int)cause.argument);
		break;
	case WAIT_WAKER:
		return waker.call_chain.count ? name_waker(labeller, &sample->origin, &waker, text)
					      : NULL;
	case WAIT_BORROWED:
		*text = cause.is_borrowed ? "yes" : NULL;
		break;
	}
	return labeller->text.bytes.count || labeller->text.failed ? keep_text(labeller, text)
								   : NULL;
}

/* Any 64-bit process has some of its mappings above 4 GiB. */
static bool is_32_bit(const struct task *task)
{
	return task->user_space &&
	       !space_next(task->user_space, UINT64_C(1) << 32, &(struct mapping){ 0 });
}

static struct sonde_error *name_call(struct wait_labeller *labeller, const struct task *task,
				     int32_t number, const char **text)
{
	const struct arch *arch = syscall_arch(labeller->arch, is_32_bit(task));
	const char **known;

	TRY(look_up(labeller,
		    (struct text_origin){ WAIT_SYSCALL, number, .space = (uintptr_t)arch }, NULL,
		    &known));
	if (!*known)
		TRY(intern_string(&labeller->texts, syscall_name(arch, number).text, known));
	*text = *known;
	return NULL;
}

struct sonde_error *wait_labeller_label(struct wait_labeller *labeller, enum wait_aspect aspect,
					const struct sample *sample, const struct task *task,
					const struct site *leaf, const char **text)
{
	*text = NULL;
	if (leaf->type.marker == MARKER_BLOCKED)
		return label_wait(labeller, aspect, sample, task, text);
	if (sample->origin.event >= labeller->subjects.count)
		return NULL;

	const struct traced_subject *subject = &labeller->subjects.items[sample->origin.event];
	struct cursor raw = sample->raw;
	uint64_t number = trace_field_number(&subject->field, &raw);

	if (!subject->is_present || subject->aspect != aspect || raw.failed)
		return NULL;
	return aspect == WAIT_LOCK ? name_lock(labeller, task, number, true, text)
				   : name_call(labeller, task, (int32_t)number, text);
}
