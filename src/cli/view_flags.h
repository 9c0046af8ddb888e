/* Flags that the commands which show a profile have in common. */
#pragma once

#include "cli/command.h"
#include "cli/perf_flags.h"
#include "views/report/output/writers.h"

/* The field is a string, for event_choose(). */
#define EVENT_FLAG(offset)                                                        \
	{                                                                         \
		'e', "event", "NAME", FLAG_STRING, offset, "show only this event" \
	}

#define WEIGHT_FLAG(offset)                                                               \
	{                                                                                 \
		0, "weight", "KIND", FLAG_CHOICE, offset,                                 \
			"what samples are weighed by, the first by default", view_weights \
	}

extern const char *const view_weights[];

/* Into a struct sort_keys. */
MUST_CHECK flag_parser view_parse_sort;

/* perf's "graph,0.5,caller", with any of the parts left out, into a struct graph_choice. */
MUST_CHECK flag_parser view_parse_graph;

struct graph_choice {
	struct graph_options options;
	bool is_given;
	/* A graph is wanted, but the order was left to the other flags. */
	bool lacks_order;
};

/* Puts what perf's flags say of a table into @report. @extra_keys are those of "-F +KEY". */
MUST_CHECK struct sonde_error *view_apply_layout(const struct perf_options *perf,
						 struct report *report, struct buffer *extra_keys);

static inline bool view_needs_columns(const struct report_layout *layout)
{
	return layout->separator || layout->is_hierarchy || layout->is_grouped;
}
