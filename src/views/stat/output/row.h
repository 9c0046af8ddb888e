/* How the formats of `sonde stat` word a row. */
#pragma once

#include "count/metric.h"

enum {
	STAT_FIELD_BYTES = 128
};

/* For programs: "counted", "not_counted" or "not_supported". */
const char *stat_row_status(const struct count_row *row);

/* For programs: a value times @scale is in this unit. */
const char *stat_row_unit(const struct count_row *row, double *scale);

/* As perf shows it: "123", "0.52" or "<not counted>". Returns the unit. */
const char *stat_row_quantity(const struct count_row *row, char text[STAT_FIELD_BYTES]);

/* As perf names a thread: "bash-123". Returns @text. */
const char *stat_row_thread(const struct count_row *row, char text[STAT_FIELD_BYTES]);

/* Moves a rate to K/sec, M/sec or G/sec. */
struct metric stat_metric_shorten(struct metric metric);
