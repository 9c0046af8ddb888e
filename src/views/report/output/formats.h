/* What each format of `sonde report` can hold, and making the report that one needs. */
#pragma once

#include "views/profile/reshape.h"
#include "views/report/output/writers.h"

struct report_format {
	report_writer *write;
	/* For messages. */
	const char *name;
	/* It has rows, so sort keys and the like apply. Otherwise it has whole stacks. */
	bool has_rows;
	bool has_graphs;
	bool one_event;
	bool shows_warnings;
	/* It has each sample with its time. */
	bool has_samples;
	bool has_code;
	/* Callers can be asked for at any time. */
	bool is_interactive;
	/* It has the address and the line of every frame. */
	bool has_lines;
	/* It tells threads apart whatever the sort keys are. */
	bool has_threads;
};

/* Ends with null. */
extern const char *const report_format_names[];

/* By its place among the names. */
struct report_format report_format_at(size_t index);

enum children_choice {
	CHILDREN_WITH_GRAPH,
	CHILDREN_YES,
	CHILDREN_NO
};

struct report_request {
	struct report_format format;
	enum children_choice children;
	bool inline_frames;
	bool keeps_mangled;
	bool memory_mode;
	/* As in struct sample_options. */
	const char *weight_field;
	bool shows_arguments;
	/* Null for all. */
	const char *event;
	struct sample_filter filter;
	bool is_filtered;
	unsigned int jobs;
	struct reshaping reshaping;
	/* Null, or keys to add to the chosen or default ones. */
	const char *extra_keys;
};

/*
 * Reads all of a freshly opened recording into @profile, which starts zeroed, and completes
 * @report, which has its path and the user's choices. The recording's notes hear of what may
 * surprise.
 */
MUST_CHECK struct sonde_error *report_prepare(struct report *report,
					      const struct report_request *request,
					      struct recording *recording, struct profile *profile);
