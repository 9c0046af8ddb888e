/*
 * What the kernel does not record of a process: its command line, and the cgroup that it was in.
 * There is a fact for each process that ran when the recording began, and one for each exec whose
 * process lived long enough to be asked. A child that does not exec goes by its parent's.
 */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "perfdata/meta.h"

/* Among the first facts of a recording that describes its processes. */
#define FACT_PROCESSES_VERSION "processes_version"
#define PROCESSES_VERSION "1"
/* "PID TIME CGROUP\nCOMMAND LINE" */
#define FACT_PROCESS "process"

/* One program in one process. */
struct program_run {
	int32_t pid;
	/* Of the exec's record, or 0 if that was before the recording. */
	uint64_t exec_ns;
};

static inline uint64_t hash_program_run(struct program_run run)
{
	return hash_combine(hash_u64(run.exec_ns), (uint32_t)run.pid);
}

static inline bool equal_program_run(struct program_run a, struct program_run b)
{
	return a.pid == b.pid && a.exec_ns == b.exec_ns;
}

struct process_fact {
	struct program_run run;
	/* Each is empty where unknown. The command line comes last, so it can be cut off. */
	struct slice cgroup;
	const char *command_line;
};

void process_fact_build(struct buffer *out, const struct process_fact *process);

/* False for any other fact. @process points into @fact's value. */
bool process_fact_parse(const struct meta_fact *fact, struct process_fact *process);

static inline bool meta_describes_processes(const struct meta *meta)
{
	return equal_string(meta_fact(meta, FACT_PROCESSES_VERSION) ?: "", PROCESSES_VERSION);
}
