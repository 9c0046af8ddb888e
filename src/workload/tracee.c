#include "workload/tracee.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/file.h"

/* The kernel's ERESTARTNOHAND. */
#define RESTART_UNLESS_HANDLED UINT64_C(514)
#define TRAP_MASK_BIT (UINT64_C(1) << (SIGTRAP - 1))

struct sonde_error *tracee_read_registers(struct tracee *tracee)
{
	struct iovec room = { tracee->registers, sizeof(tracee->registers) };

	if (ptrace(PTRACE_GETREGSET, tracee->tid, (long)NT_PRSTATUS, &room) == 0 &&
	    room.iov_len != tracee->process->memory.arch->register_count * sizeof(uint64_t))
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "process %d runs 32-bit code, which sonde cannot step or stop\n"
				 "use --engine sample, without a trigger",
				 tracee->process->pid);
	return NULL;
}

static void write_registers(struct tracee *tracee)
{
	struct iovec content = { tracee->registers,
				 tracee->process->memory.arch->register_count * sizeof(uint64_t) };

	ptrace(PTRACE_SETREGSET, tracee->tid, (long)NT_PRSTATUS, &content);
}

/* Those that have done nothing when they fail so. The transfers fail on a socket with a timeout. */
static bool is_fragile_wait(uint64_t number)
{
	switch (number) {
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_rt_sigtimedwait:
	case SYS_io_getevents:
	case SYS_semop:
	case SYS_semtimedop:
	case SYS_io_uring_enter:
	case SYS_accept:
	case SYS_accept4:
	case SYS_connect:
	case SYS_read:
	case SYS_readv:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_write:
	case SYS_writev:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_splice:
		return true;
	default:
		return false;
	}
}

/* The kernel gives the call's number, its six arguments, the stack pointer and the address. */
static struct fragile_wait find_fragile_wait(pid_t tid)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	uint64_t words[9];

	if (error_discard(file_read_attribute(&text, "/proc/%d/syscall", tid)))
		return (struct fragile_wait){ 0 };
	char *rest = (char *)buffer_string(&text);

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = strtoull(rest, &rest, 0);
	return (struct fragile_wait){ words[0], words[1],
				      is_fragile_wait(words[0]) ? words[8] : 0 };
}

void tracee_interrupt(struct tracee *tracee)
{
	tracee->wait = find_fragile_wait(tracee->tid);
	ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
}

void tracee_mend_wait(struct tracee *tracee)
{
	const struct arch_stepping *arch = tracee->process->memory.arch;
	uint64_t *result = &tracee->registers[arch->syscall_result];
	struct fragile_wait wait = tracee->wait;

	if (!wait.pc || tracee_pc(tracee) != wait.pc || *result != (uint64_t)-EINTR)
		return;
	*result = arch->syscall_result == arch->syscall_number ? wait.number : wait.first_argument;
	tracee->registers[arch->pc] -= arch->syscall_bytes;
	write_registers(tracee);
}

void tracee_excuse_wait(struct tracee *tracee, bool is_at_syscall_end)
{
	uint64_t *result = &tracee->registers[tracee->process->memory.arch->syscall_result];

	if (*result != (uint64_t)-EINTR || !find_fragile_wait(tracee->tid).pc)
		return;
	*result = -RESTART_UNLESS_HANDLED;
	write_registers(tracee);
	/* The kernel acts on that only where it looks for signals, and another thread may take this
	 * one. */
	if (is_at_syscall_end)
		ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
}

/* A step over a system call ends with TRAP_BRKPT on x86, and as if sent by nobody on arm64. */
static bool ends_step(const siginfo_t *info)
{
	return info->si_code == TRAP_TRACE || info->si_code == TRAP_BRKPT ||
	       (info->si_code == SI_USER && !info->si_pid);
}

enum trap_cause tracee_examine_trap(struct tracee *tracee)
{
	const struct tracee_memory *memory = &tracee->process->memory;
	uint64_t trap_address = tracee_pc(tracee) - memory->arch->trap_advance_bytes;
	siginfo_t info;

