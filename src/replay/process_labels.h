/* Where the labels "cmdline" and "cgroup" come from, and those of jobs. */
#pragma once

#include "history/query/job_choice.h"
#include "perfdata/process_fact.h"
#include "replay/replay.h"

struct described_process {
	/* Each is null where unknown. */
	const char *command_line, *cgroup;
};

DEFINE_MAP(described_process_map, struct program_run, struct described_process, hash_program_run,
	   equal_program_run)

/* An index of a file's facts, which keeps up as it gains more. Set the first three. */
struct process_labels {
	const struct meta *meta;
	const struct replay *replay;
	const char *host;

	struct described_process_map index;
	size_t next_fact;
	struct intern_table cgroups;
	struct job_facts jobs;
};

/* Yields those of @sample. The texts last as long as @labels. */
MUST_CHECK struct sonde_error *process_labels_find(struct process_labels *labels,
						   const struct sample *sample,
						   struct described_process *found);

/* For a process that has just been found. */
static inline struct job_place process_labels_place(const struct process_labels *labels,
						    const struct described_process *process)
{
	return (struct job_place){ labels->host, process->cgroup, &labels->jobs };
}

void process_labels_free(struct process_labels *labels);
