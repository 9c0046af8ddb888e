#include "views/stat/output/perf_json.h"

#include <inttypes.h>
#include <math.h>

#include "count/scale.h"
#include "views/stat/output/row.h"

static void write_quoted(FILE *stream, const char *text)
{
	json_string(&(struct json){ stream, .compact = true }, NULL, text);
}

/* Returns the stream, for the value. */
static FILE *member(struct perf_json *line, const char *key)
{
	fputs(line->has_members ? ", " : "{", line->stream);
	line->has_members = true;
	write_quoted(line->stream, key);
	fputs(" : ", line->stream);
	return line->stream;
}

void perf_json_string(struct perf_json *line, const char *key, const char *value)
{
	write_quoted(member(line, key), value);
}

struct perf_json perf_json_begin(const struct stat_output *output, const uint64_t *time_ns,
				 const struct count_row *row)
{
	const struct cpu_group *group = cpu_groups_find(output->cpu_groups, row->key.cpu);
	struct perf_json line = { output->stream };
	char text[STAT_FIELD_BYTES];

	if (time_ns)
		fprintf(member(&line, "interval"), "%" PRIu64 ".%09" PRIu64,
			*time_ns / NS_PER_SECOND, *time_ns % NS_PER_SECOND);
	if (group) {
		perf_json_string(&line, output->cpu_groups->kind, group->name);
		fprintf(member(&line, "counters"), "%u", group->cpu_count);
	} else if (row->key.cpu >= 0) {
		fprintf(member(&line, "cpu"), "\"%d\"", row->key.cpu);
	}
	if (row->key.tid >= 0)
		perf_json_string(&line, "thread", stat_row_thread(row, text));
	return line;
}

void perf_json_end(struct perf_json *line)
{
	fputs(line->has_members ? "}\n" : "{}\n", line->stream);
}

static void write_metric(struct perf_json *line, double value, const char *unit)
{
	fprintf(member(line, "metric-value"), "\"%f\"", value);
	perf_json_string(line, "metric-unit", unit);
}

static void write_count(const struct stat_output *output, const struct count_table *table,
			const uint64_t *time_ns, const struct count_row *row)
{
	struct metric metric = stat_metric_shorten(metric_of_row(table, row));
	double scale = count_row_is_clock(row) ? 1.0 / NS_PER_MS : row->label.scale;
	struct perf_json line = perf_json_begin(output, time_ns, row);
	CLEANUP(buffer_free) struct buffer name = { 0 };
	char text[STAT_FIELD_BYTES];
	const char *unit = stat_row_quantity(row, text);

	if (count_row_status(row) == SONDE_COUNTED)
		snprintf(text, sizeof(text), "%f", (double)row->count.value * scale);
	perf_json_string(&line, "counter-value", text);
	perf_json_string(&line, "unit", unit);
	perf_json_string(&line, "event", stat_row_event(row, &name));
	if (row->key.cgroup)
		perf_json_string(&line, "cgroup", row->key.cgroup);
	if (output->repeated)
		fprintf(member(&line, "variance"), "%.2f",
			spread_error_percent(spread_of_row(row)));
	fprintf(member(&line, "event-runtime"), "%" PRIu64, row->count.running_ns);
	fprintf(member(&line, "pcnt-running"), "%.2f", 100 * count_running_share(&row->count));
	if (metric.name)
		write_metric(&line, metric.value, metric.unit);
	perf_json_end(&line);
}

static void write_result(const struct stat_output *output, const uint64_t *time_ns,
			 const struct metric_result *result)
{
	struct perf_json line = perf_json_begin(output, time_ns, result->place);
	CLEANUP(buffer_free) struct buffer label = { 0 };

	if (result->place->key.cgroup)
		perf_json_string(&line, "cgroup", result->place->key.cgroup);
	write_metric(&line, result->value.status == METRIC_COUNTED ? result->value.value : NAN,
		     stat_result_label(result, &label));
	perf_json_end(&line);
}

static struct sonde_error *write_table(struct stat_output *output, const struct count_table *table,
				       const uint64_t *time_ns)
{
	CLEANUP(vec_free) metric_result_vec results = { 0 };

	TRY(stat_output_metrics(output, table, &results));
	vec_for_each (row, &table->rows)
		write_count(output, table, time_ns, row);
	vec_for_each (result, &results)
		write_result(output, time_ns, result);
	return NULL;
}

static struct sonde_error *write_summary(struct stat_output *output,
					 const struct count_summary *summary)
{
	return output->intervals && !output->sums_up ? NULL
						     : write_table(output, &summary->table, NULL);
}

const struct stat_format stat_perf_json_format = { write_table, write_summary };
