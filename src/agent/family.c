#include "agent/family.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "os/process.h"

#define GRACE_NS NS_PER_SECOND

enum {
	POLL_US = 10000
};

struct sonde_error *family_found(void)
{
	if (getpgrp() != getpid() && setpgid(0, 0) < 0)
		return error_os(errno, "cannot start a process group");
	return NULL;
}

void family_signal(int signal)
{
	kill(0, signal);
}

static void kill_children(void)
{
	CLEANUP(vec_free) process_link_vec descendants = { 0 };

	error_discard(process_list_descendants(getpid(), &descendants));
	vec_for_each (process, &descendants)
		if (process->parent == getpid())
			kill(process->pid, SIGKILL);
}

static bool has_children(void)
{
	pid_t ended;

	do
		ended = waitpid(-1, NULL, WNOHANG);
	while (ended > 0);
	return ended == 0;
}

void family_end(void)
{
	uint64_t start_ns = clock_monotonic_ns(), waited_ns = 0;

	/* A descendant that has left the group becomes a child once its parent is gone. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	signal(SIGTERM, SIG_IGN);
	family_signal(SIGTERM);
	while (has_children() && waited_ns < 3 * GRACE_NS) {
		if (waited_ns > GRACE_NS)
			kill_children();
		usleep(POLL_US);
		waited_ns = clock_monotonic_ns() - start_ns;
	}
	family_signal(SIGKILL);
	_exit(EXIT_FAILURE);
}
