#include "exporter/push/process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "exporter/push/backoff.h"
#include "exporter/push/pusher.h"

/* From one start to the next. It doubles for as long as they keep coming. */
#define FIRST_REST_NS NS_PER_SECOND
#define LONGEST_REST_NS (60 * NS_PER_SECOND)

enum {
	CHILD_SOCKET_FD = STDERR_FILENO + 1,
	STOP_PATIENCE_MS = (PUSHER_STOP_NS + NS_PER_SECOND) / NS_PER_MS,
};

struct push_process {
	struct push_process_options options;
	/* In shared memory, which outlasts each process. */
	struct push_progress *progress;
	/* 0 while there is none. */
	pid_t pid;
	/* Nothing is written to it. Its end tells each side that the other is done, or dead. */
	int socket_fd;
	uint64_t next_start_ns;
	unsigned int quick_starts;
};

static _Noreturn void run_child(const struct push_process *process, int socket_fd)
{
	const struct push_process_options *options = &process->options;
	struct pusher_options pusher = { .settings = options->settings,
					 .queue = { options->folder, options->host.text },
					 .follows = true,
					 .stop_fd = dup2(socket_fd, CHILD_SOCKET_FD),
					 .drains = true,
					 .progress = process->progress,
					 .notes = options->troubles->notes };

	prctl(PR_SET_NAME, "sonde-pusher");
	/* Connections, counters and locks must end when the exporter closes them. */
	closefrom(CHILD_SOCKET_FD + 1);
	_exit(trouble_report(options->troubles, TROUBLE_PUSHING, pusher_run(&pusher)));
}

static struct sonde_error *spawn(struct push_process *process)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_os(errno, "cannot make a socket");

	CLEANUP(closep) int own = ends[0];
	CLEANUP(closep) int other = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return error_os(errno, "cannot start a process");
	if (pid == 0) {
		closep(&own);
		run_child(process, other);
	}
	process->pid = pid;
	process->socket_fd = take_fd(&own);
	return NULL;
}

static void report(struct push_process *process, struct sonde_error *error)
{
	if (trouble_report(process->options.troubles, TROUBLE_PUSHING, error))
		process->progress->failures++;
}

void push_process_keep_up(struct push_process *process)
{
	uint64_t now_ns = clock_monotonic_ns();
	int status = 0;

	if (process->pid && waitpid(process->pid, &status, WNOHANG) != 0) {
		process->pid = 0;
		closep(&process->socket_fd);
		report(process, error_new(SONDE_ERROR_OTHER, "the pushing process has ended: %s",
					  WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
							      : "it has failed"));
	}
	if (process->pid || now_ns < process->next_start_ns)
		return;
	if (now_ns > process->next_start_ns + LONGEST_REST_NS)
		process->quick_starts = 0;
	process->next_start_ns =
		now_ns + backoff_ns(FIRST_REST_NS, LONGEST_REST_NS, process->quick_starts++);
	report(process, spawn(process));
}

struct sonde_error *push_process_start(const struct push_process_options *options,
				       struct push_process **process)
{
	CLEANUP(freep) struct push_process *made = malloc(sizeof(*made));

	if (!made)
		return error_no_memory();

	void *shared = mmap(NULL, sizeof(*made->progress), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared == MAP_FAILED)
		return error_no_memory();
	*made = (struct push_process){ *options, shared, .socket_fd = -1 };
	push_process_keep_up(made);
	*process = TAKE(made);
	return NULL;
}

void push_process_stop(struct push_process *process)
{
	if (process->pid) {
		shutdown(process->socket_fd, SHUT_WR);

		bool has_ended = poll(&(struct pollfd){ process->socket_fd, POLLIN }, 1,
				      STOP_PATIENCE_MS) > 0;

		kill(process->pid, SIGKILL);
		/* One that is stuck in a file system cannot even be killed. */
		waitpid(process->pid, NULL, has_ended ? 0 : WNOHANG);
	}
	closep(&process->socket_fd);
	munmap(process->progress, sizeof(*process->progress));
	free(process);
}

const struct push_progress *push_process_progress(const struct push_process *process)
{
	return process->progress;
}
