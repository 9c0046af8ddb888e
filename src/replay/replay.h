/*
 * The recorded machine over time: which threads had which names, and what each process had mapped.
 * Records go in by time order. Nothing is ever overwritten, so any moment can be looked up later,
 * and from many threads at once as long as no more records are being applied.
 */
#pragma once

#include "base/notes.h"
#include "perfdata/record.h"

struct binary;
struct binary_set;

/* Lives as long as the replay. */
struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	/* As recorded, and the short name that perf gives it: "libc.so.6", "[kernel.kallsyms]". */
	const char *path;
	const char *dso;
	bool in_kernel;
	/* Null for memory that holds no code. */
	struct binary *binary;
};

/* One version of an address space. Immutable, so its address identifies it. Null is empty. */
struct space;

const struct mapping *space_find(const struct space *space, uint64_t address);

/* A place in the order of records: by time, and among equal times by position. */
struct moment {
	uint64_t time_ns;
	uint64_t position;
};

/* After every record so far, for callers that look things up as they go. */
#define MOMENT_LATEST ((struct moment){ UINT64_MAX, UINT64_MAX })

/* A thread at one moment. */
struct task {
	int32_t pid;
	int32_t tid;
	/* Null if nothing has named it. Equal names have equal addresses. */
	const char *comm;
	const struct space *user_space;
	const struct space *kernel_space;
};

/* What went missing while recording. */
struct losses {
	uint64_t lost_samples;
	uint64_t throttles;
};

struct replay;

/* @meta and @binaries must outlive the replay. With null @binaries, mappings have none. */
MUST_CHECK struct sonde_error *replay_new(const struct meta *meta, struct binary_set *binaries,
					  struct replay **replay);
void replay_free(struct replay *replay);
DEFINE_CLEANUP(struct replay, replay_free)

/* Whether replay_apply() has any use for records of this type. */
bool replay_wants(uint32_t record_type);

/* Accepts any record. */
MUST_CHECK struct sonde_error *replay_apply(struct replay *replay, const struct record *record,
					    struct moment moment);

struct task replay_task(const struct replay *replay, int32_t pid, int32_t tid,
			struct moment moment);

struct losses replay_losses(const struct replay *replay);
