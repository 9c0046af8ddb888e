/* Comparing two files, which are both recordings or both counts, and judging the result. */
#pragma once

#include "views/diff/gate.h"

struct comparison_options {
	/* For both recordings, apart from the path and the notes. */
	struct recording_options input;
	struct sample_filter filter;
	bool is_filtered;
	bool inline_frames;
	/* Even for recordings of wall-clock time. */
	bool no_children;
	/* The result is to be a graph, which takes whole stacks and one event. */
	bool draws_stacks;
	/* Null for all. */
	const char *event;
};

struct comparison {
	const char *paths[SIDES];
	/* It has one of these: a diff for each event of two recordings, or else counts. */
	VEC(struct diff) diffs;
	stat_diff_row_vec counts;
	string_vec warnings;

	/* A function's cost takes in what it calls. */
	bool children;
	/* Functions with a smaller share on both sides are left out. */
	double min_percent;
	/* NaN if there is no gate. */
	double limit_percent;
	bool has_regression;
	struct gate gate;

	/* The rest is private. */
	const struct comparison_options *options;
	struct notes *notes;
	struct notes recording_notes[SIDES];
	struct recording *recordings[SIDES];
	struct profile profiles[SIDES];
	struct stat_file files[SIDES];
};

/* @comparison has its paths and its limit, and maybe @children. The others must outlive it. */
MUST_CHECK struct sonde_error *comparison_build(struct comparison *comparison,
						const struct comparison_options *options,
						struct notes *notes);
void comparison_free(struct comparison *comparison);
