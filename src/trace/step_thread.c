#include "trace/step_thread.h"

#include "arch/arch.h"
#include "base/file.h"
#include "replay/site.h"

enum {
	/* Stack pointers that are further apart than this are on different stacks. */
	STACK_REACH_BYTES = 8 << 20
};

static struct sonde_error *send(const struct step_thread *thread,
				const struct step_context *context, struct branch branch)
{
	branch.time = thread->time;
	branch.pid = thread->pid;
	branch.tid = thread->tid;
	return branch_send(context->sink, &branch);
}

static struct sonde_error *locate(const struct step_thread *thread,
				  const struct step_context *context, uint64_t address,
				  struct branch_place *place)
{
	struct task task = live_code_task(context->code, thread->pid, thread->tid);
	struct function *function;

	/* Another thread has mapped it, and has yet to report the end of that system call. */
	if (!space_find(task.user_space, address)) {
		TRY(live_code_refresh(context->code, thread->pid, thread->tid));
		task = live_code_task(context->code, thread->pid, thread->tid);
	}
	struct site site = site_locate(&task, &(struct stack_address){ address }, 0);

	TRY(function_at(context->sink->functions, &site, &function));
	*place = (struct branch_place){ address, function, site_is_entry(&site) };
	return NULL;
}

/* A system call may have changed the thread's name or the process's code. */
static struct sonde_error *look_again(const struct step_thread *thread,
				      const struct step_context *context)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };

	if (!error_discard(file_read_attribute(&name, "/proc/%d/comm", thread->tid)))
		TRY(send(thread, context,
			 (struct branch){ .kind = BRANCH_NAME, .text = buffer_string(&name) }));
	return live_code_refresh(context->code, thread->pid, thread->tid);
}

struct sonde_error *step_thread_limit_to_call(struct step_thread *thread,
					      struct step_context *context,
					      const struct tracee *tracee)
{
	uint8_t link = tracee->process->memory.arch->link;
	struct branch_place caller = { 0 };

	if (link != ARCH_NO_REGISTER)
		TRY(locate(thread, context, tracee->registers[link] - 1, &caller));
	thread->call = (struct step_call){ tracee_sp(tracee), caller.function };
	return NULL;
}

static bool is_near(uint64_t sp, uint64_t other_sp)
{
	return MAX(sp, other_sp) - MIN(sp, other_sp) < STACK_REACH_BYTES;
}

/* By a return, an exception or longjmp. A visit to another stack is part of the call. */
static bool leaves_call(struct step_call *call, const struct branch *branch)
{
	uint64_t sp = branch->stack_pointer;

	if (branch->kind == BRANCH_INTERRUPT && sp > call->sp && !call->handler_sp)
		call->handler_sp = sp;
	else if (!is_near(sp, call->handler_sp) ||
		 (branch->kind == BRANCH_RESUME && sp <= call->sp))
		call->handler_sp = 0;
	if (call->handler_sp || branch->kind == BRANCH_CALL || !is_near(sp, call->sp))
		return false;
	if (sp != call->sp || !call->caller)
		return sp > call->sp;
	/* With a link register, the caller's stack pointer is the same as that at the entry. */
	return branch->to.function == call->caller && !branch->to.is_entry &&
	       (branch->kind == BRANCH_RETURN ||
		branch->from.function->family != call->caller->family);
}

/* From where the thread was resumed to where it is. */
static struct sonde_error *send_transfer(struct step_thread *thread, struct step_context *context,
					 const struct tracee *tracee, enum branch_kind kind)
{
	struct branch branch = { .kind = kind, .stack_pointer = tracee_sp(tracee) };

	if (kind == BRANCH_CALL)
		branch.return_address = thread->pc + thread->instruction.size_bytes;
	if (kind != BRANCH_START)
		TRY(locate(thread, context, thread->pc, &branch.from));
	TRY(locate(thread, context, tracee_pc(tracee), &branch.to));
	if (kind != BRANCH_START && thread->call.sp && leaves_call(&thread->call, &branch)) {
		thread->call_is_over = true;
		return NULL;
	}
	/* A pushed return address is the callee's, and OCaml 5 may have no more of a frame. */
	if (kind == BRANCH_CALL && tracee->process->memory.arch->link == ARCH_NO_REGISTER)
		branch.stack_pointer++;
	return send(thread, context, branch);
}

