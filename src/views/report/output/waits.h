/* The views of waits that stand in for a report's rows, or go beside them. */
#pragma once

#include "format/json.h"
#include "views/report/output/writers.h"

/* For a report whose @waits is not WAITS_AS_ROWS. */
MUST_CHECK struct sonde_error *report_write_waits_text(FILE *stream, const struct report *report);

/* Writes nothing unless it is WAITS_BY_CAUSE. */
MUST_CHECK struct sonde_error *report_write_waits_json(struct json *json,
						       const struct report *report);
