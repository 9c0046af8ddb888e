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
	/* With that, stacks are whole all the same if the recording has managed frames. */
	bool keep_managed_callers;
	/* Even so, unwind copies of the stack, to learn how many are truncated. */
	bool count_truncated;
	bool inline_frames;
	/* Null, or a function whose source lines are going to be asked for, if it is sampled. */
	const char *annotated_function;
	/* Functions are named as in their binaries. The filters on stacks see the usual names. */
	bool keep_mangled;
	bool keep_branches;
	/* A sample's period is its latency, and at least 1. */
	bool weigh_by_latency;
	/* Or it is this field of its tracepoint. A sample that has no such field does not count. */
	const char *weight_field;
	/* A sample that has read a group stands only for itself, as it does with latencies. */
	bool ignore_totals;
	/* The names of the labels to keep, none of them twice. See replay/labels.h. */
	const char *labels[MAX_NAMED_LABELS];
	size_t label_count;
	/* Of the slices that the label "time" names. 0 for the default. */
	uint64_t time_quantum_ns;
	/* Only for the ordered driver: each label that the recording has. */
	bool all_labels;
	/* Likewise: the raw data of tracepoints. */
	bool keep_payloads;
	struct sample_filter filter;

	/* A profile drops these unless asked. */
	bool keep_cpus;
	bool keep_samples;
	/* Threads of one name count as one, with IDs of 0. There are far fewer entries then. */
	bool joins_threads;
};

/* A view that has no use for callers gets them all the same if the filter goes by them. */
static inline bool sample_options_skip_callers(const struct sample_options *options)
{
	return options->leaf_only && !stack_filter_is_active(&options->filter.stacks);
}
