/* The fields of a probe: from arg1, retval and a marker's operands to what tracefs takes. */
#pragma once

#include "event/probe.h"

struct probe_arguments {
	const struct probe_search *search;
	/* All sites of the event, which must come to have the same fields. */
	const struct probe_site *sites;
	size_t site_count;
	/* "[NAME=]VALUE[:TYPE],...", or null for every argument that is known. */
	const char *text;
};

/* Appends " NAME=VALUE:TYPE" for each field at @site. */
MUST_CHECK struct sonde_error *probe_arguments_append(const struct probe_arguments *arguments,
						      const struct probe_site *site,
						      struct buffer *definition);
