#include "views/stat/output/row.h"

#include <inttypes.h>

const char *stat_row_status(const struct count_row *row)
{
	static const char *const names[] = { [SONDE_COUNTED] = "counted",
					     [SONDE_NOT_COUNTED] = "not_counted",
					     [SONDE_NOT_SUPPORTED] = "not_supported" };

	return names[count_row_status(row)];
}

const char *stat_row_unit(const struct count_row *row, double *scale)
{
	*scale = count_row_is_clock(row) ? 1 : row->label.scale;
	return count_row_is_clock(row) ? "ns" : row->label.unit;
}

const char *stat_row_quantity(const struct count_row *row, char text[STAT_FIELD_BYTES])
{
	double scale = count_row_is_clock(row) ? 1.0 / NS_PER_MS : row->label.scale;
	enum sonde_count_status status = count_row_status(row);

	if (status != SONDE_COUNTED)
		snprintf(text, STAT_FIELD_BYTES, "<not %s>",
			 status == SONDE_NOT_COUNTED ? "counted" : "supported");
	else if (scale == 1)
		snprintf(text, STAT_FIELD_BYTES, "%" PRIu64, row->count.value);
	else
		snprintf(text, STAT_FIELD_BYTES, "%.2f", (double)row->count.value * scale);
	return count_row_is_clock(row) ? "msec" : row->label.unit;
}

const char *stat_row_thread(const struct count_row *row, char text[STAT_FIELD_BYTES])
{
	snprintf(text, STAT_FIELD_BYTES, "%.64s-%d", row->label.thread_name ?: "", row->key.tid);
	return text;
}

struct metric stat_metric_shorten(struct metric metric)
{
	static const char *const units[] = { "/sec", "K/sec", "M/sec", "G/sec" };

	if (!metric.name || strcmp(metric.unit, units[0]) != 0)
		return metric;
	for (size_t i = 1; i < ARRAY_SIZE(units) && metric.value >= 1000; i++) {
		metric.value /= 1000;
		metric.unit = units[i];
	}
	return metric;
}
