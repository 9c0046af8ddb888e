/* Reading back what `sonde stat --format json` wrote. */
#pragma once

#include "base/arena.h"
#include "count/summary.h"

#define ELAPSED_EVENT "elapsed"

struct stat_series {
	const char *event;
	/* What else tells it from others: "cpu 3", a cgroup, a thread's name. May be empty. */
	const char *place;
	/* "ns", that of a scaled event, or empty. */
	const char *unit;
	/* Of the runs in which it was counted, which may be none. */
	struct spread runs;
};

/* A zeroed one is empty. */
struct stat_file {
	/* The first is ELAPSED_EVENT. */
	VEC(struct stat_series) series;
	int exit_status;
	string_vec warnings;
	struct arena arena;
};

/* Whether @path is a regular file that starts as JSON does. Nothing else is read from. */
bool stat_file_recognize(const char *path);

MUST_CHECK struct sonde_error *stat_file_read(const char *path, struct stat_file *file);
void stat_file_free(struct stat_file *file);
