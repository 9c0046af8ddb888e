#include "trace/step.h"

#include "base/clock.h"
#include "binary/elf/elf_file.h"
#include "trace/step_thread.h"
#include "trace/trigger.h"
#include "workload/shield.h"

enum {
	/* Threads that always have a stop ready must not keep Ctrl-C from being seen. */
	STOPS_BETWEEN_CHECKS = 1024
};

DEFINE_MAP(thread_map, uint64_t, struct step_thread, hash_u64, equal_u64)

struct stepper {
	const struct step_options *options;
	struct step_summary *summary;
	struct step_context context;
	struct entry_finder finder;
	/* Never armed if there is none. */
	struct trigger trigger;
	/* Those that are stepped, by tid. The others run at full speed. */
	struct thread_map threads;
	/* Of the threads that are done. The next call starts here. */
	uint64_t latest_time;
	bool has_all_calls;
	bool has_seen_exec;
};

static void stepper_free(struct stepper *stepper)
{
	tracer_freep(&stepper->context.tracer);
	entry_finder_free(&stepper->finder);
	thread_map_free(&stepper->threads);
}

/* Its runtime preempts a goroutine that takes so long, over and over, and it never gets further. */
static struct sonde_error *refuse_go(pid_t pid)
{
	CLEANUP(elf_file_closep) struct elf_file *program = NULL;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	if (error_discard(elf_file_open(path, &program)) ||
	    !(elf_file_section(program, ".go.buildinfo") ||
	      elf_file_section(program, ".gopclntab")))
		return NULL;
	return error_new(SONDE_ERROR_UNSUPPORTED,
			 "process %d is a Go program, which makes no progress when it is stepped\n"
			 "use --engine sample or --engine pt",
			 pid);
}

static struct sonde_error *add_thread(struct stepper *stepper, const struct tracee *tracee,
				      uint64_t time)
{
	return thread_map_set(&stepper->threads, tracee->tid,
			      (struct step_thread){ tracee->process->pid, tracee->tid, time });
}

static struct sonde_error *end_all_threads(struct stepper *stepper)
{
	map_for_each (entry, &stepper->threads) {
		TRY(step_thread_end(&entry->value, &stepper->context));
		stepper->latest_time = MAX(stepper->latest_time, entry->value.time);
	}
	thread_map_free(&stepper->threads);
	return NULL;
}

static struct sonde_error *begin_call(struct stepper *stepper, const struct tracee *tracee)
{
	trigger_disarm(&stepper->trigger);
	TRY(refuse_go(tracee->process->pid));
	stepper->summary->calls++;
	TRY(add_thread(stepper, tracee, stepper->latest_time));
	return step_thread_limit_to_call(thread_map_find(&stepper->threads, tracee->tid),
					 &stepper->context, tracee);
}

/* Threads that the call has started go on at full speed too. */
static struct sonde_error *end_call(struct stepper *stepper)
{
	TRY(end_all_threads(stepper));
	stepper->has_all_calls = stepper->summary->calls >= stepper->options->call_count;
	return stepper->has_all_calls ? NULL : trigger_arm(&stepper->trigger);
}

static struct sonde_error *end_thread(struct stepper *stepper, const struct step_thread *thread)
{
	if (thread->call.sp)
		return end_call(stepper);
	TRY(step_thread_end(thread, &stepper->context));
	stepper->latest_time = MAX(stepper->latest_time, thread->time);
	thread_map_remove(&stepper->threads, thread->tid);
	return NULL;
}

/* The new program goes on from the count of whichever of the process's threads called it. */
static struct sonde_error *take_exec(struct stepper *stepper, const struct stop *stop)
{
	const struct step_thread *thread = thread_map_find(&stepper->threads, stop->former_tid);
	bool stays_stepped = thread ? !thread->call.sp : !stepper->options->trigger;
	uint64_t time = thread ? thread->time : 0;

	if (thread)
		TRY(end_thread(stepper, thread));
	if ((thread = thread_map_find(&stepper->threads, stop->tracee->tid)))
		TRY(end_thread(stepper, thread));
	return stays_stepped ? add_thread(stepper, stop->tracee, time) : NULL;
}

