/*
 * How a recording accounts for all of a workload's CPU time. The kernel counts that apart from the
 * sampling. What the samples of the first event fall short of it by is written at the end, as
 * samples of that event whose one frame is a marker with the reason. All facts are decimal.
 *
 * Continuous profiles have such samples every few seconds, each with its job's cgroup, and no
 * facts.
 */
#pragma once

#include "base/macros.h"

/* For time that is not known to be any one thread's. */
#define UNKNOWN_THREAD_NAME "[any thread]"

/* The CPU time that the kernel counted. */
#define FACT_CPU_TIME "cpu_time_ns"
/* In the first event's units: the sum of its real samples, and what they fall short by. */
#define FACT_SAMPLED "sampled_period"
#define FACT_UNSAMPLED "unsampled_period"
/* An estimate of how much of the CPU time the recording itself caused. Absent if that is slight. */
#define FACT_OWN_COST "own_cost_ns"

static inline bool own_cost_is_notable(uint64_t cost_ns, uint64_t cpu_time_ns)
{
	return cost_ns > cpu_time_ns / 20;
}

/* These go from the collectors to the recorder, which keeps them out of the file. */
/*
 * "PID TID NS LATER": more of a thread's time, and the sum of the periods that it has had sampled
 * since. A TID of -1 stands for threads that cannot be told apart, and has the time of those
 * periods.
 */
#define FACT_THREAD_TIME "thread_time"
/* "PID NAME", of a process that ran on when the kernel had taken its events away. */
#define FACT_ESCAPED "escaped_process"
/* How often the first event happened, unless it is a clock. */
#define FACT_EVENT_COUNT "event_count"

/* The command had ended when the sampling did, so its user and system time cover no more. */
#define FACT_WHOLE_COMMAND "whole_command"
