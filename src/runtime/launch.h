/*
 * What Node.js and Java are given at their start, so that their code can be named and unwound.
 * Nothing is added that could change a program's result, and so Python gets nothing.
 */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/notes.h"

/* A zeroed one can be freed. */
struct runtime_launch {
	/* As in struct child_command. */
	char *const *argv;
	char *const *environment;
	/* One line for the user, or null if the command is unchanged. */
	const char *notice;
	/* It takes a struct node_litter to clear up after it. */
	bool leaves_litter;
	struct arena arena;
};

/* Recognises a runtime, or a script whose "#!" line names one. @argv must outlive @launch. */
MUST_CHECK struct sonde_error *runtime_prepare_launch(char *const *argv, struct notes *notes,
						      struct runtime_launch *launch);
void runtime_launch_free(struct runtime_launch *launch);

/* If @pid is a runtime whose profile will lack names or stacks, warns with the remedy. */
void runtime_check_attached(pid_t pid, struct notes *notes);
