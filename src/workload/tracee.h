/*
 * One thread under ptrace. It can be killed at any moment, even while it is stopped, so a request
 * that finds it gone is no error: its end is reported in its turn.
 */
#pragma once

#include "workload/tracee_memory.h"

struct traced_process {
	pid_t pid;
	struct tracee_memory memory;
	size_t thread_count;
};

enum pace {
	PACE_RUN,
	/* Likewise, but first past the breakpoint that it has hit. */
	PACE_PASS,
	PACE_STEP,
	/* To the end of the system call that it is about to make, or is in. */
	PACE_SYSCALL,
};

/* A system call that fails with EINTR at any stop, where the kernel would restart most others. */
struct fragile_wait {
	uint64_t number, first_argument;
	/* Where it returns to. 0 if there is no such call. */
	uint64_t pc;
};

struct tracee {
	pid_t tid;
	struct traced_process *process;
	/* As of its latest stop. */
	uint64_t registers[STEPPING_MAX_REGISTERS];
	/* Its stop has been taken from the kernel, and it waits to be resumed. */
	bool is_stopped;
	/* What it gets when it is resumed. */
	int signal;
	/* How it was last resumed, and whether with a signal. */
	enum pace pace;
	bool was_signalled;
	bool in_syscall;

	/* The breakpoint that is lifted while it takes one step, or 0. */
	uint64_t passing;
	bool was_stepped;
	/* Its signal mask cannot have changed since it was last looked at. */
	bool mask_is_checked;
	/* The latest mask from which SIGTRAP was taken out, or 0. */
	uint64_t own_mask;
	/* What it was in when it was interrupted, until its next stop. */
	struct fragile_wait wait;
};

static inline uint64_t tracee_pc(const struct tracee *tracee)
{
	return tracee->registers[tracee->process->memory.arch->pc];
}

static inline uint64_t tracee_sp(const struct tracee *tracee)
{
	return tracee->registers[tracee->process->memory.arch->sp];
}

/* Fails if the thread runs code of another architecture. */
MUST_CHECK struct sonde_error *tracee_read_registers(struct tracee *tracee);

/* Makes a thread that runs stop soon. */
void tracee_interrupt(struct tracee *tracee);

/* If that interruption has ended a wait, the thread goes back to wait again. */
void tracee_mend_wait(struct tracee *tracee);

/*
 * A signal that a thread ignores still ends its wait while it is traced. This has the kernel
 * restart the call unless a handler runs. On arm64 the call is forgotten once the signal is on its
 * way.
 */
void tracee_excuse_wait(struct tracee *tracee, bool is_at_syscall_end);

enum trap_cause {
	/* The program's own, which it must get. */
	TRAP_IS_SIGNAL,
	TRAP_IS_STEP,
	TRAP_IS_HANDLER_ENTRY,
	TRAP_IS_BREAKPOINT,
};

/* Tells why a thread stopped with SIGTRAP, and moves it back to a breakpoint that it has hit. */
enum trap_cause tracee_examine_trap(struct tracee *tracee);

/* Whether a step or a breakpoint has raised a SIGTRAP that another stop has overtaken. */
bool tracee_has_pending_trap(const struct tracee *tracee);

void tracee_resume(struct tracee *tracee, enum pace pace);

/* Undoes what stepping has done to a stopped thread, and lets it go. */
void tracee_detach(struct tracee *tracee);
