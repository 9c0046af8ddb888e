/* What the user may do on a machine: the settings, capabilities and limits that bear on events. */
#pragma once

#include "os/machine.h"

/* The highest kernel.perf_event_paranoid at which each is allowed without privileges. */
enum paranoid_level {
	PARANOID_RAW_TRACEPOINTS = -1,
	PARANOID_ALL_CPUS = 0,
	PARANOID_KERNEL = 1,
	PARANOID_USER = 2,
};

struct rights {
	struct machine_identity identity;
	/* False if the kernel was built without perf events. */
	bool has_paranoid;
	int64_t paranoid;

	/* Capabilities. Those held only inside a user namespace count for nothing here. */
	bool is_admin;
	bool can_monitor;
	bool can_load_bpf;
	bool can_lock_memory;
	bool can_read_addresses;
	bool has_seccomp_filter;

	/* UINT64_MAX if unlimited or unknown. */
	uint64_t locked_bytes;
	uint64_t open_files_hard;
	/* What a user's rings may take for each online CPU before @locked_bytes is charged. */
	int64_t ring_allowance_kb;
};

/* What cannot be read is taken to be no obstacle. */
struct rights rights_read(const struct machine *machine);

static inline bool rights_allow(const struct rights *rights, enum paranoid_level level)
{
	return rights->can_monitor || !rights->has_paranoid || rights->paranoid <= level;
}

/* The shell command that lowers the setting to @level. */
const char *rights_paranoid_command(const struct rights *rights, enum paranoid_level level);
