#include "workload/shell.h"

#include <errno.h>
#include <paths.h>
#include <signal.h>
#include <sys/wait.h>

struct sonde_error *shell_run(const char *command)
{
	pid_t pid = fork();
	sigset_t none;
	int status;

	if (pid < 0)
		return error_os(errno, "cannot start a shell");
	if (pid == 0) {
		/* sonde blocks the signals that it waits for. */
		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		execl(_PATH_BSHELL, "sh", "-c", command, (char *)NULL);
		_exit(127);
	}
	while (waitpid(pid, &status, 0) < 0)
		if (errno != EINTR)
			return error_os(errno, "cannot wait for '%s'", command);
	return status ? error_new(SONDE_ERROR_OS, "'%s' failed", command) : NULL;
}
