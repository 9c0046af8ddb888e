/* Work that goes on beside the sampling, on the thread that reads the rings. It may add records. */
#pragma once

#include "base/buffer.h"
#include "perfdata/record.h"

struct capture_options;
struct sampler;

/* An implementation embeds this. The calls come in this order. */
struct collector {
	/*
	 * The events are open, and not yet enabled. @meta can still be added to. The arguments
	 * outlive the collector.
	 */
	struct sonde_error *(*open)(struct collector *collector,
				    const struct capture_options *options,
				    const struct sampler *sampler, struct meta *meta,
				    struct buffer *records);
	/* The command is about to be released. */
	struct sonde_error *(*start)(struct collector *collector);
	/* Each record from the rings and, before start(), each mapping that was there already. */
	struct sonde_error *(*follow)(struct collector *collector, const struct record *record);
	/* In each round. It may set @has_enough: the sampling then ends, and a command runs on. */
	struct sonde_error *(*poll)(struct collector *collector, struct buffer *records,
				    bool *has_enough);
	/* The events have been disabled, and the rings are empty. */
	struct sonde_error *(*finish)(struct collector *collector, struct buffer *records);
	/* Whichever of the others have been called. */
	void (*close)(struct collector *collector);

	/*
	 * Optional, and at any time: a sample that another collector is making of a thread that
	 * waits. Its time is when that began.
	 */
	struct sonde_error *(*inspect)(struct collector *collector, const struct sample *sample,
				       struct buffer *records);
	/*
	 * With that: whether to make one even though the kernel has sampled the start of the wait.
	 */
	bool (*needs_inspection)(struct collector *collector, int32_t pid);

	/* Optional. A process that an app has gained is sampled from now on. */
	void (*admit)(struct collector *collector, int32_t pid);

	/* Optional. A sample that it does not keep is seen by no collector, and not recorded. */
	bool (*keeps_sample)(struct collector *collector, uint64_t time_ns);
	/* Likewise, but any thread may call it. */
	bool (*wants_cgroup)(struct collector *collector, uint64_t cgroup_id);

	/* It has the kernel announce each sample, which would wake whoever waits for the rings. */
	bool wakes_for_each_sample;
	/* If not 0, the longest that a round should wait for records. */
	int round_ms;
};

typedef VEC(struct collector *) collector_vec;
