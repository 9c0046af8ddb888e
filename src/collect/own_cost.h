/*
 * The CPU time that recording adds to a program. The kernel does that work in the program's time,
 * and keeps no count of it. So the same events are tried on threads of sonde's, for some 20 ms.
 */
#pragma once

#include "event/event.h"

/* How often the kernel has done each piece of work. */
struct recording_work {
	uint64_t samples;
	/* The rest is known only where time off the CPU is sampled. */
	uint64_t switches, wait_stacks;
	/* The switches that led straight to another of the program's threads. Those cost less. */
	uint64_t handovers;
};

/* 0 if that cannot be a notable part of @cpu_time_ns, or if it cannot be measured. */
uint64_t own_cost_estimate_ns(const struct event_list *events, struct recording_work work,
			      uint64_t cpu_time_ns);
