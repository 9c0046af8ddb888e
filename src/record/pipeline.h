/*
 * What happens to records on their way to the file: they are put in time order, so that each sample
 * meets the mappings that came before it, stacks are unwound, the binaries in use are saved, and
 * the sampled functions are named.
 */
#pragma once

#include "record/jit_names.h"
#include "record/recorder.h"

struct pipeline;

/* What these point to must outlive the pipeline. */
struct pipeline_options {
	struct record_source *source;
	const struct recorder_options *recorder;
	struct sink *sink;
	/* The source's sink. Null for a recording that is to carry no names. */
	struct jit_names *jit_names;
	/* It is kept up to date. */
	struct recorder_summary *summary;
};

/* Writes the header. */
MUST_CHECK struct sonde_error *pipeline_new(const struct pipeline_options *options,
					    struct pipeline **pipeline);
void pipeline_free(struct pipeline *pipeline);
DEFINE_CLEANUP(struct pipeline, pipeline_free)

/* Takes whole records. Call it now and then even with none, so that held ones reach the file. */
MUST_CHECK struct sonde_error *pipeline_feed(struct pipeline *pipeline, const void *records,
					     size_t size_bytes);

/* Writes all that is held. Unless @is_complete, the file is left marked as partial. */
MUST_CHECK struct sonde_error *pipeline_finish(struct pipeline *pipeline, bool is_complete);
