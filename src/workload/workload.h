/*
 * The lifetime of a measurement: the command that sonde starts, the tasks that it attaches to, and
 * the user's request to stop, all behind one descriptor that can be polled. Needs only Linux 4.4.
 *
 *	workload_new()
 *	workload_attach(), workload_spawn()	either, both or neither
 *	... open the events, with enable_on_exec for a command ...
 *	workload_release()
 *	workload_wait(), or poll workload_fd() and then workload_check()
 *	workload_finish()			after which another command may be spawned
 */
#pragma once

#include "event/scope.h"
#include "workload/child.h"

#define NO_DEADLINE UINT64_MAX

struct workload;

/* SIGINT, SIGTERM and, unless it is ignored, SIGHUP. */
sigset_t workload_stop_signals(void);

/*
 * From here to workload_free(), those signals are requests to stop, and are passed on to the
 * command. They are blocked, so call this before starting threads.
 */
MUST_CHECK struct sonde_error *workload_new(struct workload **workload);

/*
 * A failure of sonde's is not the command's: one that was not finished is waited for, to its end or
 * its deadline. One that is still held never runs.
 */
void workload_free(struct workload *workload);
DEFINE_CLEANUP(struct workload, workload_free)

/* The measurement is also over once all of @scope's -p and -t tasks, if it has any, have exited. */
MUST_CHECK struct sonde_error *workload_attach(struct workload *workload,
					       const struct scope *scope);

/* Creates the command's process and holds it just before exec. */
MUST_CHECK struct sonde_error *workload_spawn(struct workload *workload,
					      const struct child_command *command);

/* Kills a command that has been released, but has yet to run any of its own code. */
void workload_cancel(struct workload *workload);

/* The command is to be ended after this long, from now. 0 is never. */
void workload_limit(struct workload *workload, uint64_t duration_ns);
uint64_t workload_deadline(const struct workload *workload);

/* 0 if there is no command. */
pid_t workload_pid(const struct workload *workload);

/* Lets the command run, if there is one. Returns when exec has succeeded, or with why it failed. */
MUST_CHECK struct sonde_error *workload_release(struct workload *workload);

/* While a tracer holds it, the waiting is the tracer's, which passes on every end that it sees. */
void workload_set_traced(struct workload *workload, bool is_traced);
void workload_note_end(struct workload *workload, pid_t pid, int status,
		       const struct rusage *usage);

/* Readable when workload_check() may have news. */
int workload_fd(const struct workload *workload);

/* Makes that so whenever @fd is readable too, until it is closed. */
MUST_CHECK struct sonde_error *workload_watch(struct workload *workload, int fd);

/* Never blocks. @over: the command or all attached tasks have ended, or a stop was requested. */
MUST_CHECK struct sonde_error *workload_check(struct workload *workload, bool *over);

/* Blocks until workload_check() may have news or CLOCK_MONOTONIC reaches @deadline_ns. */
MUST_CHECK struct sonde_error *workload_await_news(const struct workload *workload,
						   uint64_t deadline_ns);

/* Blocks until the measurement is over or CLOCK_MONOTONIC reaches @deadline_ns. */
MUST_CHECK struct sonde_error *workload_wait(struct workload *workload, uint64_t deadline_ns,
					     bool *over);

/* Also returns when @fd, unless that is -1, can be read. */
MUST_CHECK struct sonde_error *workload_wait_or_input(struct workload *workload, int fd,
						      uint64_t deadline_ns, bool *over);

/* The signal that asked for a stop, or 0. */
int workload_stop_signal(const struct workload *workload);

/*
 * Collects the command; without one, @result is zeroed. After a stop request, a command that still
 * runs gets a moment's grace, then SIGTERM, and SIGKILL on a further request. One that has only
 * outlived its measurement gets SIGTERM and soon SIGKILL, with its descendants, and a status of 0.
 */
MUST_CHECK struct sonde_error *workload_finish(struct workload *workload,
					       struct child_result *result);
