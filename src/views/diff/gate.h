/* Judging a comparison against a limit, as a step of a build does. */
#pragma once

#include "base/buffer.h"
#include "views/diff/diff.h"
#include "views/diff/trial.h"

struct gate {
	/* Of the earlier cost. */
	double limit_percent;
	/* Gets a sentence for each cost that is above the limit by what may be chance. */
	struct notes *notes;

	/* A line for each cost that is above the limit. */
	struct buffer regressions;
	/* Why a pass would mean nothing, or null. */
	const char *doubt;
};

void gate_judge_diff(struct gate *gate, const struct diff *diff);
void gate_judge_trial(struct gate *gate, const struct trial *trial);

/* Unless @were_chosen, counts that tell of the machine's other work are passed over. */
void gate_judge_counts(struct gate *gate, const struct stat_file files[SIDES],
		       const stat_diff_row_vec *rows, bool were_chosen);
