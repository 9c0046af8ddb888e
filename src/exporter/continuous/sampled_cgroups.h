/*
 * Which cgroups' samples are kept, and with what labels. The choice follows from a cgroup's path by
 * the rules that the counters go by, so it holds from a job's first sample to its last, even if the
 * job has ended meanwhile. The innermost cgroup that is selected or excluded decides.
 */
#pragma once

#include "exporter/continuous/job_accounts.h"
#include "exporter/selection.h"

struct sampled_cgroups;

/* @root is where the hierarchy is mounted. The arguments must outlive the result. */
MUST_CHECK struct sonde_error *sampled_cgroups_new(const char *root,
						   const struct selection *selection,
						   const struct machine *machine,
						   struct job_accounts *accounts,
						   struct sampled_cgroups **cgroups);
void sampled_cgroups_free(struct sampled_cgroups *cgroups);

/* Any thread may call these three. */

/* Learns of the cgroups that exist. */
MUST_CHECK struct sonde_error *sampled_cgroups_scan(struct sampled_cgroups *cgroups);

/* Takes a PERF_RECORD_CGROUP. */
MUST_CHECK struct sonde_error *sampled_cgroups_follow(struct sampled_cgroups *cgroups,
						      const struct record *record);

/* False if its samples are known to be unwanted. It does no I/O. */
bool sampled_cgroups_may_want(struct sampled_cgroups *cgroups, uint64_t id);

/* The rest is for one thread. */

/* Opens the accounts of the cgroups that have been learnt of since last time. */
MUST_CHECK struct sonde_error *sampled_cgroups_open_accounts(struct sampled_cgroups *cgroups);

/* As find_cgroup() of struct archive_owner. */
MUST_CHECK struct sonde_error *sampled_cgroups_find(struct sampled_cgroups *cgroups, uint64_t id,
						    struct archive_cgroup *found);

/* Forgets the cgroups that had already gone, and the jobs that have had no sample, since last time.
 */
MUST_CHECK struct sonde_error *sampled_cgroups_sweep(struct sampled_cgroups *cgroups);
