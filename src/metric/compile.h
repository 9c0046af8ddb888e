/* From a metric's definition to a formula whose names are a core's events and other metrics. */
#pragma once

#include "metric/core_type.h"
#include "metric/formula.h"

/* A variable of a formula. With neither pointer, it is the elapsed time. */
struct metric_input {
	const struct core_event *event;
	struct named_metric *metric;
	/* For the time: how many nanoseconds its unit has. */
	uint64_t unit_ns;
	/* For an event, once metric/groups.h has placed it: its group, and then its request. */
	size_t group;
	size_t request;
};

enum {
	METRIC_INPUT_LIMIT = 256
};

struct named_metric {
	struct core_type *core;
	struct vendor_metric definition;
	const struct formula *formula;
	VEC(struct metric_input) inputs;
	bool is_placed;
};

/* Owns every metric that has been compiled, so that each is compiled and counted once. */
typedef VEC(struct named_metric *) named_metric_vec;

void named_metrics_free(named_metric_vec *compiled);

/* The error says why @core cannot have this metric. */
MUST_CHECK struct sonde_error *metric_compile(named_metric_vec *compiled, struct core_type *core,
					      const struct vendor_metric *definition,
					      struct named_metric **metric);

typedef struct sonde_error *metric_event_visitor(void *context, const struct core_event *event);

/* Visits the events of @metric and of those that it is made of, some maybe more than once. */
MUST_CHECK struct sonde_error *metric_for_each_event(const struct named_metric *metric,
						     metric_event_visitor *visit, void *context);
