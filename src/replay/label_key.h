/* The labels that there are: their names, and what each is read from. */
#pragma once

#include "base/buffer.h"

#define LABEL_STATE "state"
#define LABEL_TRACE "trace"
#define LABEL_RUNNING "running"
#define LABEL_PHASE "phase"
/* Followed by the name of a tracepoint's field. */
#define LABEL_FIELD_PREFIX "field:"
/* What views show, and filters take, for a label that a sample lacks. */
#define LABEL_ABSENT "N/A"

enum {
	LABEL_NAME_BYTES = 72
};

enum label_source {
	LABEL_FROM_MARKER,
	LABEL_FROM_CORE_TYPE,
	LABEL_FROM_COMMAND_LINE,
	LABEL_FROM_CGROUP,
	LABEL_FROM_JOB,
	LABEL_FROM_PHASE,
	LABEL_FROM_TIME,
	LABEL_FROM_DATA_SOURCE,
	LABEL_FROM_DATA_SYMBOL,
	LABEL_FROM_DATA_DSO,
	LABEL_FROM_WAIT,
	LABEL_FROM_FIELD,
	LABEL_FROM_PAYLOAD,
};

struct label_key {
	char name[LABEL_NAME_BYTES];
	char heading[LABEL_NAME_BYTES];
	enum label_source source;
	/* For LABEL_FROM_DATA_SOURCE, an enum source_aspect; for a wait, an enum wait_aspect. */
	unsigned int aspect;
	/* perf's other spelling. May be null. */
	const char *alias;
};

/* All but those of tracepoints' fields. A key with no heading is not shown to users. */
extern const struct label_key label_fixed_keys[];
extern const size_t label_fixed_key_count;

struct label_key label_key_of_field(const char *field);

bool label_key_find(const char *word, struct label_key *key);

/* Appends ", NAME" for each, for a message. */
void label_keys_describe(struct buffer *names);
