#include "workload/tracer.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "arch/arch.h"
#include "base/map.h"

enum {
	FOLLOW_EVERYTHING = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			    PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD,
	SYSCALL_SIGNAL = SIGTRAP | 0x80,
	PATIENCE_NS = 2 * NS_PER_MS,
};

/* What wait4() said. */
struct wait_result {
	pid_t tid;
	int status;
};

struct tracer {
	struct workload *workload;
	const struct arch_stepping *arch;
	VEC(struct tracee *) threads;
	/* From a tid to its index in @threads. */
	struct index_map index_of_tid;
	/* wait4() prefers some threads to others, so all that is ready is taken at once. */
	VEC(struct wait_result) reports;
	size_t next_report;
	/* First stops of threads whose parents have yet to announce them. */
	VEC(struct wait_result) early_reports;
	struct tracee *ended;
	bool is_leaving;
};

struct tracee *tracer_thread(const struct tracer *tracer, size_t index)
{
	return index < tracer->threads.count ? tracer->threads.items[index] : NULL;
}

static struct tracee *find_thread(const struct tracer *tracer, pid_t tid)
{
	const uint32_t *index = index_map_find(&tracer->index_of_tid, tid);

	return index ? tracer->threads.items[*index] : NULL;
}

static struct traced_process *find_process(const struct tracer *tracer, pid_t pid)
{
	vec_for_each (thread, &tracer->threads)
		if ((*thread)->process->pid == pid)
			return (*thread)->process;
	return NULL;
}

static void free_thread(struct tracee *tracee)
{
	if (tracee && tracee->process && !--tracee->process->thread_count) {
		tracee_memory_close(&tracee->process->memory);
		free(tracee->process);
	}
	free(tracee);
}
DEFINE_CLEANUP(struct tracee, free_thread)

static struct sonde_error *add_thread(struct tracer *tracer, pid_t pid, pid_t tid,
				      struct tracee **result)
{
	CLEANUP(free_threadp) struct tracee *tracee = calloc(1, sizeof(*tracee));

	if (!tracee)
		return error_no_memory();
	tracee->tid = tid;
	tracee->process = find_process(tracer, pid) ?: calloc(1, sizeof(*tracee->process));
	if (!tracee->process)
		return error_no_memory();
	tracee->process->pid = pid;
	if (!tracee->process->thread_count++)
		TRY(tracee_memory_open(&tracee->process->memory, tid, tracer->arch));
	TRY(vec_reserve(&tracer->threads, 1));
	TRY(index_map_set(&tracer->index_of_tid, tid, tracer->threads.count));
	*result = tracer->threads.items[tracer->threads.count++] = TAKE(tracee);
	return NULL;
}

/* The thread lives on as @ended, for the caller's sake. */
static void remove_thread(struct tracer *tracer, struct tracee *tracee)
{
	uint32_t index = *index_map_find(&tracer->index_of_tid, tracee->tid);
	struct tracee *last = tracer->threads.items[--tracer->threads.count];

	tracer->threads.items[index] = last;
	*index_map_find(&tracer->index_of_tid, last->tid) = index;
	index_map_remove(&tracer->index_of_tid, tracee->tid);
	free_thread(tracer->ended);
	tracer->ended = tracee;
}

static struct sonde_error *explain_refusal(const struct machine *machine, pid_t pid, int errnum)
{
	struct sonde_error *error = error_os(errnum, "cannot attach to process %d", pid);

	if (errnum != EPERM)
		return error;
	if (machine_kernel_setting(machine, "yama/ptrace_scope", 0) > 0)
		return error_advise(error, "kernel.yama.ptrace_scope restricts this; run as root");
	return error_advise(error, "it must be yours and not under a debugger, and a container "
				   "must allow ptrace");
}

/* Sets @found_new if it took a thread, which may have started others before that. */
static struct sonde_error *seize_listed(struct tracer *tracer, const struct places *places,
					const struct machine *machine, bool *found_new)
{
	struct tracee *tracee;
	int errnum = 0;

	vec_for_each (place, &places->list) {
		if (find_thread(tracer, place->tid))
			continue;
		/* This fails for a thread that is exiting, or that a traced one has started. */
		if (ptrace(PTRACE_SEIZE, place->tid, NULL, (long)FOLLOW_EVERYTHING) < 0) {
			errnum = errno;
			continue;
		}
		TRY(add_thread(tracer, place->pid, place->tid, &tracee));
		*found_new = true;
	}
	vec_for_each (place, &places->list)
		if (!find_process(tracer, place->pid))
			return explain_refusal(machine, place->pid, errnum);
	return NULL;
}

