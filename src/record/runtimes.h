/*
 * Language runtimes make code as they run, and can write its names to a file for profilers. This
 * switches that on for Node.js, Java and Python, and says how to for those that already run.
 */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/notes.h"

/* A zeroed one can be freed. */
struct runtime_launch {
	/* What to run, and with what environment. Both are null-terminated. */
	char *const *argv;
	char *const *environment;
	/* One line for the user, or null if the command is not such a runtime and is unchanged. */
	const char *notice;
	struct arena arena;
};

/* Recognises a runtime, or a script whose "#!" line names one. The arguments must outlive it. */
MUST_CHECK struct sonde_error *runtime_prepare_launch(char *const *argv, char *const *environment,
						      struct notes *notes,
						      struct runtime_launch *launch);
void runtime_launch_free(struct runtime_launch *launch);

/* If @pid is a runtime that does not write its names, warns with the remedy. */
void runtime_check_attached(pid_t pid, struct notes *notes);
