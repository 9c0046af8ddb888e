/* One CPU profile, from sampling to pprof. */
#pragma once

#include "os/machine.h"

struct cpu_profile_request {
	/* A cgroup's, or null for the whole machine. */
	const char *folder;
	/* Perf events do not follow that cgroup, so its processes are sampled. */
	bool by_processes;
	uint64_t duration_ns;
};

/* For a process that does nothing else: it takes over the signals. */
MUST_CHECK struct sonde_error *cpu_profile_take(const struct cpu_profile_request *request,
						const struct machine *machine, FILE *pprof);
