/* `sonde stat` as one JSON document, with or without intervals. */
#include <math.h>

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

static void write_key(struct json *json, const struct count_row *row,
		      const struct cpu_groups *groups, unsigned int split)
{
	const struct cpu_group *group = cpu_groups_find(groups, row->key.cpu);

	if (split & SPLIT_CGROUP)
		json_string(json, "cgroup", row->key.cgroup);
	if (split & SPLIT_THREAD) {
		json_i64(json, "tid", row->key.tid);
		json_string(json, "comm", row->label.thread_name);
	}
	if (split & SPLIT_CPU)
		json_i64(json, "cpu", row->key.cpu);
	if (group) {
		json_string(json, groups->kind, group->name);
		json_u64(json, "cpu_count", group->cpu_count);
	}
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

static void write_result(struct stat_output *output, const struct metric_result *result)
{
	const struct named_metric *metric = result->chosen.metric;
	const struct topdown_node *node = result->chosen.node;
	struct json *json = &output->json;

	json_begin_object(json, NULL);
	json_string(json, "name", metric->definition.name);
	write_key(json, result->place, output->cpu_groups, output->split & ~SPLIT_CORE_TYPE);
	if (core_type_label(metric->core))
		json_string(json, "pmu", core_type_label(metric->core));
	json_string(json, "status", metric_status_names[result->value.status]);
	json_double(json, "value", result->value.value);
	json_string(json, "unit", metric->definition.unit);
	json_double(json, "running_share", result->value.running_share);
	if (node)
		json_u64(json, "level", node->parent ? 2 : 1);
	if (node && node->parent)
		json_string(json, "parent", node->parent->name);
	if (output->repeated)
		json_double(json, "stddev",
			    result->spread.count > 1 ? spread_deviation(result->spread) : NAN);
	json_end_object(json);
}

static struct sonde_error *write_metrics(struct stat_output *output,
					 const struct count_table *table)
{
	CLEANUP(vec_free) metric_result_vec results = { 0 };

	TRY(stat_output_metrics(output, table, &results));
	json_begin_array(&output->json, "metrics");
	vec_for_each (result, &results)
		write_result(output, result);
	json_end_array(&output->json);
	return NULL;
}

static struct sonde_error *write_verdict(struct stat_output *output,
					 const struct count_table *table)
{
	CLEANUP(buffer_free) struct buffer sentence = { 0 };
	struct json *json = &output->json;
	struct topdown_shares shares;

	TRY(topdown_evaluate(output->metrics, table, &shares));
	topdown_explain(&shares, &sentence);

	const struct topdown_node *bottleneck = topdown_bottleneck(&shares);
	json_begin_object(json, "topdown");
	json_string(json, "bottleneck", bottleneck ? bottleneck->name : NULL);
	if (shares.core_type)
		json_string(json, "pmu", shares.core_type);
	json_string(json, "verdict", buffer_string(&sentence));
	json_end_object(json);
	return buffer_check(&sentence);
}

static struct sonde_error *write_table(struct stat_output *output, const struct count_table *table)
{
	struct json *json = &output->json;

	json_u64(json, "elapsed_ns", table->elapsed_ns);
	json_begin_array(json, "counters");
	vec_for_each (row, &table->rows) {
		json_begin_object(json, NULL);
		json_string(json, "event", row->label.event);
		write_key(json, row, output->cpu_groups, output->split);
		json_string(json, "status", stat_row_status(row));
		write_count(json, &row->count);
		write_unit(json, row);
		write_metric(json, metric_of_row(table, row));
		if (output->repeated)
			write_runs(json, row);
		json_end_object(json);
	}
	json_end_array(json);
	return output->metrics ? write_metrics(output, table) : NULL;
}

static struct sonde_error *write_interval(struct stat_output *output,
					  const struct count_table *table, const uint64_t *time_ns)
{
	if (!output->intervals) {
		output->json = json_begin_document(output->stream);
		json_begin_array(&output->json, "intervals");
	}
	json_begin_object(&output->json, NULL);
	json_u64(&output->json, "time_ns", *time_ns);
	TRY(write_table(output, table));
	json_end_object(&output->json);
	return NULL;
}

static void write_command(struct json *json, const struct count_summary *summary)
{
	if (summary->measures_command) {
		json_u64(json, "user_ns", summary->user_ns / summary->elapsed_ns.count);
		json_u64(json, "system_ns", summary->system_ns / summary->elapsed_ns.count);
	}
	if (summary->uncounted_ns)
		json_u64(json, "uncounted_ns", summary->uncounted_ns);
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
	TRY(write_table(output, &summary->table));
	if (output->metrics && output->metrics->has_topdown)
		TRY(write_verdict(output, &summary->table));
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
