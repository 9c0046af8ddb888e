/* Choosing samples by time, thread, place and label. */
#pragma once

#include "perfdata/record.h"

struct label_match {
	const char *name;
	const char *value;
};

/* Which samples count. An empty list lets all through. */
struct sample_filter {
	/*
	 * On the recording's clock, or with @relative_time since its first sample. An end of 0 is
	 * none.
	 */
	uint64_t start_ns;
	uint64_t end_ns;
	bool relative_time;
	int_vec pids;
	int_vec tids;
	int_vec cpus;
	string_vec comms;
	/* These two go by the leaf. */
	string_vec dsos;
	string_vec symbols;
	/* For each label that is named here, a sample must have one of its values. */
	VEC(struct label_match) labels;
};

/* Tests the time, the ids and the CPU. @first_sample_ns is that of the whole recording. */
bool filter_accepts_origin(const struct sample_filter *filter, const struct origin *origin,
			   uint64_t first_sample_ns);

/* For @comms, @dsos and @symbols. */
bool filter_accepts_name(const string_vec *wanted, const char *name);
