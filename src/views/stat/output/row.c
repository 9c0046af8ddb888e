#include "views/stat/output/row.h"

#include <inttypes.h>
#include <math.h>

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

const char *stat_result_quantity(const struct metric_result *result, char text[STAT_FIELD_BYTES])
{
	static const char *const excuses[] = { [METRIC_UNDEFINED] = "<undefined>",
					       [METRIC_NOT_COUNTED] = "<not counted>",
					       [METRIC_NOT_SUPPORTED] = "<not supported>" };
	double value = result->value.value;

	if (result->value.status != METRIC_COUNTED)
		snprintf(text, STAT_FIELD_BYTES, "%s", excuses[result->value.status]);
	else if (result->chosen.node)
		snprintf(text, STAT_FIELD_BYTES, "%.1f", value);
	/* Vendors have ratios, such as misses per instruction, that three decimals would hide. */
	else if (value && (fabs(value) < 0.1 || fabs(value) > 1e18))
		snprintf(text, STAT_FIELD_BYTES, "%.3g", value);
	else
		snprintf(text, STAT_FIELD_BYTES, "%.3f", value);
	return text;
}

const char *stat_row_thread(const struct count_row *row, char text[STAT_FIELD_BYTES])
{
	snprintf(text, STAT_FIELD_BYTES, "%.64s-%d", row->label.thread_name ?: "", row->key.tid);
	return text;
}

const char *stat_row_place(const struct count_row *row, const struct cpu_groups *groups,
			   char text[STAT_FIELD_BYTES])
{
	const struct cpu_group *group = cpu_groups_find(groups, row->key.cpu);

	if (row->key.tid >= 0)
		return stat_row_thread(row, text);
	if (row->key.cpu >= 0 && !group)
		snprintf(text, STAT_FIELD_BYTES, "CPU%d", row->key.cpu);
	else
		snprintf(text, STAT_FIELD_BYTES, "%s", group ? group->name : "");
	return text;
}

const char *stat_row_event(const struct count_row *row, struct buffer *name)
{
	if (!row->key.pmu || strchr(row->label.event, '/'))
		return row->label.event;
	buffer_printf(name, "%s/%s/", row->key.pmu, row->label.event);
	return buffer_string(name);
}

const char *stat_result_label(const struct metric_result *result, struct buffer *label)
{
	const struct named_metric *metric = result->chosen.metric;
	const char *pmu = core_type_label(metric->core);

	buffer_printf(label, pmu ? "%s  %s/%s/" : "%s  %s%s", metric->definition.unit, pmu ?: "",
		      metric->definition.name);
	return buffer_string(label);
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
