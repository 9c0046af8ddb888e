/* Samples as text in the layout of `perf script`, which many other tools read. */
#pragma once

#include "replay/sample_stream.h"

enum script_field {
	SCRIPT_COMM,
	SCRIPT_PID,
	SCRIPT_TID,
	SCRIPT_CPU,
	SCRIPT_MISC,
	SCRIPT_TIME,
	SCRIPT_PERIOD,
	SCRIPT_EVENT,
	SCRIPT_ADDR,
	SCRIPT_WEIGHT,
	SCRIPT_IP,
	SCRIPT_SYM,
	SCRIPT_SYMOFF,
	SCRIPT_DSO,
	SCRIPT_DSOFF,
	SCRIPT_SRCLINE,
	SCRIPT_BRSTACK,
	SCRIPT_TRACE,
	SCRIPT_FIELD_COUNT
};

/* Indexed by field. Ends with null. */
extern const char *const script_field_names[];

/* As in perf, tracepoints have fields of their own. */
enum script_layout {
	LAYOUT_SAMPLES,
	LAYOUT_TRACEPOINTS,
	LAYOUT_COUNT
};

struct script_options {
	bool fields[LAYOUT_COUNT][SCRIPT_FIELD_COUNT];
	/* Show where a tracepoint is even if it has no stack, although that is always the same. */
	bool locates_tracepoints;
	bool nanoseconds;
	bool hide_stacks;
	bool full_paths;
};

/* The fields that perf shows unless told otherwise. */
struct script_options script_default_options(void);

static inline bool script_options_show(const struct script_options *options,
				       enum script_field field)
{
	return options->fields[LAYOUT_SAMPLES][field] || options->fields[LAYOUT_TRACEPOINTS][field];
}

/* Whether the samples of @event hold @field. One that they lack is left out of their lines. */
bool script_event_has(const struct meta_event *event, enum script_field field);

/* Begins the line of a record that is no sample. */
void script_put_origin(struct buffer *text, const struct script_options *options,
		       const struct meta *meta, const struct record *record,
		       const struct origin *origin, const char *comm);

/* Yields the next sample, or null at the end, and appends any lines that stand before to @text. */
typedef struct sonde_error *script_source(void *context, const struct named_sample **sample,
					  struct buffer *text);

struct script {
	const struct meta *meta;
	const struct script_options *options;
	/* It is called by one thread at a time, which may be any. */
	script_source *source;
	void *context;
	/* As for parallel_jobs(). */
	unsigned int jobs;
};

/* Writes all that the source yields. A write error ends that, and stays on the stream. */
MUST_CHECK struct sonde_error *script_write(const struct script *script, FILE *stream);
