/*
 * What happens to records on their way to the file: they are put in time order, so that each sample
 * meets the mappings that came before it, stacks are unwound, and the binaries in use are saved.
 */
#pragma once

#include "perfdata/writer.h"
#include "record/recorder.h"

struct pipeline;

/* Writes the header. The arguments must outlive the pipeline, which keeps @summary up to date. */
MUST_CHECK struct sonde_error *pipeline_new(struct record_source *source,
					    const struct recorder_options *options,
					    const struct writer_options *output,
					    struct recorder_summary *summary,
					    struct pipeline **pipeline);
void pipeline_free(struct pipeline *pipeline);
DEFINE_CLEANUP(struct pipeline, pipeline_free)

/* Takes whole records. Call it now and then even with none, so that held ones reach the file. */
MUST_CHECK struct sonde_error *pipeline_feed(struct pipeline *pipeline, const void *records,
					     size_t size_bytes);

/* Writes all that is held. Unless @is_complete, the file is left marked as partial. */
MUST_CHECK struct sonde_error *pipeline_finish(struct pipeline *pipeline, bool is_complete);
