/* Where a pipeline's records and names go: into one file, or to a flight that makes several. */
#pragma once

#include "perfdata/file/writer.h"
#include "record/archive.h"

/* A zeroed one can be closed. */
struct output {
	/* Only one of these three is there. */
	struct writer *writer;
	struct flight *flight;
	struct archive *archive;
	struct jit_names *jit_names;
	struct notes *notes;
	bool has_unflushed;
};

/* Writes the header, unless nothing is to be written yet. */
MUST_CHECK struct sonde_error *output_open(struct output *output,
					   const struct flight_options *options);
void output_close(struct output *output);

MUST_CHECK struct sonde_error *output_add(struct output *output, const struct record *record);
MUST_CHECK struct sonde_error *output_add_all(struct output *output, const struct buffer *records);

/* Ends a round, with the facts of @native_names and any new names of JIT code. */
MUST_CHECK struct sonde_error *output_flush(struct output *output,
					    const struct buffer *native_names, bool is_last);

/* Drops the names of JIT code that no file will need any more. */
void output_prune(struct output *output, const struct process_news *news);

/* After the last flush. Unless @is_complete, the file is left marked as partial. */
MUST_CHECK struct sonde_error *output_finish(struct output *output, bool is_complete);
