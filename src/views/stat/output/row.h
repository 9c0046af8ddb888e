/* How the formats of `sonde stat` word a row. */
#pragma once

#include "count/metric.h"
#include "metric/value.h"
#include "os/cpu_groups.h"

enum {
	STAT_FIELD_BYTES = 128
};

/* For programs: "counted", "not_counted" or "not_supported". */
const char *stat_row_status(const struct count_row *row);

/* For programs: a value times @scale is in this unit. */
const char *stat_row_unit(const struct count_row *row, double *scale);

/* As perf shows it: "123", "0.52" or "<not counted>". Returns the unit. */
const char *stat_row_quantity(const struct count_row *row, char text[STAT_FIELD_BYTES]);

/* "12.3", "<not counted>" or the like. Returns @text. */
const char *stat_result_quantity(const struct metric_result *result, char text[STAT_FIELD_BYTES]);

/* As perf names a thread: "bash-123". Returns @text. */
const char *stat_row_thread(const struct count_row *row, char text[STAT_FIELD_BYTES]);

/* As perf names where a row was counted: "bash-123", "CPU3", "S0-D0-C3" or "". Returns @text. */
const char *stat_row_place(const struct count_row *row, const struct cpu_groups *groups,
			   char text[STAT_FIELD_BYTES]);

/* As perf names its event, with the PMU of a core type: "cpu_core/cycles/". Valid while @name is.
 */
const char *stat_row_event(const struct count_row *row, struct buffer *name);

/* As perf labels a metric, after its unit: "%  tma_retiring". Valid while @label is. */
const char *stat_result_label(const struct metric_result *result, struct buffer *label);

/* Moves a rate to K/sec, M/sec or G/sec. */
struct metric stat_metric_shorten(struct metric metric);
