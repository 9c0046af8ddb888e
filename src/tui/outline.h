/*
 * A report as a list of lines: the rows that pass a filter, and below each the open part of its
 * tree. A line's identity comes from names, so it stays the same from one profile to the next.
 */
#pragma once

#include "base/buffer.h"
#include "views/report/call_graph.h"

#define NO_FUNCTION UINT32_MAX

struct outline_line {
	uint64_t identity;
	const struct report_row *row;
	/* NO_FUNCTION for a row that stands for none, such as that of a library. */
	uint32_t function;
	/* 0 for the row itself. */
	uint32_t depth;
	/* Of the stacks that pass through the line. */
	struct profile_weight weight;
	bool inlined, can_open, is_open;
};

/* Set the first three members and zero the rest. Call outline_list() after any change. */
struct outline {
	enum graph_order order;
	bool sorts_by_self;
	struct buffer filter;

	struct rows rows;
	VEC(struct outline_line) lines;

	/* The identities of the open lines. */
	struct index_map open;
	VEC(const struct report_row *) sorted;
	struct call_graph graph;
	u64_vec path;
};

/* The lines are not valid again until outline_list(). @profile must last until the next call. */
MUST_CHECK struct sonde_error *outline_set_profile(struct outline *outline,
						   const struct profile *profile, uint32_t event,
						   const struct row_options *options);
MUST_CHECK struct sonde_error *outline_list(struct outline *outline);

/* These two list the lines again. The second goes on through the heaviest line of each level. */
MUST_CHECK struct sonde_error *outline_set_open(struct outline *outline, size_t line, bool is_open);
MUST_CHECK struct sonde_error *outline_open_heaviest(struct outline *outline, size_t line);

/* A row's value for a key, as text that lasts as long as @number or the rows. */
const char *outline_cell(const struct outline *outline, const struct report_row *row,
			 const struct sort_key *key, char number[static 24]);

void outline_free(struct outline *outline);
