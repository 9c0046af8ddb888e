/* What Android's simpleperf adds to perf.data: header sections and records of its own. */
#pragma once

#include "perfdata/record.h"

enum {
	SIMPLEPERF_FIRST_FEATURE = 128,
	SIMPLEPERF_FIRST_RECORD = 32768,
};

/* Both pass over what sonde has no use for. */
MUST_CHECK struct sonde_error *simpleperf_read_section(struct meta *meta, uint64_t feature,
						       struct cursor *section);
MUST_CHECK struct sonde_error *simpleperf_read_record(struct meta *meta,
						      const struct record *record);
