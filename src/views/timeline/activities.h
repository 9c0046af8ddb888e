/* What CPUs and disks were doing, from pairs of tracepoints, as tracks that belong to no thread. */
#pragma once

#include "views/timeline/timeline.h"

enum activity_kind {
	ACTIVITY_INTERRUPT,
	ACTIVITY_IDLE,
	/* Unlike the others, these overlap and do not nest. */
	ACTIVITY_REQUEST,
};

struct activity {
	enum activity_kind kind;
	/* The CPU, or the disk's device number as the kernel has it. */
	uint32_t owner;
	uint64_t start_ns, end_ns;
	/* The timeline's own copy. */
	const char *name;
};

typedef VEC(struct activity) activity_vec;

/* Sorts @activities, and adds their tracks. */
MUST_CHECK struct sonde_error *activities_draw(activity_vec *activities, struct timeline *timeline);
