/* What the two files of a replay share. Nothing else includes this. */
#pragma once

#include "replay/replay.h"

/* The kernel's address space is kept as that of a process with an impossible id. */
enum {
	KERNEL_ID = INT32_MIN
};

DEFINE_MAP(build_id_map, const char *, struct build_id, hash_string, equal_string)
DEFINE_MAP(cgroup_map, uint64_t, const char *, hash_u64, equal_u64)

struct replay {
	const struct meta *meta;
	struct binary_set *binaries;
	struct binary *kernel;
	const char *first_program;
	/* Itself, unless it is a part. Only a part has the other two. */
	struct replay *whole;
	const struct binary_options *options;
	struct generation generation;

	/* From tids to names, and from pids to address spaces. */
	struct history comms;
	struct history spaces;
	/* From pids to a struct program_run, and from the IDs of cgroups to their paths. */
	struct history programs;
	struct cgroup_map cgroups;
	/* From each tid that was used again to a uint16_t, its generation. */
	struct history reuses;
	/* For each tid that has had an exit: whether no fork has come since. */
	struct index_map is_free;
	/* The pids that have had JIT code, so that other forks need not look for any. */
	struct index_map jit_users;
	struct token_map tokens;

	/* The meta's table of build IDs by path, as far as it has been seen. */
	struct build_id_map build_ids;
	size_t indexed_binaries;
	struct build_id kernel_build_id;

	struct losses losses;
	uint64_t lost_by_event;
	struct intern_table strings;
	struct arena arena;
};

/* replay_mappings.c */
MUST_CHECK struct sonde_error *replay_apply_mmap(struct replay *replay, const struct record *record,
						 struct moment moment);
MUST_CHECK struct sonde_error *
replay_apply_ksymbol(struct replay *replay, const struct record *record, struct moment moment);
/* Gives the new process @pid a copy of the address space of @parent_pid. */
MUST_CHECK struct sonde_error *replay_inherit_mappings(struct replay *replay, int32_t pid,
						       int32_t parent_pid, struct moment moment);
