/* What the samples of tracepoints say: as text, to a filter, and as a weight. */
#pragma once

#include "perfdata/trace/filter.h"
#include "replay/recording.h"
#include "replay/sample_options.h"

/* Set @meta and leave the rest zeroed. It belongs to one thread. */
struct payload_texts {
	const struct meta *meta;
	/* By event. Each is made on first use. */
	VEC(struct event_printer) printers;
};

/* Appends the text of a sample of @task, or nothing if its event has no payload. */
MUST_CHECK struct sonde_error *payload_texts_append(struct payload_texts *texts,
						    const struct origin *origin,
						    const struct task *task, struct cursor raw,
						    struct buffer *text);
void payload_texts_free(struct payload_texts *texts);

/* A zeroed one lets every sample through as it is. */
struct payload_rules {
	bool is_active, weighs;
	struct trace_filter filter;
	/* For each event, those of the filter and then the weight's. A missing one has no name. */
	VEC(struct trace_field) fields;
};

/* Refuses a field that no event of the recording has. */
MUST_CHECK struct sonde_error *payload_rules_init(struct payload_rules *rules,
						  const struct recording *recording,
						  const struct sample_options *options);
void payload_rules_free(struct payload_rules *rules);

/* Whether @sample counts. If it is weighed by a field, that replaces @period. */
bool payload_rules_apply(const struct payload_rules *rules, const struct meta *meta,
			 const struct sample *sample, uint64_t *period);

/* Says that no event has a @kind of field called @name, and which fields there are. */
MAKES_ERROR struct sonde_error *payload_explain_missing(const struct recording *recording,
							const char *kind, const char *name);
