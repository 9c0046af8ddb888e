/* What is to be recorded, as plain data: the same plan runs here, or is sent to an agent. */
#pragma once

#include "event/event.h"
#include "event/scope.h"

/* Starts a name among the collectors that is none, and says how the result is to be shown. */
#define PLANNED_VIEW_PREFIX "view "

/* Zeroed, these are the defaults. */
struct plan {
	/* With finished attributes: see collect/policy.h. */
	struct event_list events;
	struct scope scope;
	/* Null if there is none. It is borrowed, as are all strings. */
	char *const *command;
	/* The names of those that go with the sampling, such as COLLECTOR_OFF_CPU. */
	string_vec collectors;

	/* A power of two, or 0 to have it chosen. */
	uint64_t ring_bytes;
	/* 0 for no limit. */
	uint64_t duration_ns;
	/* Leave out COLLECTOR_RUNTIMES. */
	bool no_runtime_support;
	/* The default rate is Python's. Only a plan for this machine can know, so it is not sent.
	 */
	bool is_for_python;
	/* Write call chains in place of stack copies. */
	bool flatten_stacks;
	/* Put the kernel's code in the store, if it is sampled. */
	bool saves_kernel_code;
	/* zstd's, or 0. */
	unsigned int compression_level;
	/* sonde's own, for the recording's header. */
	string_vec command_line;
	/* Samples before this much time has passed are dropped. @duration_ns starts after it. */
	uint64_t delay_ns;
	/* As in struct capture_options. It is not sent. */
	bool is_background;
};

static inline bool plan_has_collector(const struct plan *plan, const char *wanted)
{
	vec_for_each (name, &plan->collectors)
		if (strcmp(*name, wanted) == 0)
			return true;
	return false;
}

static inline void plan_free(struct plan *plan)
{
	event_list_free(&plan->events);
	scope_free(&plan->scope);
	vec_free(&plan->collectors);
	vec_free(&plan->command_line);
}
