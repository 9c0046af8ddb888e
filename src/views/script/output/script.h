/* Samples as text in the layout of `perf script`, which many other tools read. */
#pragma once

#include "replay/sample_stream.h"

enum script_field {
	SCRIPT_COMM,
	SCRIPT_PID,
	SCRIPT_TID,
	SCRIPT_CPU,
	SCRIPT_TIME,
	SCRIPT_PERIOD,
	SCRIPT_EVENT,
	SCRIPT_ADDR,
	SCRIPT_WEIGHT,
	SCRIPT_IP,
	SCRIPT_SYM,
	SCRIPT_SYMOFF,
	SCRIPT_DSO,
	SCRIPT_SRCLINE,
	SCRIPT_BRSTACK,
	SCRIPT_FIELD_COUNT
};

/* Indexed by field. Ends with null. */
extern const char *const script_field_names[];

struct script_options {
	bool fields[SCRIPT_FIELD_COUNT];
	bool nanoseconds;
	bool hide_stacks;
};

/* The fields that perf shows unless told otherwise. */
struct script_options script_default_options(void);

/* Whether the samples of @event hold @field. One that they lack is left out of their lines. */
bool script_event_has(const struct meta_event *event, enum script_field field);

/* Set the first three and leave the rest zeroed. */
struct script {
	FILE *stream;
	const struct meta *meta;
	struct script_options options;

	/* Each site's lines in a stack, made on first use. */
	VEC(struct slice) site_lines;
};

/* Write errors stay on the stream. */
MUST_CHECK struct sonde_error *script_write(struct script *script,
					    const struct named_sample *sample);
void script_free(struct script *script);
