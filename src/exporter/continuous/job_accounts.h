/*
 * Sets each job's samples against the CPU time that the kernel has counted for its cgroup.
 *
 * An account has its cgroup's time, less that of the accounts below it. Samples arrive late, so the
 * times are read in one review and settled in a later one. An account that lacks a reading at
 * either end of that interval, as when it is new or has gone, counts as a part of the next one out.
 */
#pragma once

#include "os/machine.h"
#include "record/archive.h"

struct job_accounts;

/* @root is where the samples' hierarchy is mounted, and must outlive the result. */
MUST_CHECK struct sonde_error *job_accounts_new(const char *root, const struct machine *machine,
						uint64_t period_ns, struct job_accounts **accounts);
void job_accounts_free(struct job_accounts *accounts);

/* For each cgroup that is a job, or is excluded. @is_new: it was seen being made. */
MUST_CHECK struct sonde_error *job_accounts_open(struct job_accounts *accounts, const char *path,
						 uint64_t id, bool is_new);

/* These two take any cgroup. Samples come in the order of their times. */
void job_accounts_add_sample(struct job_accounts *accounts, const char *path, uint64_t time_ns,
			     uint64_t period_ns);

/* Its samples up to that time are dropped on purpose, and so are not to be made up. */
void job_accounts_refuse(struct job_accounts *accounts, const char *path, uint64_t until_ns);

/* Call it every few seconds, when all samples up to @sampled_ns have been added. It appends. */
MUST_CHECK struct sonde_error *job_accounts_review(struct job_accounts *accounts,
						   uint64_t sampled_ns,
						   archive_shortfall_vec *shortfalls);
