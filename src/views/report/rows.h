/* The table of a report: one event's samples, added up by some keys and sorted by weight. */
#pragma once

#include "views/profile/tree.h"
#include "views/report/sort_key.h"

struct row_options {
	struct sort_keys keys;
	enum weight_kind weight;
	/*
	 * Callers get rows too, and rows are sorted by the weight of the stacks that they are on.
	 */
	bool children;
	/* Count the taken branches in branch stacks, each as a sample with a period of 1. */
	bool branches;
	/* Otherwise a source file goes by its last part, unless another file shares that. */
	bool full_paths;
	/* Shares are of the event's unfiltered weight, and so need not add up to 100%. */
	bool absolute_shares;
	/* As in struct sample_options. */
	uint64_t time_quantum_ns;
};

/* Adds to @needs, which then borrows from @options, what a profile must have for such rows. */
void row_options_require(const struct row_options *options, struct sample_options *needs);

struct report_row {
	/* One of the row's samples or branches. Use row_text() and row_number(). */
	uint32_t task;
	uint32_t cpu;
	uint32_t frame;
	uint32_t target_frame;
	uint32_t labels;

	struct profile_weight self;
	/* The parts of that which are known to be in the kernel, and in user space. */
	struct profile_weight system, user;
	/* Of the stacks that the row is on, each counted once however often it recurs. */
	struct profile_weight children;
	uint64_t mispredicted;
	/* All of its frames are inlined copies. */
	bool inlined;
	/* If so: in how many functions, and the one that has most of its weight. */
	uint32_t host_count;
	uint32_t host;
	uint32_t first_site;
};

/* A zeroed one is empty. The profile must outlive it. */
struct rows {
	const struct profile *profile;
	struct row_options options;
	/* Heaviest first. Equal weights are in the order of their keys. */
	VEC(struct report_row) list;
	/* What shares are shares of. */
	struct profile_weight total;

	/* Labelled by frame, with each stack's group as its head. */
	struct segments stacks;
	/* Of those segments. */
	struct tree tree;
	/*
	 * Lists each row's sites, the nodes of @stacks that its weight comes from. With
	 * @sites_are_leaves those end its stacks, and otherwise are its outermost frame on each.
	 */
	u32_vec next_site;
	bool sites_are_leaves;
	/* For each frame, if a key needs them. */
	string_vec files;
	string_vec lines;
	struct intern_table names;
};

MUST_CHECK struct sonde_error *rows_build(const struct profile *profile, uint32_t event,
					  const struct row_options *options, struct rows *rows);
void rows_free(struct rows *rows);

/* The weight that the rows are sorted by. */
static inline struct profile_weight row_weight(const struct rows *rows,
					       const struct report_row *row)
{
	return rows->options.children ? row->children : row->self;
}

/* Of the stacks that end in @node of rows->stacks. */
struct profile_weight rows_self_at(const struct rows *rows, uint32_t node);

/* What one of a row's sites adds to it. */
struct profile_weight rows_site_weight(const struct rows *rows, uint32_t site);

/* How many rows have a share of at least @percent. */
size_t rows_count_reaching(const struct rows *rows, double percent);

/* For a key that is not a number. Equal texts have equal addresses. */
const char *row_text(const struct rows *rows, const struct report_row *row,
		     const struct sort_key *key);

/* Appends " in HOST", and how many others there are, for a row that is inlined. */
void row_describe_host(const struct rows *rows, const struct report_row *row, struct buffer *text);

/* For a key that is a number. -1 if it was not recorded. */
int64_t row_number(const struct rows *rows, const struct report_row *row,
		   const struct sort_key *key);
