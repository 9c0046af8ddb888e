/*
 * Two commands, run in turn until it is clear how their costs differ. Runs that are next to each
 * other meet much the same machine, so it is their differences that are judged.
 */
#pragma once

#include "os/machine.h"
#include "views/diff/stat_diff.h"

#define CPU_TIME_EVENT "cpu-time"
#define TRIAL_CONFIDENCE 0.99

struct trial_options {
	/* For the shell. */
	const char *commands[SIDES];
	const struct machine *machine;
	/* The only one to judge by. If null: instructions where they can be counted, and time. */
	const char *event;
	/* NaN if there is no gate. */
	double limit_percent;
	uint64_t duration_ns;
	struct notes *notes;
};

enum trial_end {
	TRIAL_SURE,
	TRIAL_OUT_OF_TIME,
	TRIAL_INTERRUPTED,
};

enum {
	/* An event, CPU time and elapsed time. */
	TRIAL_MAX_MEASURES = 3
};

/* A zeroed one is empty. It must not move. */
struct trial {
	/* One for each measure, the steadiest first. */
	stat_diff_row_vec rows;
	size_t pairs;
	enum trial_end end;
	/* Of a typical run. */
	double elapsed_ns[SIDES];

	struct stat_series series[TRIAL_MAX_MEASURES][SIDES];
	struct arena strings;
};

/* Call it before any thread is started. A command that fails is an error. */
MUST_CHECK struct sonde_error *trial_run(struct trial *trial, const struct trial_options *options);
void trial_free(struct trial *trial);

/* The row that tells the most: one above the limit, or else one that has changed. May be null. */
const struct stat_diff_row *trial_find_change(const struct trial *trial, double limit_percent);

/* Records @repeats runs of one command into the empty file @fd, by the measure of @row. */
MUST_CHECK struct sonde_error *trial_record(const struct trial_options *options, enum side side,
					    const struct stat_diff_row *row, unsigned int repeats,
					    int fd);
