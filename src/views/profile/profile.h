/*
 * A profile: the distinct stacks of a recording, named and counted. Every report is a view of one.
 * Tables refer to each other by index, and their order is the same for any number of jobs.
 */
#pragma once

#include "replay/quality.h"
#include "replay/sample_options.h"
#include "views/profile/stack_table.h"

/* Functions are told apart by name and library. An inlined copy is the same function. */
struct profile_function {
	/* As in struct named_frame. */
	const char *name;
	/* Equal names, here and in the other tables, have equal addresses. */
	const char *dso;
	bool in_kernel;
	bool resolved;
	struct frame_type type;
	/* One that it was found at. Null if it was only inlined, or has none. */
	const struct symbol *symbol;
};

struct profile_frame {
	uint32_t function;
	/* Inlined into the frame above it, which has the same address. */
	bool inlined;
	/* Null for unmapped addresses and for "[truncated]". */
	struct binary *binary;
	/* Within the binary. With DETAIL_FUNCTIONS they are 0 and null. */
	uint64_t address;
	const struct symbol *symbol;
	/* In place of those, for a line of Python, Java or JavaScript. */
	const struct managed_frame *managed;
	/* Only with DETAIL_LINES, and null and 0 where unknown. */
	const char *file;
	uint32_t line;
	/* Where the function is declared. */
	uint32_t start_line;
};

/* A thread under one of its names. */
struct profile_task {
	int32_t pid;
	int32_t tid;
	const char *comm;
	struct generation generation;
};

struct profile_weight {
	uint64_t samples;
	uint64_t period;
};

static inline void weight_add(struct profile_weight *sum, struct profile_weight weight)
{
	sum->samples += weight.samples;
	sum->period += weight.period;
}

/* All the samples with one event, task, CPU, stack and set of labels. */
struct profile_entry {
	uint32_t event;
	uint32_t task;
	/* NO_CPU unless it was recorded and asked for. */
	uint32_t cpu;
	/* The leaf's node; never 0. A stack that is cut short hangs below a "[truncated]" frame. */
	uint32_t node;
	struct profile_weight weight;
	/* Only if labels are kept. */
	uint32_t labels;
};

struct profile_sample {
	uint64_t time_ns;
	uint64_t period;
	uint32_t entry;
};

/* From the CPU's branch stacks: a taken branch, or the straight run between two of them. */
struct profile_branch {
	uint32_t event;
	uint32_t task;
	/* Frames. For a run: where one branch landed, and the next branch that was taken. */
	uint32_t from;
	uint32_t to;
	bool is_run;
	uint64_t count;
	uint64_t mispredicted;
};

/* One for each of the recording's events, in its order. */
struct profile_event {
	const char *name;
	/* It only carries mappings and the like, or counts as a sibling. Reports leave it out. */
	bool is_dummy;
	/* The period counts nanoseconds. */
	bool is_clock;
	/* It adds up latencies instead. */
	bool is_latency;
	/* Or they are the values of this field, unless it is null. */
	const char *weight_field;
	bool has_stacks;
	bool has_branches;
	/* They are not narrowed to some kinds, so the code between two of them ran straight. */
	bool has_all_branches;
	/* Of the samples that the filter kept. */
	struct profile_weight total;
	/* The same, with those that it dropped for their command, function, library or stack. */
	struct profile_weight unfiltered;
};

struct profile {
	VEC(struct profile_event) events;
	VEC(struct profile_function) functions;
	VEC(struct profile_frame) frames;
	struct stack_table stacks;
	VEC(struct profile_task) tasks;
	VEC(struct profile_entry) entries;
	/* Only with keep_samples, and in time order. */
	VEC(struct profile_sample) samples;
	/* Only with keep_branches. */
	VEC(struct profile_branch) branches;
	/* The labels that are kept, and for each set in turn, one value for each of them. */
	string_vec label_names;
	string_vec label_values;

	/* Of the samples that the filter kept. */
	uint64_t first_time_ns;
	uint64_t last_time_ns;
	/* Of the recorded machine. May be null. */
	const struct arch *arch;
	/* Of the recording. */
	uid_t owner;
	/* As in the options that it was built with. Its views take as many. */
	unsigned int jobs;
	/* It was read from folded stacks, which have no threads. */
	bool is_from_folded;
	struct quality quality;
	struct intern_table names;
};

/*
 * Reads all of a freshly opened recording, which must outlive the profile. @profile starts zeroed.
 */
MUST_CHECK struct sonde_error *profile_build(struct recording *recording,
					     const struct sample_options *options,
					     struct profile *profile);

void profile_free(struct profile *profile);

/* 0 for the outermost frame of a stack. */
static inline uint32_t profile_caller(const struct profile *profile, uint32_t node)
{
	return stack_table_parent(&profile->stacks, node);
}

static inline const struct profile_frame *profile_frame_at(const struct profile *profile,
							   uint32_t node)
{
	return &profile->frames.items[stack_table_frame(&profile->stacks, node)];
}

static inline const struct profile_function *profile_function_at(const struct profile *profile,
								 uint32_t node)
{
	return &profile->functions.items[profile_frame_at(profile, node)->function];
}
