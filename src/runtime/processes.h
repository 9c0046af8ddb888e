/* Which processes run which runtimes. One thread keeps the list, and any may look in it. */
#pragma once

#include "base/notes.h"
#include "os/jit_file.h"
#include "runtime/runtime.h"

struct runtime_process {
	struct runtime_image image;
	struct jit_author author;
	/* No other process has it, nor this one after an exec. */
	uint64_t serial;
};

struct runtime_processes;

MUST_CHECK struct sonde_error *runtime_processes_new(struct notes *notes,
						     struct runtime_processes **processes);
void runtime_processes_free(struct runtime_processes *processes);

/* Takes each record that is no sample, in any order. */
MUST_CHECK struct sonde_error *runtime_processes_note(struct runtime_processes *processes,
						      const struct meta *meta,
						      const struct record *record);

/* What the runtimes that are running ask of the recorder. */
struct runtime_needs {
	/* How many processes have started so far that need prompt reads. */
	uint64_t prompt_starts;
	bool has_prompt_reads;
	/* 0 if none has a limit. */
	int patience_ms;
};

/* Acts on the records that were noted since the last call, in the order of their times. */
MUST_CHECK struct sonde_error *runtime_processes_update(struct runtime_processes *processes,
							struct runtime_needs *needs);

/* Counts a sample, and says once of each runtime that has several why it is not read. */
void runtime_processes_count(struct runtime_processes *processes, pid_t pid);

/* Any thread may call these two. The first is false unless @pid has a runtime that can be read. */
bool runtime_processes_find(struct runtime_processes *processes, pid_t pid,
			    struct runtime_process *process);
void runtime_processes_give_up(struct runtime_processes *processes, pid_t pid,
			       struct sonde_error *reason);
