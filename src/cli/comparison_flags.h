/* What `diff` and `compare` share: their flags, and the run that ends in a verdict. */
#pragma once

#include "cli/browser.h"
#include "cli/filter_flags.h"
#include "cli/input_flags.h"
#include "cli/perf_flags.h"
#include "views/diff/comparison.h"

struct comparison_flags {
	struct input_options input;
	struct filter_options filter;
	struct comparison_options wanted;
	struct comparison comparison;
	const char *format;
	const char *output;
	struct browser browser;
	struct perf_options perf;
};

#define COMPARISON_FLAGS_INIT                                 \
	{                                                     \
		.wanted.inline_frames = true, .comparison = { \
			.min_percent = NO_LIMIT_GIVEN,        \
			.limit_percent = NAN                  \
		}                                             \
	}

/* Both fill a struct comparison_flags. */
extern const struct flag comparison_view_flags[];
extern const struct flag comparison_output_flags[];

void comparison_flags_free(struct comparison_flags *flags);

/* @flags name both sides by now. It writes the result, and yields the gate's exit status. */
MUST_CHECK struct sonde_error *comparison_flags_run(struct comparison_flags *flags, int *status);
