#include "workload/workload.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "workload/task_watch.h"

/* How often tasks whose exit cannot be polled are looked at. */
#define TASK_CHECK_NS (20 * NS_PER_MS)
/* How long a command has to act on the user's signal before it is sent SIGTERM. */
#define GRACE_NS (2 * NS_PER_SECOND)

struct workload {
	int epoll_fd;
	int signal_fd;
	int timer_fd;
	struct child_heritage heritage;
	struct child child;
	bool is_traced;

	/* Those that have not ended yet. */
	VEC(struct task_watch) tasks;
	bool is_attached;

	int stop_signal;
	unsigned int stop_requests;
};

static struct sonde_error *watch_fd(struct workload *workload, int fd)
{
	struct epoll_event event = { .events = EPOLLIN };

	if (fd < 0 || epoll_ctl(workload->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
		return error_os(errno, "cannot watch the workload");
	return NULL;
}

sigset_t workload_stop_signals(void)
{
	struct sigaction hangup;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	/* Under nohup, the measurement is meant to outlive the terminal. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	return signals;
}

/* Returns the signals that are now blocked. */
static sigset_t take_signals(struct child_heritage *heritage)
{
	sigset_t signals = workload_stop_signals();

	sigaddset(&signals, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &signals, &heritage->signal_mask);
	/* With SIGCHLD ignored, the kernel would throw the command's status away. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &heritage->child_action);
	return signals;
}

uint64_t workload_deadline(uint64_t duration_ns)
{
	uint64_t deadline_ns;

	if (!duration_ns || __builtin_add_overflow(clock_monotonic_ns(), duration_ns, &deadline_ns))
		return NO_DEADLINE;
	return deadline_ns;
}

struct sonde_error *workload_new(struct workload **workload)
{
	CLEANUP(workload_freep) struct workload *made = calloc(1, sizeof(*made));

	if (!made)
		return error_no_memory();
	getrlimit(RLIMIT_NOFILE, &made->heritage.open_files);

	sigset_t signals = take_signals(&made->heritage);
	made->timer_fd = -1;
	made->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	made->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	TRY(watch_fd(made, made->signal_fd));
	*workload = TAKE(made);
	return NULL;
}

static void read_signals(struct workload *workload)
{
	struct signalfd_siginfo info;

	while (read(workload->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD)
			continue;
		workload->stop_signal = info.ssi_signo;
		workload->stop_requests++;
		/* The terminal and the agent signal the whole group, and twice may mean more. */
		bool went_to_group = (info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL) ||
				     (pid_t)info.ssi_pid == getpid();
		if (!went_to_group || getpgid(workload->child.pid) != getpgrp())
			child_signal(&workload->child, info.ssi_signo);
	}
}

void workload_free(struct workload *workload)
{
	child_discard(&workload->child);
	vec_for_each (task, &workload->tasks)
		task_watch_close(task);
	vec_free(&workload->tasks);
	/* A request that is still pending would be fatal as soon as it is unblocked. */
	read_signals(workload);
	closep(&workload->timer_fd);
	closep(&workload->signal_fd);
	closep(&workload->epoll_fd);
	sigaction(SIGCHLD, &workload->heritage.child_action, NULL);
	pthread_sigmask(SIG_SETMASK, &workload->heritage.signal_mask, NULL);
	free(workload);
}

static struct sonde_error *start_timer(struct workload *workload)
{
	const struct itimerspec period = { .it_interval.tv_nsec = TASK_CHECK_NS,
					   .it_value.tv_nsec = TASK_CHECK_NS };

	if (workload->timer_fd >= 0)
		return NULL;
	workload->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	TRY(watch_fd(workload, workload->timer_fd));
	if (timerfd_settime(workload->timer_fd, 0, &period, NULL) < 0)
		return error_os(errno, "cannot start a timer");
	return NULL;
}

static struct sonde_error *attach_task(struct workload *workload, pid_t id, bool is_process)
{
	struct task_watch task;

	TRY(vec_reserve(&workload->tasks, 1));
	TRY(task_watch_open(&task, id, is_process));
	workload->tasks.items[workload->tasks.count++] = task;
	workload->is_attached = true;
	return task.exit_fd >= 0 ? watch_fd(workload, task.exit_fd) : start_timer(workload);
}

struct sonde_error *workload_attach(struct workload *workload, const struct scope *scope)
{
	vec_for_each (pid, &scope->pids)
		TRY(attach_task(workload, *pid, true));
	vec_for_each (tid, &scope->tids)
		TRY(attach_task(workload, *tid, false));
	return NULL;
}

struct sonde_error *workload_spawn(struct workload *workload, const struct child_command *command)
{
	child_discard(&workload->child);
	return child_spawn(&workload->child, command, &workload->heritage);
}

pid_t workload_pid(const struct workload *workload)
{
	return workload->child.pid;
}

struct sonde_error *workload_release(struct workload *workload)
{
	return workload->child.pid ? child_release(&workload->child) : NULL;
}

void workload_set_traced(struct workload *workload, bool is_traced)
{
	workload->is_traced = is_traced;
}

void workload_note_end(struct workload *workload, pid_t pid, int status, const struct rusage *usage)
{
	if (pid == workload->child.pid)
		child_note_end(&workload->child, status, usage);
}

int workload_fd(const struct workload *workload)
{
	return workload->epoll_fd;
}

int workload_stop_signal(const struct workload *workload)
{
	return workload->stop_signal;
}

static void forget_ended_tasks(struct workload *workload)
{
	uint64_t expirations;
	size_t kept = 0;

	if (workload->timer_fd >= 0)
		TEMP_FAILURE_RETRY(read(workload->timer_fd, &expirations, sizeof(expirations)));
	vec_for_each (task, &workload->tasks) {
		if (task_watch_has_ended(task))
			task_watch_close(task);
		else
			workload->tasks.items[kept++] = *task;
	}
	workload->tasks.count = kept;
}

struct sonde_error *workload_check(struct workload *workload, bool *over)
{
	read_signals(workload);
	forget_ended_tasks(workload);
	if (!workload->is_traced)
		TRY(child_collect(&workload->child));
	*over = workload->stop_signal || workload->child.ended ||
		(workload->is_attached && !workload->tasks.count);
	return NULL;
}

/* @input is another descriptor to wait for, or has an fd of -1. */
static struct sonde_error *await_news(const struct workload *workload, struct pollfd *input,
				      uint64_t deadline_ns)
{
	struct pollfd fds[] = { { .fd = workload->epoll_fd, .events = POLLIN }, *input };
	uint64_t now_ns = clock_monotonic_ns();
	uint64_t left_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;
	struct timespec left = { .tv_sec = MIN(left_ns / NS_PER_SECOND, INT32_MAX),
				 .tv_nsec = left_ns % NS_PER_SECOND };

	if (ppoll(fds, ARRAY_SIZE(fds), deadline_ns == NO_DEADLINE ? NULL : &left, NULL) < 0 &&
	    errno != EINTR)
		return error_os(errno, "cannot wait for the workload");
	*input = fds[1];
	return NULL;
}

struct sonde_error *workload_await_news(const struct workload *workload, uint64_t deadline_ns)
{
	if (workload->child.ended)
		return NULL;
	return await_news(workload, &(struct pollfd){ .fd = -1 }, deadline_ns);
}

struct sonde_error *workload_wait_or_input(struct workload *workload, int fd, uint64_t deadline_ns,
					   bool *over)
{
	struct pollfd input = { .fd = fd, .events = POLLIN };

	for (;;) {
		TRY(workload_check(workload, over));
		if (*over || input.revents || clock_monotonic_ns() >= deadline_ns)
			return NULL;
		TRY(await_news(workload, &input, deadline_ns));
	}
}

struct sonde_error *workload_wait(struct workload *workload, uint64_t deadline_ns, bool *over)
{
	return workload_wait_or_input(workload, -1, deadline_ns, over);
}

/* Waits until the command ends, the deadline passes or the user asks once more for a stop. */
static struct sonde_error *await_command(struct workload *workload, uint64_t deadline_ns)
{
	unsigned int requests = workload->stop_requests;
	bool over;

	while (child_is_alive(&workload->child) && workload->stop_requests == requests &&
	       clock_monotonic_ns() < deadline_ns) {
		TRY(workload_await_news(workload, deadline_ns));
		TRY(workload_check(workload, &over));
	}
	return NULL;
}

struct sonde_error *workload_finish(struct workload *workload, struct child_result *result)
{
	struct child *child = &workload->child;
	bool over;

	TRY(workload_check(workload, &over));
	bool outlived_measurement = child_is_alive(child) && !workload->stop_signal;

	if (workload->stop_signal)
		TRY(await_command(workload, clock_monotonic_ns() + GRACE_NS));
	for (int signal = SIGTERM; child_is_alive(child); signal = SIGKILL) {
		child_signal(child, signal);
		TRY(await_command(workload, NO_DEADLINE));
	}

	*result = child->result;
	if (outlived_measurement && result->signal == SIGTERM)
		result->exit_status = result->signal = 0;
	child_discard(child);
	return NULL;
}
