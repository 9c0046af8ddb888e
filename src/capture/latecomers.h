/* Sampling the processes that an app gains during a capture, as if they had been there before. */
#pragma once

#include "capture/capture.h"
#include "capture/sampler.h"
#include "os/search/app_watch.h"
#include "perfdata/build.h"

/* A zeroed one admits none. */
struct latecomers {
	const struct capture_options *options;
	struct sampler *sampler;
	const struct meta *meta;
	struct app_watch watch;
	/* Their events have ids that the recording's header, which has gone out, does not list. */
	struct index_map event_of_id;
	u64_vec relabelled;
};

/* The arguments outlive it. */
MUST_CHECK struct sonde_error *latecomers_begin(struct latecomers *latecomers,
						const struct capture_options *options,
						struct sampler *sampler, const struct meta *meta);
void latecomers_free(struct latecomers *latecomers);

/*
 * Starts sampling any that have come, and describes their threads and mappings. One that cannot be
 * sampled gets a warning.
 */
MUST_CHECK struct sonde_error *latecomers_admit(struct latecomers *latecomers,
						const struct builder *builder);

/* If @record is from their events, points it to a copy with a known id, until the next call. */
MUST_CHECK struct sonde_error *latecomers_relabel(struct latecomers *latecomers,
						  struct record *record);