static struct sonde_error *take_stepped(struct stepper *stepper, struct step_thread *thread,
					const struct stop *stop)
{
	switch (stop->kind) {
	case STOP_END:
		return end_thread(stepper, thread);
	case STOP_EXEC:
		tracee_resume(stop->tracee, PACE_SYSCALL);
		return NULL;
	case STOP_BIRTH:
		tracee_resume(stop->tracee, stop->tracee->pace);
		return add_thread(stepper, stop->child, thread->time);
	default:
		TRY(step_thread_take(thread, &stepper->context, stop));
		if (!thread->call_is_over)
			return step_thread_resume(thread, &stepper->context, stop->tracee);
		TRY(end_call(stepper));
		tracee_resume(stop->tracee, PACE_RUN);
		return NULL;
	}
}

/* A Go program that only starts the one with the trigger is never stepped, and so is welcome. */
static struct sonde_error *check_program(struct stepper *stepper, const struct tracee *tracee,
					 bool has_trigger)
{
	struct workload *workload = stepper->options->workload;
	bool is_command = tracee->tid == workload_pid(workload) && !stepper->has_seen_exec;
	struct sonde_error *error =
		has_trigger || !stepper->options->trigger ? refuse_go(tracee->tid) : NULL;

	stepper->has_seen_exec = true;
	if (error && is_command)
		workload_cancel(workload);
	return error;
}

static struct sonde_error *take_stop(struct stepper *stepper, const struct stop *stop)
{
	bool hit, was_found = stepper->finder.was_found;

	if (stop->kind == STOP_EXEC)
		TRY(take_exec(stepper, stop));
	TRY(trigger_take(&stepper->trigger, stop, &hit));
	if (stop->kind == STOP_EXEC)
		TRY(check_program(stepper, stop->tracee, stepper->finder.was_found && !was_found));
	if (hit)
		TRY(begin_call(stepper, stop->tracee));

	struct step_thread *thread = thread_map_find(&stepper->threads, stop->tracee->tid);
	if (thread)
		return take_stepped(stepper, thread, stop);
	trigger_resume(stop);
	return NULL;
}

static struct sonde_error *start(struct stepper *stepper)
{
	const struct step_options *options = stepper->options;
	bool is_attached = scope_is_attached(options->scope);
	struct tracer **tracer = &stepper->context.tracer;
	const struct tracee *tracee;

	vec_for_each (pid, &options->scope->pids)
		TRY(refuse_go(*pid));
	shield_leave_job();
	TRY(tracer_new(options->workload, options->scope, options->machine, tracer));
	if (options->trigger) {
		TRY(trigger_start(&stepper->trigger, &stepper->finder, *tracer, is_attached));
	} else if (is_attached) {
		for (size_t i = 0; (tracee = tracer_thread(*tracer, i)); i++)
			TRY(add_thread(stepper, tracee, 0));
		tracer_interrupt(*tracer);
	}
	if (options->on_ready)
		options->on_ready(options);
	return workload_release(options->workload);
}

/* Takes stops for a while, and waits if there are none. */
static struct sonde_error *step_some(struct stepper *stepper)
{
	struct stop stop;

	for (int i = 0; i < STOPS_BETWEEN_CHECKS && !stepper->has_all_calls; i++) {
		TRY(tracer_next(stepper->context.tracer, &stop));
		if (stop.kind == STOP_NONE)
			return workload_await_news(stepper->options->workload,
						   workload_deadline(stepper->options->workload));
		TRY(take_stop(stepper, &stop));
	}
	return NULL;
}

struct sonde_error *step_run(const struct step_options *options, const struct branch_sink *sink,
			     struct step_summary *summary)
{
	CLEANUP(stepper_free)
	struct stepper stepper = { options,
				   summary,
				   { .code = options->code, .sink = sink },
				   { options->trigger, options->code } };

	*summary = (struct step_summary){ 0 };
	TRY(start(&stepper));
	for (bool over = false; !over && !stepper.has_all_calls &&
				clock_monotonic_ns() < workload_deadline(options->workload);) {
		TRY(workload_check(options->workload, &over));
		if (!over)
			TRY(step_some(&stepper));
		summary->instructions = stepper.context.instructions;
		notes_progress(options->notes, "stepping", summary->instructions, 0);
	}
	notes_progress(options->notes, NULL, 0, 0);
	if (options->trigger && !summary->calls)
		return entry_finder_explain_miss(&stepper.finder);
	return end_all_threads(&stepper);
}
