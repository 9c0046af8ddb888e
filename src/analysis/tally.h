/*
 * One thread's share of a profile: samples counted by stack, with sites in place of names. Its
 * tables only grow, in the order in which things are first seen.
 */
#pragma once

#include "analysis/profile.h"
#include "replay/data_site.h"

/* Site 0 stands for the callers that a truncated stack lacks. */
enum {
	TRUNCATED_SITE = 0
};

struct tally_access {
	uint64_t data_source;
	/* Each is null or 0 unless it is wanted. There is a symbol or an address, not both. */
	const char *dso;
	const struct symbol *symbol;
	uint64_t address;
};

struct tally_entry {
	/* The task, node and access index the tally's own tables. */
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

/* Here the "frames" of nodes and branches are sites, and a task's name may be null. */
struct tally_tables {
	VEC(struct site) sites;
	VEC(struct profile_node) nodes;
	VEC(struct profile_task) tasks;
	VEC(struct tally_entry) entries;
	VEC(struct profile_sample) samples;
	VEC(struct profile_branch) branches;
	VEC(struct tally_access) accesses;
	struct quality quality;
};

struct tally;

MUST_CHECK struct sonde_error *tally_new(const struct recording *recording,
					 const struct profile_options *options,
					 struct tally **tally);
void tally_free(struct tally *tally);
DEFINE_CLEANUP(struct tally, tally_free)

/* Samples that carry running totals must all go to one tally, in the order they were taken. */
MUST_CHECK struct sonde_error *tally_add(struct tally *tally, const struct sample *sample,
					 struct moment moment, uint64_t first_sample_ns);

const struct tally_tables *tally_tables(const struct tally *tally);
struct tally_mark tally_mark(const struct tally *tally);
