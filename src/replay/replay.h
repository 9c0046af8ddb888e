/*
 * The recorded machine over time: which threads had which names, and what each process had mapped.
 * Records go in by time order. Nothing is ever overwritten, so any moment can be looked up later,
 * and from many threads at once as long as no more records are being applied.
 */
#pragma once

#include "base/notes.h"
#include "perfdata/managed.h"
#include "perfdata/process_fact.h"
#include "perfdata/record.h"
#include "replay/generation.h"
#include "replay/history.h"
#include "replay/space.h"

struct binary_options;
struct binary_set;

DEFINE_MAP(token_map, uint64_t, const struct managed_frame *, hash_u64, equal_u64)

/* A thread at one moment. */
struct task {
	int32_t pid;
	int32_t tid;
	/* Null if nothing has named it. Equal names have equal addresses. */
	const char *comm;
	const struct space *user_space;
	const struct space *kernel_space;
	/* The frames that tokens stand for. Null while there are none. */
	const struct token_map *tokens;
	struct generation generation;
};

/* What went missing while recording. */
struct losses {
	uint64_t lost_samples;
	uint64_t throttles;
};

#define THROTTLE_ADVICE "record at a lower rate (-F), or raise kernel.perf_event_max_sample_rate"

struct replay;

/* @meta and @binaries must outlive the replay. With null @binaries, mappings have none. */
MUST_CHECK struct sonde_error *replay_new(const struct meta *meta, struct binary_set *binaries,
					  struct replay **replay);

/*
 * For one of several files that are read as one. It has threads and cgroups of its own, and the
 * tokens of @whole, where the names and spaces that it yields last after it has been freed.
 */
MUST_CHECK struct sonde_error *replay_new_part(struct replay *whole, const struct meta *meta,
					       const struct binary_options *options,
					       struct replay **part);

/* For a part: the generation of the tasks that it yields from now on. */
void replay_set_generation(struct replay *part, struct generation generation);

void replay_free(struct replay *replay);
DEFINE_CLEANUP(struct replay, replay_free)

/* Whether replay_apply() has any use for records of this type. */
bool replay_wants(uint32_t record_type);

/* Accepts any record. */
MUST_CHECK struct sonde_error *replay_apply(struct replay *replay, const struct record *record,
					    struct moment moment);

struct task replay_task(const struct replay *replay, int32_t pid, int32_t tid,
			struct moment moment);

/* For a replay that has had all its records: when replay_task() gives what it gives at @moment. */
struct moment_span replay_task_span(const struct replay *replay, int32_t pid, int32_t tid,
				    struct moment moment);

/* For samples from before a thread was named: the name that it was given first, or null. */
const char *replay_first_comm(const struct replay *replay, int32_t tid);

/* The exec that a process has its program from, which may be an ancestor's. */
struct program_run replay_program(const struct replay *replay, int32_t pid, struct moment moment);

/* The path of the cgroup that samples know by @id, or null. */
const char *replay_cgroup(const struct replay *replay, uint64_t id);

/* The name that a thread took at the first exec, or null. */
const char *replay_first_program(const struct replay *replay);

/* The kernel's own code, or null if the recording does not place it. */
struct binary *replay_kernel(const struct replay *replay);

struct losses replay_losses(const struct replay *replay);
