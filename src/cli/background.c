#include "cli/background.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workload/child.h"

struct sonde_error *background_fork(int *parent_fd, int *status)
{
	int ends[2], wait_status = EXIT_FAILURE << 8;
	char byte;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_os(errno, "cannot make a pipe");
	CLEANUP(closep) int read_fd = ends[0];
	CLEANUP(closep) int write_fd = ends[1];

	signal(SIGCHLD, SIG_DFL);
	pid_t pid = fork();

	if (pid < 0)
		return error_os(errno, "cannot start a process");
	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		*parent_fd = take_fd(&write_fd);
		return NULL;
	}
	*parent_fd = -1;
	closep(&write_fd);
	if (TEMP_FAILURE_RETRY(read(read_fd, &byte, 1)) == 1)
		return NULL;
	TEMP_FAILURE_RETRY(waitpid(pid, &wait_status, 0));
	*status = WIFSIGNALED(wait_status) ? EXIT_SIGNAL_BASE + WTERMSIG(wait_status)
					   : WEXITSTATUS(wait_status);
	return NULL;
}

/* A pipe or a lock that stayed open would hold up the script that sonde has returned to. */
static void close_inherited(void)
{
	CLEANUP(closep) int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	DIR *folder = opendir("/proc/self/fd");

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null_fd, fd);
	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		int fd = atoi(entry->d_name);

		/* All of sonde's own are closed on exec. */
		if (fd > STDERR_FILENO && !(fcntl(fd, F_GETFD) & FD_CLOEXEC))
			close(fd);
	}
	closedir(folder);
}

void background_detach(int parent_fd)
{
	prctl(PR_SET_PDEATHSIG, 0);
	setsid();
	close_inherited();
	TEMP_FAILURE_RETRY(write(parent_fd, "", 1));
	close(parent_fd);
	/* Nor does it keep a file system busy. */
	TEMP_FAILURE_RETRY(chdir("/"));
}
