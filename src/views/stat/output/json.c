/* `sonde stat` as one JSON document, with or without intervals. */
#include "views/stat/output/row.h"
#include "views/stat/output/writers.h"

static void write_count(struct json *json, const struct sonde_count *count)
{
	if (count->running_ns)
		json_u64(json, "value", count->value);
	else
		json_null(json, "value");
	json_u64(json, "raw", count->raw);
	json_u64(json, "enabled_ns", count->enabled_ns);
	json_u64(json, "running_ns", count->running_ns);
	if (count->unestimated_ns)
		json_u64(json, "unestimated_ns", count->unestimated_ns);
}

static void write_key(struct json *json, const struct count_row *row, unsigned int split)
{
	if (split & SPLIT_CGROUP)
		json_string(json, "cgroup", row->key.cgroup);
	if (split & SPLIT_THREAD) {
		json_i64(json, "tid", row->key.tid);
		json_string(json, "comm", row->label.thread_name);
	}
	if (split & SPLIT_CPU)
		json_i64(json, "cpu", row->key.cpu);
	if (split & SPLIT_CORE_TYPE)
		json_string(json, "pmu", row->key.pmu);
}

static void write_unit(struct json *json, const struct count_row *row)
{
	double scale;
	const char *unit = stat_row_unit(row, &scale);

	if (*unit)
		json_string(json, "unit", unit);
	if (scale != 1)
		json_double(json, "scale", scale);
}

static void write_metric(struct json *json, struct metric metric)
{
	if (!metric.name)
		return;
	json_string(json, "metric", metric.name);
	json_double(json, "metric_value", metric.value);
}

static void write_runs(struct json *json, const struct count_row *row)
{
	struct spread spread = spread_of_row(row);

	if (spread.count > 1)
		json_double(json, "stddev", spread_deviation(spread));
	else
		json_null(json, "stddev");
	json_begin_array(json, "values");
	vec_for_each (run, &row->runs) {
		if (run->running_ns)
			json_u64(json, NULL, run->value);
		else
			json_null(json, NULL);
	}
	json_end_array(json);
}

static void write_table(struct stat_output *output, const struct count_table *table)
{
	struct json *json = &output->json;

	json_u64(json, "elapsed_ns", table->elapsed_ns);
	json_begin_array(json, "counters");
	vec_for_each (row, &table->rows) {
		json_begin_object(json, NULL);
		json_string(json, "event", row->label.event);
		write_key(json, row, output->split);
		json_string(json, "status", stat_row_status(row));
		write_count(json, &row->count);
		write_unit(json, row);
		write_metric(json, metric_of_row(table, row));
		if (output->repeated)
			write_runs(json, row);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_interval(struct stat_output *output, const struct count_table *table,
			   const uint64_t *time_ns)
{
	if (!output->intervals) {
		output->json = json_begin_document(output->stream);
		json_begin_array(&output->json, "intervals");
	}
	json_begin_object(&output->json, NULL);
	json_u64(&output->json, "time_ns", *time_ns);
	write_table(output, table);
	json_end_object(&output->json);
}

static void write_command(struct json *json, const struct count_summary *summary)
{
	if (summary->measures_command) {
		json_u64(json, "user_ns", summary->user_ns / summary->elapsed_ns.count);
		json_u64(json, "system_ns", summary->system_ns / summary->elapsed_ns.count);
	}
	json_u64(json, "executions", summary->executions);
	json_i64(json, "exit_status", summary->exit_status);
}

static struct sonde_error *write_summary(struct stat_output *output,
					 const struct count_summary *summary)
{
	CLEANUP(vec_free) string_vec warnings = { 0 };
	struct json *json = &output->json;

	TRY(notes_list(output->notes, &warnings));
	if (output->intervals)
		json_end_array(json);
	else
		*json = json_begin_document(output->stream);

	json_string(json, "subject", output->subject);
	if (output->target)
		json_string(json, "target", output->target);
	write_table(output, &summary->table);
	if (output->repeated) {
		json_u64(json, "runs", summary->elapsed_ns.count);
		json_begin_array(json, "elapsed_values_ns");
		vec_for_each (elapsed_ns, &summary->elapsed_ns)
			json_u64(json, NULL, *elapsed_ns);
		json_end_array(json);
	}
	if (summary->executions)
		write_command(json, summary);
	json_begin_array(json, "warnings");
	vec_for_each (warning, &warnings)
		json_string(json, NULL, *warning);
	json_end_array(json);
	json_end_object(json);
	return NULL;
}

const struct stat_format stat_json_format = { write_interval, write_summary };
