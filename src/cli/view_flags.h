/* Flags that the commands which show a profile have in common. */
#pragma once

#include "cli/command.h"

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
