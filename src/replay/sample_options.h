/* What a view needs to know of a recording's samples. Both drivers take the same options. */
#pragma once

#include "replay/filter.h"

/* How finely frames are told apart. Finer costs time and memory. */
enum frame_detail {
	DETAIL_FUNCTIONS,
	/* Those that samples fell at, and the ends of branches; a caller's may be 0. */
	DETAIL_LEAF_ADDRESSES,
	DETAIL_ADDRESSES,
	DETAIL_LINES
};

enum {
	MAX_NAMED_LABELS = 32
};

struct sample_options {
	/* 0 means one for each CPU. */
	unsigned int jobs;
	enum frame_detail detail;
	/* Ignore callers, which is much faster. */
	bool leaf_only;
	/* Even so, unwind copies of the stack, to learn how many are truncated. */
	bool count_truncated;
	bool inline_frames;
	bool keep_branches;
	/* A sample's period is its latency, and at least 1. */
	bool weigh_by_latency;
	/* A sample that has read a group stands only for itself, as it does with latencies. */
	bool ignore_totals;
	/* The names of the labels to keep, none of them twice. See replay/labels.h. */
	const char *labels[MAX_NAMED_LABELS];
	size_t label_count;
	/* Only for the ordered driver: each label that the recording has. */
	bool all_labels;
	struct sample_filter filter;

	/* A profile drops these unless asked. */
	bool keep_cpus;
	bool keep_samples;
};