struct sonde_error *tracer_new(struct workload *workload, const struct scope *scope,
			       const struct machine *machine, struct tracer **result)
{
	const struct arch *arch = arch_host();

	if (!arch || !arch->stepping || sizeof(void *) != arch->word_bytes)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "stepping and triggers work on x86-64 and arm64 only\n"
				 "use --engine sample, without a trigger");
	CLEANUP(tracer_freep) struct tracer *tracer = calloc(1, sizeof(*tracer));
	if (!tracer)
		return error_no_memory();
	tracer->workload = workload;
	tracer->arch = arch->stepping;
	workload_set_traced(workload, true);

	for (bool found_new = true; TAKE(found_new);) {
		CLEANUP(places_free) struct places places = { 0 };

		TRY(scope_expand(scope, machine, workload_pid(workload), THREAD_ON_ANY_CPU,
				 &places));
		TRY(seize_listed(tracer, &places, machine, &found_new));
	}
	*result = TAKE(tracer);
	return NULL;
}

void tracer_interrupt(const struct tracer *tracer)
{
	vec_for_each (thread, &tracer->threads)
		if (!(*thread)->is_stopped)
			tracee_interrupt(*thread);
}

void tracer_lift_breakpoints(const struct tracer *tracer)
{
	vec_for_each (thread, &tracer->threads)
		tracee_memory_lift_all(&(*thread)->process->memory);
}

/* Queues one report, if there is one. */
static struct sonde_error *collect(struct tracer *tracer, bool block, bool *found)
{
	struct wait_result report;
	struct rusage usage;

	TRY(vec_reserve(&tracer->reports, 1));
	report.tid = TEMP_FAILURE_RETRY(
		wait4(-1, &report.status, __WALL | (block ? 0 : WNOHANG), &usage));
	*found = report.tid > 0;
	if (!*found)
		return block ? error_os(errno, "cannot wait for the traced threads") : NULL;
	if (!WIFSTOPPED(report.status))
		workload_note_end(tracer->workload, report.tid, report.status, &usage);
	return vec_push(&tracer->reports, report);
}

struct sonde_error *tracer_await(struct tracer *tracer, const struct tracee *tracee)
{
	const struct timespec patience = { .tv_nsec = PATIENCE_NS };
	sigset_t news;
	bool found;

	sigemptyset(&news);
	sigaddset(&news, SIGCHLD);
	for (;;) {
		TRY(collect(tracer, false, &found));
		if (found && (vec_last(&tracer->reports)->tid == tracee->tid ||
			      vec_last(&tracer->reports)->status >> 16 == PTRACE_EVENT_EXEC))
			return NULL;
		/* A thread that is gone may have to wait for others before it is reported. */
		if (!found && sigtimedwait(&news, NULL, &patience) < 0 &&
		    ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) < 0)
			return NULL;
	}
}

static pid_t event_tid(pid_t tid)
{
	unsigned long message = 0;

	ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
	return message;
}

static struct sonde_error *adopt_child(struct tracer *tracer, struct stop *stop)
{
	const struct traced_process *parent = stop->tracee->process;
	pid_t tid = event_tid(stop->tracee->tid);

	/* The parent has been killed meanwhile. */
	if (!tid)
		return NULL;
	/* Signal 0 only asks whether the process has such a thread. */
	bool is_thread = tgkill(parent->pid, tid, 0) == 0;

	TRY(add_thread(tracer, is_thread ? parent->pid : tid, tid, &stop->child));
	if (!is_thread)
		TRY(tracee_memory_inherit(&stop->child->process->memory, &parent->memory));
	vec_for_each (report, &tracer->early_reports) {
		if (report->tid == tid) {
			TRY(vec_push(&tracer->reports, *report));
			*report = tracer->early_reports.items[--tracer->early_reports.count];
			break;
		}
	}
	stop->kind = STOP_BIRTH;
	return NULL;
}

/* Whichever thread called exec is now the only one, and has the ID of the process. */
static struct sonde_error *take_exec(struct tracer *tracer, pid_t pid, struct stop *stop)
{
	struct tracee *former = find_thread(tracer, stop->former_tid = event_tid(pid) ?: pid);
	enum pace pace = former ? former->pace : PACE_RUN;

	for (size_t i = tracer->threads.count; i--;)
		if (tracer->threads.items[i]->process->pid == pid)
			remove_thread(tracer, tracer->threads.items[i]);
	TRY(add_thread(tracer, pid, pid, &stop->tracee));
	stop->kind = STOP_EXEC;
	stop->tracee->pace = pace;
	stop->tracee->is_stopped = stop->tracee->in_syscall = true;
	return tracee_read_registers(stop->tracee);
}

static void take_pause(const struct tracer *tracer, int signal, struct stop *stop)
{
	struct tracee *tracee = stop->tracee;

	if (tracee_has_pending_trap(tracee)) {
		/* The trap comes before the thread can run, and is what it really stopped for. */
		tracee->is_stopped = false;
		ptrace(PTRACE_CONT, tracee->tid, NULL, NULL);
	} else if (signal != SIGTRAP && !tracer->is_leaving) {
		/* Job control has stopped it. It reports again when it is continued. */
		tracee->is_stopped = false;
		ptrace(PTRACE_LISTEN, tracee->tid, NULL, NULL);
	} else {
		stop->kind = STOP_PAUSE;
	}
}

