/* How long the kernel holds a workload back to keep its cgroups within their CPU quotas. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "event/scope.h"
#include "os/machine.h"

struct throttled_cgroup {
	/* Of its folder, and the part of that below the root. */
	const char *path, *name;
	uint64_t before_ns;
};

/* A zeroed one is empty and ready. */
struct throttling {
	/* The workload's own and all above them, since a quota may be set on any. */
	VEC(struct throttled_cgroup) cgroups;
	struct arena arena;
};

/* Takes the first readings. With no CPU controller there are none, which is no error. */
MUST_CHECK struct sonde_error *throttling_begin(struct throttling *throttling,
						const struct machine *machine,
						const struct scope *scope, pid_t workload_pid);

/* Appends facts about the cgroup that has been held back longest since, if any was read. */
void throttling_report(const struct throttling *throttling, struct buffer *out);

void throttling_free(struct throttling *throttling);
