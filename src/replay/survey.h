/*
 * The first of two passes over a file. It replays every record that changes state, in exact time
 * order however the file is arranged, and cuts the file into stretches. The second pass can then
 * take the samples in any order, on any thread, and look each up at its own moment.
 */
#pragma once

#include "perfdata/order.h"
#include "replay/filter.h"
#include "replay/recording.h"

struct stretch {
	/* Whole records. Only for a reader whose records stay in place. */
	struct cursor records;
	/* Of the first record, counted from the start of the file. */
	uint64_t position;
	/* The order clock's newest time before that record, for samples that have none. */
	uint64_t newest_ns;
};

struct survey {
	VEC(struct stretch) stretches;
	uint64_t first_sample_ns;
	/* If a sample is in the kernel, a thread loads the kernel's symbols. */
	bool is_preloading;
	pthread_t preloader;
};

/* For a freshly opened recording whose reader can rewind. @survey starts zeroed. */
MUST_CHECK struct sonde_error *survey_recording(struct recording *recording, struct survey *survey);

/* Each waits for that thread. */
void survey_await_kernel(struct survey *survey);
void survey_free(struct survey *survey);

/*
 * Yields a recording that has been surveyed, and has no binaries, with the same input as
 * @recording. It tells a reader that is still on its way what is to come.
 */
MUST_CHECK struct sonde_error *survey_ahead(const struct recording *recording,
					    struct recording **ahead);

/* Turns any percentages of time in @filter into times, at the cost of a pass of its own. */
MUST_CHECK struct sonde_error *survey_place_percentages(const struct recording *recording,
							struct sample_filter *filter);
