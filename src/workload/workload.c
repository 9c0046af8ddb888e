#include "workload/workload.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "os/process.h"
#include "workload/shield.h"
#include "workload/task_watch.h"

/* How often tasks whose exit cannot be polled are looked at. */
#define TASK_CHECK_NS (20 * NS_PER_MS)
/* How long a command has to act on the user's signal before it is sent SIGTERM. */
#define GRACE_NS (2 * NS_PER_SECOND)
/* How long one that has outlived its measurement has between SIGTERM and SIGKILL. */
#define LAST_CHANCE_NS (5 * NS_PER_SECOND)

typedef VEC(struct task_watch) task_watch_vec;

struct workload {
	int epoll_fd;
	int signal_fd;
	int timer_fd;
	struct child_heritage heritage;
	struct child child;
	bool is_traced;

	/* Those that have not ended yet. */
	task_watch_vec tasks;
	bool is_attached;

	uint64_t deadline_ns;
	int stop_signal;
	unsigned int stop_requests;
	/* The process that the user started is gone, and this one is to leave without a trace. */
	bool is_orphaned;
};

struct sonde_error *workload_watch(struct workload *workload, int fd)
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
	sigaddset(&signals, SHIELD_LOST_SIGNAL);
	pthread_sigmask(SIG_BLOCK, &signals, &heritage->signal_mask);
	/* With SIGCHLD ignored, the kernel would throw the command's status away. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &heritage->child_action);
	return signals;
}

void workload_limit(struct workload *workload, uint64_t duration_ns)
{
	if (!duration_ns ||
	    __builtin_add_overflow(clock_monotonic_ns(), duration_ns, &workload->deadline_ns))
		workload->deadline_ns = NO_DEADLINE;
}

uint64_t workload_deadline(const struct workload *workload)
{
	return workload->deadline_ns;
}

struct sonde_error *workload_new(struct workload **workload)
{
	CLEANUP(workload_freep) struct workload *made = calloc(1, sizeof(*made));

	if (!made)
		return error_no_memory();
	getrlimit(RLIMIT_NOFILE, &made->heritage.open_files);

	sigset_t signals = take_signals(&made->heritage);
	made->deadline_ns = NO_DEADLINE;
	made->timer_fd = -1;
	made->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	made->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	TRY(workload_watch(made, made->signal_fd));
	*workload = TAKE(made);
	return NULL;
}

/* The terminal and the agent signal a whole process group. Returns which, or else 0. */
static pid_t signalled_group(const struct signalfd_siginfo *info)
{
	if (info->ssi_code == SI_QUEUE && (pid_t)info->ssi_pid == getppid())
		return info->ssi_int;
	if (signal_is_from_terminal(info->ssi_signo, info->ssi_code) ||
	    (pid_t)info->ssi_pid == getpid())
		return getpgrp();
	return 0;
}

static void read_signals(struct workload *workload)
{
	struct signalfd_siginfo info;

	while (read(workload->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		int signal = info.ssi_signo;

		workload->is_orphaned |= signal == SHIELD_LOST_SIGNAL;
		if (signal == SIGCHLD || signal == SHIELD_LOST_SIGNAL)
			continue;
		workload->stop_signal = signal;
		workload->stop_requests++;
		/* To a command, a second signal may mean more than the first. */
		if (getpgid(workload->child.pid) != signalled_group(&info))
			child_signal(&workload->child, signal);
	}
}

static void close_tasks(task_watch_vec *tasks)
{
	vec_for_each (task, tasks)
		task_watch_close(task);
	vec_free(tasks);
}

static struct sonde_error *see_to_end(struct workload *workload)
{
	TRY(workload_wait(workload, workload->deadline_ns, &(bool){ false }));
	return workload_finish(workload, &(struct child_result){ 0 });
}

void workload_free(struct workload *workload)
{
	if (child_is_running(&workload->child))
		error_discard(see_to_end(workload));
	child_discard(&workload->child);
	close_tasks(&workload->tasks);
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
	TRY(workload_watch(workload, workload->timer_fd));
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
	return task.exit_fd >= 0 ? workload_watch(workload, task.exit_fd) : start_timer(workload);
}

struct sonde_error *workload_attach(struct workload *workload, const struct scope *scope)
{
	if (scope->outlasts_tasks)
		return NULL;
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

void workload_cancel(struct workload *workload)
{
	child_signal(&workload->child, SIGKILL);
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
	if (workload->is_orphaned)
		return error_new(SONDE_ERROR_OTHER, "sonde was killed");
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

static struct sonde_error *end_on_request(struct workload *workload)
{
	TRY(await_command(workload, clock_monotonic_ns() + GRACE_NS));
	for (int signal = SIGTERM; child_is_alive(&workload->child); signal = SIGKILL) {
		child_signal(&workload->child, signal);
		TRY(await_command(workload, NO_DEADLINE));
	}
	return NULL;
}

/* Those that have left the command's process group, as daemons do, are meant to outlive it. */
static struct sonde_error *watch_descendants(pid_t command, task_watch_vec *watches)
{
	CLEANUP(vec_free) process_link_vec descendants = { 0 };
	pid_t group = getpgid(command);

	TRY(process_list_descendants(command, &descendants));
	TRY(vec_reserve(watches, descendants.count));
	vec_for_each (process, &descendants)
		if (process->group == group)
			TRY(task_watch_open(&watches->items[watches->count++], process->pid, true));
	return NULL;
}

/* Says whether any was left to get it. */
static bool signal_tasks(const task_watch_vec *tasks, int signal)
{
	bool is_any_left = false;

	vec_for_each (task, tasks)
		is_any_left |= !task_watch_has_ended(task) && kill(task->id, signal) == 0;
	return is_any_left;
}

/* The command goes first, as it may want to end its children in an order of its own. */
static struct sonde_error *end_outliving(struct workload *workload)
{
	CLEANUP(close_tasks) task_watch_vec descendants = { 0 };
	uint64_t deadline_ns = clock_monotonic_ns() + LAST_CHANCE_NS;
	struct child *child = &workload->child;

	error_discard(watch_descendants(child->pid, &descendants));
	child_signal(child, SIGTERM);
	TRY(await_command(workload, deadline_ns));
	for (int signal = SIGTERM; !workload->stop_signal && clock_monotonic_ns() < deadline_ns &&
				   signal_tasks(&descendants, signal);
	     signal = 0)
		usleep(TASK_CHECK_NS / NS_PER_US);
	signal_tasks(&descendants, SIGKILL);
	child_signal(child, SIGKILL);
	while (child_is_alive(child))
		TRY(await_command(workload, NO_DEADLINE));
	if (child->result.signal == SIGTERM || child->result.signal == SIGKILL)
		child->result.exit_status = child->result.signal = 0;
	return NULL;
}

struct sonde_error *workload_finish(struct workload *workload, struct child_result *result)
{
	struct child *child = &workload->child;

	TRY(workload_check(workload, &(bool){ false }));
	if (child_is_alive(child))
		TRY(workload->stop_signal ? end_on_request(workload) : end_outliving(workload));
	*result = child->result;
	child_discard(child);
	return NULL;
}