static void take_signal(int signal, struct stop *stop)
{
	static const enum stop_kind kinds[] = {
		[TRAP_IS_SIGNAL] = STOP_SIGNAL,
		[TRAP_IS_STEP] = STOP_STEP,
		[TRAP_IS_HANDLER_ENTRY] = STOP_HANDLER_ENTRY,
		[TRAP_IS_BREAKPOINT] = STOP_BREAKPOINT,
	};

	stop->kind = kinds[signal == SIGTRAP ? tracee_examine_trap(stop->tracee) : TRAP_IS_SIGNAL];
	if (stop->kind == STOP_SIGNAL)
		stop->tracee->signal = signal;
}

static bool is_job_control(int signal)
{
	return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

static struct sonde_error *take_stop(struct tracer *tracer, int status, struct stop *stop)
{
	struct tracee *tracee = stop->tracee;
	int event = status >> 16, signal = WSTOPSIG(status);

	tracee->is_stopped = true;
	TRY(tracee_read_registers(tracee));
	/* A signal, and job control, end a wait whether it is traced or not. */
	if (signal == SYSCALL_SIGNAL || (event == PTRACE_EVENT_STOP && signal == SIGTRAP))
		tracee_mend_wait(tracee);
	tracee->wait.pc = 0;
	if (!event && !is_job_control(signal) && !tracer->is_leaving)
		tracee_excuse_wait(tracee, signal == SYSCALL_SIGNAL);
	if (event == PTRACE_EVENT_STOP) {
		take_pause(tracer, signal, stop);
	} else if (event) {
		TRY(adopt_child(tracer, stop));
	} else if (signal != SYSCALL_SIGNAL) {
		take_signal(signal, stop);
	} else if (TAKE(tracee->in_syscall) || tracer->is_leaving) {
		stop->kind = STOP_SYSCALL_END;
	} else {
		tracee->in_syscall = true;
		tracee_resume(tracee, PACE_SYSCALL);
	}
	if (!stop->kind || !tracee->passing)
		return NULL;
	if (stop->kind == STOP_STEP)
		stop->kind = STOP_PAUSE;
	return tracee_memory_finish_passing(&tracee->process->memory, TAKE(tracee->passing));
}

static struct sonde_error *take_report(struct tracer *tracer, struct wait_result report,
				       struct stop *stop)
{
	bool is_stop = WIFSTOPPED(report.status);
	int event = report.status >> 16;

	*stop = (struct stop){ .tracee = find_thread(tracer, report.tid) };
	if (is_stop && event == PTRACE_EVENT_EXEC)
		return take_exec(tracer, report.tid, stop);
	if (is_stop && event != PTRACE_EVENT_EXIT)
		return stop->tracee ? take_stop(tracer, report.status, stop)
				    : vec_push(&tracer->early_reports, report);

	/* A main thread that exits before the others would have nothing more to report. */
	if (is_stop)
		ptrace(PTRACE_DETACH, report.tid, NULL, NULL);
	if (stop->tracee) {
		stop->kind = STOP_END;
		remove_thread(tracer, stop->tracee);
	}
	return NULL;
}

static struct sonde_error *next_stop(struct tracer *tracer, bool block, struct stop *stop)
{
	for (*stop = (struct stop){ 0 }; !stop->kind;) {
		if (tracer->next_report == tracer->reports.count) {
			bool found;

			tracer->next_report = tracer->reports.count = 0;
			TRY(collect(tracer, block, &found));
			if (!found)
				return NULL;
			while (found && tracer->threads.count > 1)
				TRY(collect(tracer, false, &found));
		}
		TRY(take_report(tracer, tracer->reports.items[tracer->next_report++], stop));
	}
	return NULL;
}

struct sonde_error *tracer_next(struct tracer *tracer, struct stop *stop)
{
	return next_stop(tracer, false, stop);
}

static void detach_stopped(struct tracer *tracer)
{
	for (size_t i = tracer->threads.count; i--;) {
		struct tracee *tracee = tracer->threads.items[i];

		if (tracee->is_stopped) {
			tracee_detach(tracee);
			remove_thread(tracer, tracee);
		}
	}
}

void tracer_free(struct tracer *tracer)
{
	struct stop stop;

	tracer->is_leaving = true;
	tracer_lift_breakpoints(tracer);
	tracer_interrupt(tracer);
	for (detach_stopped(tracer); tracer->threads.count; detach_stopped(tracer)) {
		/* A thread that cannot be understood has stopped all the same. */
		if (error_discard(next_stop(tracer, true, &stop)) && !stop.tracee)
			break;
	}
	vec_for_each (report, &tracer->early_reports)
		ptrace(PTRACE_DETACH, report->tid, NULL, NULL);
	vec_for_each (thread, &tracer->threads)
		free_thread(*thread);

	workload_set_traced(tracer->workload, false);
	free_thread(tracer->ended);
	vec_free(&tracer->threads);
	index_map_free(&tracer->index_of_tid);
	vec_free(&tracer->reports);
	vec_free(&tracer->early_reports);
	free(tracer);
}
