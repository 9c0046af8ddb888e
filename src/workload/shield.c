#include "workload/shield.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workload/workload.h"

/* With no "sonde" in it, so that pkill and killall reach only the process in front. */
#define CHILD_NAME "trace-worker"

__attribute__((noreturn)) static void end_like(int status)
{
	sigset_t all;

	if (WIFEXITED(status))
		_exit(WEXITSTATUS(status));
	/* If a core is wanted, it is the child's. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(WTERMSIG(status), SIG_DFL);
	sigfillset(&all);
	sigprocmask(SIG_UNBLOCK, &all, NULL);
	raise(WTERMSIG(status));
	_exit(EXIT_SIGNAL_BASE + WTERMSIG(status));
}

__attribute__((noreturn)) static void stand_in_front(pid_t child, const sigset_t *signals)
{
	siginfo_t info;
	int status;

	while (waitpid(child, &status, WNOHANG) != child) {
		if (sigwaitinfo(signals, &info) < 0 || info.si_signo == SIGCHLD)
			continue;

		pid_t group = signal_is_from_terminal(info.si_signo, info.si_code) ? getpgrp() : 0;

		sigqueue(child, info.si_signo, (union sigval){ group });
	}
	end_like(status);
}

struct sonde_error *shield_raise(void)
{
	sigset_t signals = workload_stop_signals(), mask;
	struct sigaction child_action;
	pid_t front = getpid();

	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, &mask);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &child_action);

	pid_t child = fork();
	int errnum = errno;

	if (child > 0)
		stand_in_front(child, &signals);
	sigaction(SIGCHLD, &child_action, NULL);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	if (child < 0)
		return error_os(errnum, "cannot start a process to trace from");
	prctl(PR_SET_NAME, CHILD_NAME);
	prctl(PR_SET_PDEATHSIG, SHIELD_LOST_SIGNAL);
	if (getppid() != front)
		_exit(EXIT_FAILURE);
	return NULL;
}

/*
 * A process group of its own would not do. A parent in another group of the session is what keeps a
 * job from being orphaned, so the command's exit could bring the whole job a SIGHUP.
 */
void shield_leave_job(void)
{
	setsid();
}
