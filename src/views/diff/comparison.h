/* Comparing recordings, two files of counts or two commands, and judging the result. */
#pragma once

#include "views/diff/computation.h"
#include "views/diff/gate.h"

/* What tells the rows of two recordings apart. */
enum diff_key {
	DIFF_BY_FUNCTION,
	DIFF_BY_LIBRARY,
	DIFF_BY_COMMAND
};

struct comparison_options {
	/* Either these, which are all recordings or else two files of counts, or commands. */
	string_vec paths[SIDES];
	const char *commands[SIDES];
	/* For commands, as in struct trial_options. */
	const struct machine *machine;
	uint64_t duration_ns;

	/* For all recordings, apart from the path and the notes. */
	struct recording_options input;
	struct sample_filter filter;
	/* Null, or what takes the place of that for one side. */
	const struct sample_filter *side_filters[SIDES];
	bool is_filtered;
	bool inline_frames;
	/* Even for recordings of wall-clock time. */
	bool no_children;
	/* The result is to be a graph, which takes whole stacks and one event. */
	bool draws_stacks;
	/* With any but functions, there are no stacks, and so @no_children must be set. */
	enum diff_key key;
	/* Null for all. */
	const char *event;
};

struct compared_recording {
	const char *path;
	/* If above 0, it was made for this comparison, and has no real path. */
	int fd;
	struct notes notes;
	struct sample_filter filter;
	struct recording *recording;
	struct profile profile;
};

struct comparison {
	/* Of each side, for people: its command, or its files. */
	const char *titles[SIDES];
	/* For each event of the recordings. Commands have one, if they were recorded. */
	VEC(struct diff) diffs;
	/* Of files of counts, or of commands. */
	stat_diff_row_vec counts;
	/* It has no rows unless commands were compared. */
	struct trial trial;
	VEC(struct compared_recording) recordings[SIDES];
	string_vec warnings;

	/* A function's cost takes in what it calls. */
	bool children;
	/* Functions with a smaller share on both sides are left out. */
	double min_percent;
	/* Tables leave out the functions that are new. */
	bool baseline_only;
	/* A further column of tables, which orders their rows. */
	struct computation computation;
	/* NaN if there is no gate. */
	double limit_percent;
	bool has_regression;
	struct gate gate;

	const struct comparison_options *options;

	/* The rest is private. */
	struct notes *notes;
	struct stat_file files[SIDES];
	struct arena strings;
};

/* @comparison has its limit, and maybe @children. The others must outlive it. */
MUST_CHECK struct sonde_error *comparison_build(struct comparison *comparison,
						const struct comparison_options *options,
						struct notes *notes);
void comparison_free(struct comparison *comparison);

/* Of the intervals of its counts. */
static inline double comparison_confidence(const struct comparison *comparison)
{
	return comparison->trial.pairs ? TRIAL_CONFIDENCE : RUNS_CONFIDENCE;
}
