#include "workload/child.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
	EXIT_CANNOT_RUN = 127
};

static bool redirect(int from_fd, int to_fd)
{
	return !from_fd || dup2(from_fd, to_fd) >= 0;
}

/* The parent may have threads, so nothing here allocates or takes a lock. */
__attribute__((noreturn)) static void run_child(int gate_fd, const struct child_command *command,
						const struct child_heritage *heritage)
{
	char go;

	/* The end of the stream means that the parent died: the command must not run unmeasured. */
	if (TEMP_FAILURE_RETRY(read(gate_fd, &go, 1)) != 1)
		_exit(EXIT_CANNOT_RUN);

	sigaction(SIGCHLD, &heritage->child_action, NULL);
	sigprocmask(SIG_SETMASK, &heritage->signal_mask, NULL);
	if (redirect(command->stdin_fd, STDIN_FILENO) &&
	    redirect(command->stdout_fd, STDOUT_FILENO) &&
	    redirect(command->stderr_fd, STDERR_FILENO) &&
	    setrlimit(RLIMIT_NOFILE, &heritage->open_files) == 0)
		execvp(command->argv[0], command->argv);

	int errnum = errno;
	send(gate_fd, &errnum, sizeof(errnum), MSG_NOSIGNAL);
	_exit(EXIT_CANNOT_RUN);
}

struct sonde_error *child_spawn(struct child *child, const struct child_command *command,
				const struct child_heritage *heritage)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_os(errno, "cannot start '%s'", command->argv[0]);
	CLEANUP(closep) int parent_end = ends[0];
	CLEANUP(closep) int child_end = ends[1];

	pid_t pid = fork();
	if (pid < 0)
		return error_os(errno, "cannot start '%s'", command->argv[0]);
	if (pid == 0) {
		close(parent_end);
		run_child(child_end, command, heritage);
	}
	*child = (struct child){ .pid = pid,
				 .program = command->argv[0],
				 .gate_fd = take_fd(&parent_end) };
	return NULL;
}

struct sonde_error *child_release(struct child *child)
{
	CLEANUP(closep) int gate_fd = take_fd(&child->gate_fd);
	int errnum;

	if (send(gate_fd, "", 1, MSG_NOSIGNAL) < 0)
		return error_os(errno, "'%s' was killed before it started", child->program);
	/* A successful exec closes the other end. */
	if (TEMP_FAILURE_RETRY(recv(gate_fd, &errnum, sizeof(errnum), MSG_WAITALL)) <= 0)
		return NULL;

	struct sonde_error *error = error_os(errnum, "cannot run '%s'", child->program);
	if (errnum == ENOENT && !strchr(child->program, '/') && access(child->program, X_OK) == 0)
		return error_advise(error, "it is not on the PATH; did you mean './%s'?",
				    child->program);
	return error;
}

static uint64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_usec * NS_PER_US;
}

struct sonde_error *child_collect(struct child *child)
{
	struct rusage usage;
	int status;

	if (!child_is_alive(child))
		return NULL;
	pid_t pid = wait4(child->pid, &status, WNOHANG, &usage);
	if (pid > 0)
		child_note_end(child, status, &usage);
	return pid < 0 ? error_os(errno, "cannot wait for '%s'", child->program) : NULL;
}

void child_note_end(struct child *child, int status, const struct rusage *usage)
{
	int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	child->ended = true;
	child->result = (struct child_result){
		.exit_status = signal ? EXIT_SIGNAL_BASE + signal : WEXITSTATUS(status),
		.signal = signal,
		.user_ns = timeval_ns(usage->ru_utime),
		.system_ns = timeval_ns(usage->ru_stime),
		.peak_memory_bytes = (uint64_t)usage->ru_maxrss * 1024,
	};
}

void child_signal(const struct child *child, int signal)
{
	if (child_is_alive(child))
		kill(child->pid, signal);
}

void child_discard(struct child *child)
{
	if (child_is_alive(child) && !child_is_running(child) && kill(child->pid, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
	if (child->pid)
		closep(&child->gate_fd);
	*child = (struct child){ 0 };
}