	if (ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &info) < 0)
		return TRAP_IS_SIGNAL;
	if (info.si_code == memory->arch->trap_code) {
		if (!tracee_memory_breakpoint(memory, trap_address))
			return TRAP_IS_SIGNAL;
		tracee->registers[memory->arch->pc] = trap_address;
		write_registers(tracee);
		return TRAP_IS_BREAKPOINT;
	}
	if (tracee->pace != PACE_STEP && !tracee->passing)
		return TRAP_IS_SIGNAL;
	/* This stop is no signal at all, so its code is that of a ptrace notification. */
	if (tracee->was_signalled && info.si_code == SIGTRAP)
		return TRAP_IS_HANDLER_ENTRY;
	return ends_step(&info) ? TRAP_IS_STEP : TRAP_IS_SIGNAL;
}

bool tracee_has_pending_trap(const struct tracee *tracee)
{
	struct __ptrace_peeksiginfo_args place = { .nr = 1 };
	siginfo_t info;
	uint64_t mask;

	/* The kernel unblocks the SIGTRAP that it raises, so a blocked one is someone else's. */
	if (ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(mask), &mask) < 0 || mask & TRAP_MASK_BIT)
		return false;
	for (; ptrace(PTRACE_PEEKSIGINFO, tracee->tid, &place, &info) == 1; place.off++)
		if (info.si_signo == SIGTRAP)
			return true;
	return false;
}

/* A step that finds SIGTRAP blocked would also take away the program's handler for it. */
static void unblock_trap(struct tracee *tracee)
{
	uint64_t mask;

	if (ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(mask), &mask) < 0 ||
	    !(mask & TRAP_MASK_BIT))
		return;
	tracee->own_mask = mask;
	mask &= ~TRAP_MASK_BIT;
	ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(mask), &mask);
}

/* Unless the program has chosen another mask since. */
static void restore_mask(struct tracee *tracee)
{
	uint64_t own_mask = TAKE(tracee->own_mask), mask;

	if (own_mask && ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(mask), &mask) == 0 &&
	    (mask | TRAP_MASK_BIT) == own_mask)
		ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(own_mask), &own_mask);
}

/* After a stepped popf, the kernel takes the flag for the program's and leaves it set. */
static void clear_step_flag(struct tracee *tracee)
{
	const struct arch_stepping *arch = tracee->process->memory.arch;

	if (TAKE(tracee->was_stepped) && tracee->registers[arch->flags] & arch->step_flag) {
		tracee->registers[arch->flags] &= ~arch->step_flag;
		write_registers(tracee);
	}
}

void tracee_resume(struct tracee *tracee, enum pace pace)
{
	enum __ptrace_request request = pace == PACE_STEP ? PTRACE_SINGLESTEP : PTRACE_SYSCALL;

	if (pace == PACE_PASS &&
	    tracee_memory_begin_passing(&tracee->process->memory, tracee_pc(tracee))) {
		tracee->passing = tracee_pc(tracee);
		request = PTRACE_SINGLESTEP;
	} else if (pace == PACE_RUN || pace == PACE_PASS) {
		request = PTRACE_CONT;
	}
	if (request == PTRACE_SINGLESTEP) {
		if (!tracee->mask_is_checked)
			unblock_trap(tracee);
		tracee->was_stepped = true;
	} else {
		clear_step_flag(tracee);
	}
	if (request == PTRACE_CONT)
		restore_mask(tracee);
	tracee->pace = pace;
	tracee->in_syscall &= pace == PACE_SYSCALL;
	tracee->was_signalled = tracee->signal;
	tracee->mask_is_checked = request == PTRACE_SINGLESTEP && !tracee->signal;
	tracee->is_stopped = false;
	ptrace(request, tracee->tid, NULL, (long)TAKE(tracee->signal));
}

void tracee_detach(struct tracee *tracee)
{
	clear_step_flag(tracee);
	restore_mask(tracee);
	ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)tracee->signal);
}
