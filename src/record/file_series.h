/*
 * The files NAME.TIMESTAMP of one run. The time is local, to a hundredth of a second, as in perf.
 */
#pragma once

#include "base/vec.h"
#include "record/sink.h"

/* A zeroed one is empty and ready. */
struct file_series {
	/* How many of its own files it keeps, or 0 for all. */
	unsigned int max_files;
	/* Oldest first, and only if there is a limit. */
	VEC(struct series_file) files;
	/* Of the latest. */
	uint64_t stamp_ns;
	char suffix[24];
};

/* Gives the finished file of @sink the next name that is free, and removes any beyond the limit. */
MUST_CHECK struct sonde_error *file_series_add(struct file_series *series, struct sink *sink);

void file_series_free(struct file_series *series);
