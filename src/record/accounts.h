/* Sets the samples against the kernel's count of CPU time, as perfdata/cpu_time.h describes. */
#pragma once

#include "perfdata/build.h"
#include "record/live_state.h"
#include "replay/replay.h"

struct thread_account {
	int32_t pid;
	/* Of its latest sample. */
	uint32_t cpu;
	uint64_t time_ns;
	uint64_t sampled;
	/* The part of that from after its time was last read. */
	uint64_t sampled_later;
};

DEFINE_MAP(account_map, uint64_t, struct thread_account, hash_u64, equal_u64)

/* A zeroed one is empty and ready. */
struct accounts {
	/* The user and system time are those of just what was recorded, to the microsecond. */
	bool has_command;
	/* The time was counted through pauses, whose samples were not kept. */
	bool was_paused;
	struct account_map threads;
	uint64_t sampled, sample_count, exits;
	/* The part of @sampled that is of threads whose accounts have been merged. */
	uint64_t merged;
	/* What the collectors and the kernel say. */
	uint64_t time_ns, event_count;
	uint64_t user_ns, system_ns;
	struct escaped_process {
		int32_t pid;
		char name[16];
	} escaped;
	bool have_several_escaped;
};

/* For a sample of the first event. */
MUST_CHECK struct sonde_error *accounts_add_sample(struct accounts *accounts,
						   const struct sample *sample);

/* Takes any record. @is_spent: it was meant for the accounts alone. */
MUST_CHECK struct sonde_error *accounts_add_record(struct accounts *accounts,
						   const struct record *record, bool *is_spent);

/*
 * Of the threads that have left @live, merges all but the busiest into the account of any thread.
 */
MUST_CHECK struct sonde_error *accounts_prune(struct accounts *accounts,
					      const struct live_state *live);

/* Appends the facts, and samples for what is missing, unless no CPU time was counted. */
void accounts_close(const struct accounts *accounts, struct losses losses,
		    const struct builder *builder);

void accounts_free(struct accounts *accounts);