static void count(struct step_thread *thread, struct step_context *context,
		  unsigned int instructions)
{
	thread->time += instructions;
	context->instructions += instructions;
}

static struct sonde_error *begin_syscall(struct step_thread *thread, struct step_context *context)
{
	struct branch branch = { .kind = BRANCH_SYSCALL,
				 .stops_trace = true,
				 .stack_pointer = thread->sp };

	thread->in_syscall = true;
	if (!thread->in_sigreturn) {
		TRY(locate(thread, context, thread->pc, &branch.from));
		TRY(send(thread, context, branch));
	}
	return NULL;
}

static struct sonde_error *end_syscall(struct step_thread *thread, struct step_context *context,
				       const struct tracee *tracee)
{
	thread->in_syscall = false;
	count(thread, context, 1);
	TRY(look_again(thread, context));
	return send_transfer(thread, context, tracee,
			     thread->in_sigreturn ? BRANCH_RESUME : BRANCH_START);
}

static struct sonde_error *take_step(struct step_thread *thread, struct step_context *context,
				     const struct tracee *tracee)
{
	uint64_t pc = tracee_pc(tracee);

	/* One round of a string instruction, or a system call that the kernel has restarted. */
	if (pc == thread->pc && tracee_sp(tracee) == thread->sp)
		return NULL;
	if (thread->instruction.class == STEP_SYSCALL) {
		TRY(begin_syscall(thread, context));
		return end_syscall(thread, context, tracee);
	}
	count(thread, context, 1);
	if (thread->instruction.class == STEP_CALL)
		return send_transfer(thread, context, tracee, BRANCH_CALL);
	if (thread->instruction.class == STEP_RETURN)
		return send_transfer(thread, context, tracee, BRANCH_RETURN);
	if (thread->instruction.class == STEP_JUMP ||
	    (thread->instruction.class == STEP_CONDITIONAL &&
	     pc != thread->pc + thread->instruction.size_bytes))
		return send_transfer(thread, context, tracee, BRANCH_JUMP);
	return NULL;
}

struct sonde_error *step_thread_take(struct step_thread *thread, struct step_context *context,
				     const struct stop *stop)
{
	const struct tracee *tracee = stop->tracee;

	if (!thread->has_started) {
		thread->has_started = true;
		TRY(look_again(thread, context));
		return send_transfer(thread, context, tracee, BRANCH_START);
	}
	switch (stop->kind) {
	case STOP_STEP:
		return take_step(thread, context, tracee);
	case STOP_SYSCALL_END:
		if (!thread->in_syscall)
			TRY(begin_syscall(thread, context));
		return end_syscall(thread, context, tracee);
	case STOP_HANDLER_ENTRY:
		return send_transfer(thread, context, tracee, BRANCH_INTERRUPT);
	default:
		count(thread, context, exclusive_length(&thread->exclusive, tracee_pc(tracee)));
		return NULL;
	}
}

struct sonde_error *step_thread_resume(struct step_thread *thread, struct step_context *context,
				       struct tracee *tracee)
{
	const struct tracee_memory *memory = &tracee->process->memory;

	thread->pc = tracee_pc(tracee);
	thread->sp = tracee_sp(tracee);
	thread->instruction = tracee_memory_instruction(memory, thread->pc);
	thread->in_sigreturn =
		tracee->registers[memory->arch->syscall_number] == memory->arch->sigreturn_number;
	thread->exclusive.exit_count = 0;

	/* Only a step stops at the entry of a handler. */
	enum step_class class = tracee->signal ? STEP_PLAIN : thread->instruction.class;
	if (class == STEP_LOAD_EXCLUSIVE)
		exclusive_find(memory, thread->pc, &thread->exclusive);
	if (thread->exclusive.exit_count)
		return exclusive_run(&thread->exclusive, context->tracer, tracee);
	tracee_resume(tracee, class == STEP_SYSCALL ? PACE_SYSCALL : PACE_STEP);
	return NULL;
}

struct sonde_error *step_thread_end(const struct step_thread *thread,
				    const struct step_context *context)
{
	return thread->has_started ? send(thread, context, (struct branch){ .kind = BRANCH_END })
				   : NULL;
}
