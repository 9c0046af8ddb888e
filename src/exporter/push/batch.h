/*
 * The requests for one file, which is read once. A sample is in one of them only: that of the
 * innermost job around it. The same file always gives the same requests, so the server can tell a
 * repeated one by its labels and its time.
 */
#pragma once

#include "base/arena.h"
#include "exporter/push/settings.h"
#include "history/layout.h"

struct batch_job {
	const char *cgroup;
	/* The path and query of its requests. */
	const char *target;
	/* Each is a pprof in gzip. There are several if one would be past the server's limits. */
	VEC(struct buffer) parts;
};

/* A zeroed one is empty and ready. */
struct batch {
	/* Every job of the file, in the order of their facts. One with no samples has no parts. */
	VEC(struct batch_job) jobs;
	struct arena arena;
};

/* @fd is open on @file. */
MUST_CHECK struct sonde_error *batch_build(int fd, const struct layout_file *file,
					   const struct push_settings *settings,
					   struct batch *batch);
void batch_free(struct batch *batch);
