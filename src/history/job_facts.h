/*
 * The labels of the jobs that a file of continuous profiles has samples of. A job's fact comes
 * before its first sample, and again if its labels change; the latest holds. A sample belongs to
 * every job whose cgroup is at or above its own.
 */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "perfdata/meta.h"

/* A line "NAME=VALUE" for each label. In a value, "\n" and "\\" stand for those characters. */
#define FACT_JOB "job"

/* Every job has this one: a path from the root of the hierarchy, such as "/jobs/a". */
#define JOB_LABEL_CGROUP "cgroup"

struct job_label {
	const char *name, *value;
};

struct job_fact {
	const char *cgroup;
	/* They include the cgroup. None is empty. */
	const struct job_label *labels;
	size_t label_count;
};

/* Appends a record. Of @job, the labels are used. */
void job_fact_build(struct buffer *out, const struct job_fact *job);

/* The value of one of the job's own labels, or null. */
const char *job_fact_label(const struct job_fact *job, const char *name);

/* Whether the cgroup at @path is the one at @ancestor, or below it. */
bool cgroup_is_within(const char *path, const char *ancestor);

/* The jobs of a file, in the order of their first facts. A zeroed one is empty and ready. */
struct job_facts {
	VEC(struct job_fact) jobs;
	struct job_index {
		size_t next_fact;
		struct intern_table cgroups;
		struct arena arena;
	} index;
};

/* Takes in the facts that @meta has gained since the last call. A damaged one is passed over. */
MUST_CHECK struct sonde_error *job_facts_read(struct job_facts *facts, const struct meta *meta);

/* The job whose cgroup is just @path, or null. */
const struct job_fact *job_facts_find(const struct job_facts *facts, struct slice path);

/* For a sample in the cgroup at @path: the value from the innermost job that has one, or null. */
const char *job_facts_label(const struct job_facts *facts, const char *path, const char *name);

void job_facts_free(struct job_facts *facts);
