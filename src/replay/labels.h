/*
 * What a sample says beside its stack, as names with text for values. Each label is a sort key and
 * a filter. The text is made once for each distinct set of values.
 */
#pragma once

#include "base/buffer.h"
#include "perfdata/phase_fact.h"
#include "replay/payloads.h"
#include "replay/process_labels.h"
#include "replay/recording.h"
#include "replay/sample_options.h"
#include "replay/site.h"
#include "replay/wait_labels.h"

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

bool label_key_find(const char *word, struct label_key *key);

/* Appends ", NAME" for each, for a message. */
void label_keys_describe(struct buffer *names);

struct label_set {
	/* One for each key. Null where the sample has no such label. */
	const char *const *values;
	/* It passes the filter. */
	bool is_wanted;
};

/* A zeroed one can be freed. It belongs to one thread. */
struct labeller {
	/* The options' own, in their order, and then those that only the filter needs. */
	VEC(struct label_key) keys;
	size_t kept_count;
	VEC(struct label_set) sets;

	const struct recording *recording;
	const struct sample_filter *filter;
	uint64_t time_quantum_ns;
	bool needs_data;
	struct process_labels processes;
	struct wait_labeller waits;
	struct phase_index phases;
	/* For each event, one for each key. */
	VEC(struct bound_field) fields;
	/* Numbers the sets by what their values are made from, which is cheaper than their text. */
	struct intern_table origins;
	VEC(struct label_origin) origin;
	struct intern_table texts;
	struct payload_texts payloads;
	struct buffer text;
};

/* Refuses a label that the recording cannot have. */
MUST_CHECK struct sonde_error *labeller_init(struct labeller *labeller,
					     const struct recording *recording,
					     const struct sample_options *options);
void labeller_free(struct labeller *labeller);

/* Whether the filter's choice of jobs lets @sample through. */
MUST_CHECK struct sonde_error *labeller_choose(struct labeller *labeller,
					       const struct sample *sample, bool *is_chosen);

/* Yields an index into labeller->sets. There must be some key. */
MUST_CHECK struct sonde_error *labeller_label(struct labeller *labeller,
					      const struct sample *sample, const struct task *task,
					      const struct site *leaf, uint32_t *set);
