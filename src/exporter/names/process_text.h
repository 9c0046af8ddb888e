/*
 * What managers put in the command lines and environments of processes. Each text is as /proc has
 * it, with a null byte after each word. What is not there is yielded as empty.
 */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"

/* The first value, which is the one that getenv() finds. */
struct slice environment_value(const struct buffer *environment, const char *name);

/* The job's number in "slurmstepd: [3385.0]". */
struct slice stepd_job_number(const struct buffer *command);

/* The name that conmon was given, if it watches the container @id. */
struct slice conmon_container_name(const struct buffer *command, const char *id);
