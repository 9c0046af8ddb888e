/* The metrics that need no vendor's files: the top-down tree, and ratios of generic events. */
#pragma once

#include "event/vendor/table.h"

enum {
	TOPDOWN_LEVELS = 2
};

/* A share of the pipeline's slots. Its formula comes from the core's method. */
struct topdown_node {
	const char *name;
	/* Null on level 1. */
	const struct topdown_node *parent;
	const char *description;
	/* For the verdict: what it is that limits the program, and how to find where. */
	const char *cause;
	const char *advice;
	/* On level 1, the percentage from which Intel's method takes it for a bottleneck. */
	double threshold;
};

enum topdown_index {
	TOPDOWN_FRONTEND,
	TOPDOWN_FETCH_LATENCY,
	TOPDOWN_FETCH_BANDWIDTH,
	TOPDOWN_FETCH_MEMORY,
	TOPDOWN_FETCH_CORE,
	TOPDOWN_BAD_SPECULATION,
	TOPDOWN_MISPREDICTS,
	TOPDOWN_MACHINE_CLEARS,
	TOPDOWN_BACKEND,
	TOPDOWN_MEMORY,
	TOPDOWN_CORE,
	TOPDOWN_SMT,
	TOPDOWN_RETIRING,
	TOPDOWN_LIGHT,
	TOPDOWN_HEAVY,
	TOPDOWN_NODES
};

/* Children follow their parent. */
extern const struct topdown_node topdown_nodes[TOPDOWN_NODES];

/* Each ends with a zeroed one. The first are for each core type, and the second for the machine. */
extern const struct vendor_metric hardware_metrics[];
extern const struct vendor_metric software_metrics[];
