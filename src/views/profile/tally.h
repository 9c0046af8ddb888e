/*
 * One thread's share of a profile: samples counted by stack, with sites in place of names. Its
 * tables only grow, in the order in which things are first seen.
 */
#pragma once

#include "replay/resolver.h"
#include "views/profile/chain_cache.h"
#include "views/profile/profile.h"

struct tally_entry {
	/* The task, node and labels index the tally's own tables. */
	struct profile_entry counted;
	uint64_t first_time_ns;
	uint64_t last_time_ns;
};

/* How far a tally has got. */
struct tally_mark {
	size_t entries;
	size_t samples;
	size_t branches;
};

/* Here the "frames" of stacks and branches are sites, and a task's name may be null. */
struct tally_tables {
	/* Has the sites, the labels and the quality. */
	struct resolver resolver;
	struct stack_table stacks;
	VEC(struct profile_task) tasks;
	VEC(struct tally_entry) entries;
	VEC(struct profile_sample) samples;
	VEC(struct profile_branch) branches;
};

struct tally;

MUST_CHECK struct sonde_error *tally_new(const struct recording *recording,
					 const struct sample_options *options,
					 struct tally **tally);
void tally_free(struct tally *tally);
DEFINE_CLEANUP(struct tally, tally_free)

/* As resolver.looks_ahead. tally_finish() must follow the last sample. */
void tally_look_ahead(struct tally *tally);
/* For a settled tally. It takes no more samples, and gives back the memory for looking them up. */
void tally_finish(struct tally *tally);
/* If it is finished, its stacks are freed. */
void tally_release_stacks(struct tally *tally);

struct tally_sample {
	struct sample sample;
	struct moment moment;
	/* Empty, or from tally_expect(). */
	struct chain_key chain;
};

/*
 * These only make adding a sample faster, by asking for the memory that it will read. They go in
 * this order, and do most if other work is done after each.
 */
void tally_expect(const struct tally *tally, struct tally_sample *added);
void tally_expect_callers(const struct tally *tally, const struct tally_sample *added);

/* Samples that carry running totals must all go to one tally, in the order they were taken. */
MUST_CHECK struct sonde_error *tally_add(struct tally *tally, const struct tally_sample *added,
					 uint64_t first_sample_ns);

/* Brings the tables up to date, and yields how far they have got. */
MUST_CHECK struct sonde_error *tally_settle(struct tally *tally, struct tally_mark *mark);
const struct tally_tables *tally_tables(const struct tally *tally);
