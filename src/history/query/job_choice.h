/* Choosing samples by the jobs that they belong to. */
#pragma once

#include "history/job_facts.h"

/* These are labels like those of the facts. A job has one on each machine that it runs on. */
#define JOB_LABEL_HOST "host"
#define JOB_LABEL_ID "id"
#define JOB_LABEL_NAMESPACE "namespace"
#define JOB_LABEL_POD "pod"
#define JOB_LABEL_POD_UID "pod_uid"

/* Where a sample was taken. The first two are null where unknown. */
struct job_place {
	const char *host, *cgroup;
	const struct job_facts *facts;
};

/* Null if it has no such label. */
const char *job_place_label(const struct job_place *place, const char *name);

/* A sample must fit one item of each list that is not empty. The strings are borrowed. */
struct job_choice {
	/* From job_choice_tidy_cgroup(). Each stands for all below it too. */
	string_vec cgroups;
	/* Of any job that the sample belongs to. */
	string_vec ids;
	/* "NAME", "NAMESPACE/NAME" or a UID. */
	string_vec pods;
	/* A list for each name. A null value asks for samples that lack the label. */
	VEC(struct job_label) labels;
};

/* From a path as people type it, maybe with /sys/fs/cgroup in front. Null if memory runs out. */
const char *job_choice_tidy_cgroup(const char *typed, struct arena *arena);

static inline bool job_choice_is_active(const struct job_choice *choice)
{
	return choice->cgroups.count || choice->ids.count || choice->pods.count ||
	       choice->labels.count;
}

bool job_choice_accepts(const struct job_choice *choice, const struct job_place *place);

/* Whether it could accept a sample of a file with these jobs. */
bool job_choice_may_accept(const struct job_choice *choice, const char *host,
			   const struct job_facts *facts);

bool job_choice_accepts_host(const struct job_choice *choice, const char *host);

/* Appends words such as "job 17 and user=ada". */
void job_choice_describe(const struct job_choice *choice, struct buffer *text);

/* Adds a line for each job, which tells how to choose it. */
MUST_CHECK struct sonde_error *job_list_add(struct intern_table *list, const char *host,
					    const struct job_facts *facts);

/* The error for a choice that fits none of @list, the jobs of @input. */
MAKES_ERROR struct sonde_error *job_choice_refuse(const struct job_choice *choice,
						  const char *input,
						  const struct intern_table *list);

/* Gives @to the items of @from as well. */
MUST_CHECK struct sonde_error *job_choice_add(struct job_choice *to, const struct job_choice *from);

void job_choice_free(struct job_choice *choice);
