/*
 * What a sample says beside its stack, as names with text for values. Each label is a sort key and
 * a filter. The text is made once for each distinct set of values.
 */
#pragma once

#include "perfdata/phase_fact.h"
#include "perfdata/trace_format.h"
#include "replay/label_key.h"
#include "replay/payloads.h"
#include "replay/process_labels.h"
#include "replay/recording.h"
#include "replay/sample_options.h"
#include "replay/site.h"
#include "replay/wait_labels.h"

struct label_set {
	/* One for each key. Null where the sample has no such label. */
	const char *const *values;
	/* It passes the filter. */
	bool is_wanted;
};

/* A key's field in the payload of one event. */
struct bound_field {
	bool is_present;
	struct trace_field field;
};

/* What a label's text is made from. Equal origins make equal text. */
struct label_origin {
	/* As wide as the number on any machine, so that the two are compared with no padding. */
	union {
		const void *object;
		uint64_t word;
	};
	uint64_t number;
};

/* What was not sampled has no time of its own, except in a job's continuous profile. */
static inline bool sample_is_of_whole_run(const struct sample *sample, const struct site *leaf)
{
	return leaf->type.marker == MARKER_NOT_SAMPLED && !sample->cgroup_id;
}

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
