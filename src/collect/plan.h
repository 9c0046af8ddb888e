/* What is to be recorded, as plain data: the same plan runs here, or is sent to an agent. */
#pragma once

#include "event/event.h"
#include "event/scope.h"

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
	/* See runtime_prepare_launch(). */
	bool no_runtime_support;
	/* Write call chains in place of stack copies. */
	bool flatten_stacks;
	/* zstd's, or 0. */
	unsigned int compression_level;
	/* sonde's own, for the recording's header. */
	string_vec command_line;
};

static inline void plan_free(struct plan *plan)
{
	event_list_free(&plan->events);
	scope_free(&plan->scope);
	vec_free(&plan->collectors);
	vec_free(&plan->command_line);
}
