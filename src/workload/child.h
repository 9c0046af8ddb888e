/* A child process that waits just before exec, so that events can be opened on it first. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/error.h"

enum {
	EXIT_SIGNAL_BASE = 128
};

struct child_command {
	/* Ends with null. The program is looked for on the PATH. */
	char *const *argv;
	/* Descriptors above 2 that become the command's standard streams. 0 keeps the caller's. */
	int stdin_fd;
	int stdout_fd;
	int stderr_fd;
};

/* What the caller had before it changed things for its own use, and the command gets back. */
struct child_heritage {
	sigset_t signal_mask;
	struct sigaction child_action;
	struct rlimit open_files;
};

struct child_result {
	/* As a shell gives it: EXIT_SIGNAL_BASE plus the number of a fatal signal. */
	int exit_status;
	/* That signal, or 0. */
	int signal;
	/* Of the command and the descendants that it waited for. */
	uint64_t user_ns;
	uint64_t system_ns;
	uint64_t peak_memory_bytes;
};

struct child {
	/* 0 when there is no child. */
	pid_t pid;
	const char *program;
	/* Carries the release one way and exec's errno the other. -1 after the release. */
	int gate_fd;
	/* It has been collected, so @pid may be another process's by now. */
	bool ended;
	struct child_result result;
};

static inline bool child_is_alive(const struct child *child)
{
	return child->pid && !child->ended;
}

static inline bool child_is_running(const struct child *child)
{
	return child_is_alive(child) && child->gate_fd < 0;
}

MUST_CHECK struct sonde_error *child_spawn(struct child *child, const struct child_command *command,
					   const struct child_heritage *heritage);

MUST_CHECK struct sonde_error *child_release(struct child *child);

/* Sets @ended and @result if the child has exited. Never blocks. */
MUST_CHECK struct sonde_error *child_collect(struct child *child);

/* The same, from what wait4() told someone else. */
void child_note_end(struct child *child, int status, const struct rusage *usage);

void child_signal(const struct child *child, int signal);

/* Kills and collects a child that is still held, leaves one that runs, and zeroes @child. */
void child_discard(struct child *child);
