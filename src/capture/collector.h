/* Work that goes on beside the sampling, on the thread that reads the rings. It may add records. */
#pragma once

#include "base/buffer.h"
#include "perfdata/record.h"

struct capture_options;
struct sampler;

/* An implementation embeds this. The calls come in this order. */
struct collector {
	/* The events are open, and not yet enabled. The arguments outlive the collector. */
	struct sonde_error *(*open)(struct collector *collector,
				    const struct capture_options *options,
				    const struct sampler *sampler, const struct meta *meta,
				    struct buffer *records);
	/* The command is about to be released. */
	struct sonde_error *(*start)(struct collector *collector);
	/* Each record from the rings. */
	struct sonde_error *(*follow)(struct collector *collector, const struct record *record);
	/* In each round. It may set @has_enough: the sampling then ends, and a command runs on. */
	struct sonde_error *(*poll)(struct collector *collector, struct buffer *records,
				    bool *has_enough);
	/* The events have been disabled, and the rings are empty. */
	struct sonde_error *(*finish)(struct collector *collector, struct buffer *records);
	/* Whichever of the others have been called. */
	void (*close)(struct collector *collector);

	/* If not 0, the longest that a round should wait for records. */
	int round_ms;
};

typedef VEC(struct collector *) collector_vec;
