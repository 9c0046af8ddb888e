/* The pipeline's state, and its work on each sample: unwinding, and noting the code that is used.
 */
#pragma once

#include "perfdata/build.h"
#include "perfdata/order.h"
#include "record/accounts.h"
#include "record/binary_saver.h"
#include "record/live_replay.h"
#include "record/live_stacks.h"
#include "record/managed_stacks.h"
#include "record/output.h"
#include "record/pipeline.h"
#include "record/sampled_names.h"
#include "record/wait_causes.h"
#include "record/waits.h"

struct pipeline {
	const struct recorder_options *options;
	struct record_source *source;
	struct recorder_summary *summary;

	struct order *order;
	struct binary_set *binaries;
	struct live_replay live;
	struct binary_saver saver;
	const struct arch *arch;
	struct unwinder *unwinder;
	/* Null unless the processes are on this machine, and the file gets call chains. */
	struct live_stacks *live_stacks;
	struct managed_stacks *managed;
	struct buffer flattened, definitions;
	/* Null unless the recording carries names. */
	struct sampled_names *names;
	/* Null and NO_EVENT unless time off the CPU is sampled. */
	struct waits *waits;
	uint32_t wait_stacks_event;
	struct cause_reader causes;
	/* Totals, such as the kernel's count of CPU time, fit only a file of the whole run. */
	bool has_totals;
	bool is_accounting;
	struct accounts accounts;
	uint64_t newest_ns;

	/* What the file says. It borrows from the source's and from the options. */
	struct meta meta;
	struct output output;
	uint64_t flushed_ns;
};

static inline struct sonde_error *pipeline_write(struct pipeline *pipeline,
						 const struct record *record)
{
	return output_add(&pipeline->output, record);
}

static inline struct builder pipeline_builder(const struct pipeline *pipeline,
					      struct buffer *records)
{
	const struct meta_event *event = &pipeline->meta.events.items[0];

	return (struct builder){ records, &event->attr, event->ids.count ? event->ids.items[0] : 0,
				 pipeline->newest_ns };
}

/* For one that has been put in order. */
MUST_CHECK struct sonde_error *pipeline_take_sample(struct pipeline *pipeline,
						    const struct record *record);

/* Putting records in order holds them for two rounds. A stack is best mended before that. */
MUST_CHECK struct sonde_error *pipeline_preview_stack(struct pipeline *pipeline,
						      const struct record *record);
