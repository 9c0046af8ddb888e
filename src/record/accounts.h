/* Sets the samples against the kernel's count of CPU time, as perfdata/cpu_time.h describes. */
#pragma once

#include "perfdata/build.h"
#include "replay/replay.h"

struct thread_account {
	int32_t pid;
	/* Of its latest sample. */
	uint32_t cpu;
	uint64_t time_ns;
	uint64_t sampled;
};

DEFINE_MAP(account_map, uint64_t, struct thread_account, hash_u64, equal_u64)

/* A zeroed one is empty and ready. */
struct accounts {
	/* The user and system time are those of just what was recorded, to the microsecond. */
	bool has_command;
	struct account_map threads;
	uint64_t sampled, exits;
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

/* Appends the facts, and samples for what is missing, unless no CPU time was counted. */
void accounts_close(const struct accounts *accounts, struct losses losses,
		    const struct builder *builder);

void accounts_free(struct accounts *accounts);
