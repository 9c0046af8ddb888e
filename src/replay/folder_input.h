/*
 * Folders of continuous profiles as one stream of records, on the wall clock. Each file is a part
 * with a replay of its own, so whatever its IDs and addresses meant on its node at its time, a
 * sample is named by its own file alone. The parts share their binaries, so views add them up.
 */
#pragma once

#include "binary/binary.h"
#include "history/query/coverage.h"
#include "replay/filter.h"
#include "replay/process_labels.h"

struct folder_options {
	const string_vec *paths;
	/* Its time and its jobs choose the samples. The lists must outlive the input. */
	const struct sample_filter *filter;
	/* What all parts have in common. */
	struct binary_options binaries;
	/* As for parallel_jobs(). */
	unsigned int jobs;
};

/* Where a record comes from. It is valid until the next is taken. */
struct folder_source {
	struct replay *replay;
	struct process_labels *processes;
};

/* What is known before the first record. It lasts as long as the input. */
struct folder_summary {
	/* Has the name and the meta, says whether something is missing, and yields no records. */
	struct reader *reader;
	struct binary_set *binaries;
	/* Has the losses of all parts, and no threads. */
	struct replay *replay;
	uid_t owner;
	/* As it was asked for, and as the files have it. */
	struct wall_range range;
	struct coverage coverage;
	/* Such as "2026-03-01 03:00:00 to 03:05:00 CET, job 17", and that after the name. */
	const char *subject, *title;
};

struct folder_input;

MUST_CHECK struct sonde_error *folder_input_open(const struct folder_options *options,
						 struct folder_input **input);
void folder_input_close(struct folder_input *input);
DEFINE_CLEANUP(struct folder_input, folder_input_close)

const struct folder_summary *folder_input_summary(const struct folder_input *input);

/* As recording_next(). A file that is damaged costs a warning. */
MUST_CHECK struct sonde_error *folder_input_next(struct folder_input *input, struct record *record);

/* That of the latest record. After the last it has the summary's replay. */
struct folder_source folder_input_source(const struct folder_input *input);
