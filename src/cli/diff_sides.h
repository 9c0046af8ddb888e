/* The operands of `sonde diff -i DIR`, which choose a time and jobs for each side. */
#pragma once

#include "cli/filter_flags.h"

/* A zeroed one chooses nothing. */
struct diff_side {
	struct filter_options own;
	bool has_time;
	/* Only from diff_side_combine(). Its lists are borrowed. */
	struct sample_filter filter;
};

/* @word is a range as --time takes it, or LABEL=VALUE. */
MUST_CHECK struct sonde_error *diff_side_add(struct diff_side *side, const char *word);

/* As if its words had been flags after those of @common. */
MUST_CHECK struct sonde_error *diff_side_combine(struct diff_side *side,
						 const struct sample_filter *common);

void diff_side_free(struct diff_side *side);
