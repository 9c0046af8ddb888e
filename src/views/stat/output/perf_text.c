/* The text of `perf stat`, for parsers that were written against it. Numbers are as in the C
 * locale. */
#include <inttypes.h>

#include "base/text.h"
#include "count/scale.h"
#include "views/stat/output/row.h"
#include "views/stat/output/writers.h"

enum {
	VALUE_COLUMNS = 18,
	UNIT_COLUMNS = 4,
	EVENT_COLUMNS = 32,
	METRIC_UNIT_COLUMNS = 23,
	PLACE_COLUMNS = 16,
	/* Of the bar of the slowest run, less one. */
	BAR_COLUMNS = 19,
};

static void write_padded(FILE *stream, const char *text, size_t columns)
{
	text_write(stream, text);
	fprintf(stream, "%*s", (int)(columns - MIN(columns, text_width(text))) + 1, "");
}

static void write_place(const struct stat_output *output, const uint64_t *time_ns,
			const struct count_row *row)
{
	const struct cpu_group *group = cpu_groups_find(output->cpu_groups, row->key.cpu);
	char text[STAT_FIELD_BYTES];

	if (time_ns)
		fprintf(output->stream, "%6" PRIu64 ".%09" PRIu64 " ", *time_ns / NS_PER_SECOND,
			*time_ns % NS_PER_SECOND);
	if (*stat_row_place(row, output->cpu_groups, text))
		write_padded(output->stream, text, PLACE_COLUMNS);
	if (group)
		fprintf(output->stream, "%4u ", group->cpu_count);
}

static void write_trust(FILE *stream, struct spread spread, double running_share)
{
	if (spread.count > 1)
		fprintf(stream, "  ( +-%6.2f%% )", spread_error_percent(spread));
	if (running_share < 1)
		fprintf(stream, "  (%.2f%%)", MIN(100 * running_share, 99.99));
	putc('\n', stream);
}

static void write_count(FILE *stream, const struct count_table *table, const struct count_row *row)
{
	struct metric metric = stat_metric_shorten(metric_of_row(table, row));
	CLEANUP(buffer_free) struct buffer name = { 0 };
	char text[STAT_FIELD_BYTES];
	const char *unit = stat_row_quantity(row, text);

	fprintf(stream, "%*s ", VALUE_COLUMNS, text);
	write_padded(stream, unit, UNIT_COLUMNS);
	write_padded(stream, stat_row_event(row, &name), EVENT_COLUMNS);
	if (row->key.cgroup)
		write_padded(stream, row->key.cgroup, 0);
	if (metric.name)
		fprintf(stream, "# %*.*f%s %-*s", 8 - metric.is_percentage, metric.decimals,
			metric.value, metric.is_percentage ? "%" : "", METRIC_UNIT_COLUMNS,
			metric.unit);
	write_trust(stream, spread_of_row(row),
		    row->count.enabled_ns ? count_running_share(&row->count) : 1);
}

static void write_result(FILE *stream, const struct metric_result *result)
{
	CLEANUP(buffer_free) struct buffer label = { 0 };
	char text[STAT_FIELD_BYTES];

	fprintf(stream, "%*s", VALUE_COLUMNS + UNIT_COLUMNS + EVENT_COLUMNS + 3, "");
	if (result->place->key.cgroup)
		write_padded(stream, result->place->key.cgroup, 0);
	fprintf(stream, "# %8s ", stat_result_quantity(result, text));
	text_write(stream, stat_result_label(result, &label));
	write_trust(stream, result->spread,
		    result->value.status == METRIC_COUNTED ? result->value.running_share : 1);
}

static struct sonde_error *write_table(struct stat_output *output, const struct count_table *table,
				       const uint64_t *time_ns)
{
	CLEANUP(vec_free) metric_result_vec results = { 0 };

	if (time_ns && !output->intervals)
		fputs("#           time             counts unit events\n", output->stream);
	TRY(stat_output_metrics(output, table, &results));
	vec_for_each (row, &table->rows) {
		write_place(output, time_ns, row);
		write_count(output->stream, table, row);
	}
	vec_for_each (result, &results) {
		write_place(output, time_ns, result->place);
		write_result(output->stream, result);
	}
	return NULL;
}

static void describe_subject(const struct stat_output *output, struct buffer *subject)
{
	const struct scope *scope = output->scope;
	const int_vec *ids = scope->pids.count ? &scope->pids : &scope->tids;

	if (cpu_set_count(&scope->cpus)) {
		buffer_append_string(subject, "'CPU(s) ");
		cpu_set_format(&scope->cpus, subject);
	} else if (scope_is_system_wide(scope)) {
		buffer_append_string(subject, "'system wide");
	} else if (scope->app) {
		buffer_printf(subject, "'%s", scope->app);
	} else if (ids->count) {
		buffer_printf(subject, "%s id ", scope->pids.count ? "process" : "thread");
		vec_for_each (id, ids)
			buffer_printf(subject, "%c%d", id == ids->items ? '\'' : ',', *id);
	} else {
		for (char *const *word = output->command; word && *word; word++)
			buffer_printf(subject, "%c%s", word == output->command ? '\'' : ' ', *word);
	}
	buffer_append_string(subject, "'");
}

void stat_write_runs(FILE *stream, const struct count_summary *summary)
{
	double mean_ns = spread_of_elapsed(summary).mean;
	uint64_t least_ns = UINT64_MAX, most_ns = 0;

	vec_for_each (run_ns, &summary->elapsed_ns) {
		least_ns = MIN(least_ns, *run_ns);
		most_ns = MAX(most_ns, *run_ns);
	}
	fputs("\n       # Table of individual measurements:\n", stream);
	vec_for_each (run_ns, &summary->elapsed_ns)
		fprintf(stream, "%*.9f (%+.9f) %.*s\n", VALUE_COLUMNS,
			(double)*run_ns / NS_PER_SECOND,
			((double)*run_ns - mean_ns) / NS_PER_SECOND,
			1 + (int)(BAR_COLUMNS * (*run_ns - least_ns) / MAX(most_ns, 1)),
			"####################");
	fputs("\n       # Final result:", stream);
}

static void write_times(const struct stat_output *output, const struct count_summary *summary)
{
	struct spread elapsed = spread_of_elapsed(summary);
	double seconds = elapsed.mean / NS_PER_SECOND, error = spread_error_percent(elapsed);
	FILE *stream = output->stream;

	if (output->lists_runs)
		stat_write_runs(stream, summary);
	if (output->lists_runs || summary->table.rows.count)
		putc('\n', stream);
	if (output->repeated) {
		fprintf(stream, "%*.9f +- %.9f seconds time elapsed  ( +-%6.2f%% )\n\n",
			VALUE_COLUMNS, seconds, seconds * error / 100, error);
		return;
	}
	fprintf(stream, "%*.9f seconds time elapsed\n\n", VALUE_COLUMNS, seconds);
	if (summary->measures_command)
		fprintf(stream, "%*.9f seconds user\n%*.9f seconds sys\n\n\n", VALUE_COLUMNS,
			(double)summary->user_ns / NS_PER_SECOND, VALUE_COLUMNS,
			(double)summary->system_ns / NS_PER_SECOND);
}

static struct sonde_error *write_heading(const struct stat_output *output,
					 const struct count_summary *summary)
{
	CLEANUP(buffer_free) struct buffer subject = { 0 };

	describe_subject(output, &subject);
	fputs("\n Performance counter stats for ", output->stream);
	text_write(output->stream, buffer_string(&subject));
	if (output->repeated)
		fprintf(output->stream, " (%zu runs)", summary->elapsed_ns.count);
	fputs(":\n\n", output->stream);
	return buffer_check(&subject);
}

static struct sonde_error *write_summary(struct stat_output *output,
					 const struct count_summary *summary)
{
	if (output->intervals && !output->sums_up)
		return NULL;
	if (!output->intervals)
		TRY(write_heading(output, summary));
	TRY(write_table(output, &summary->table, NULL));
	write_times(output, summary);
	return NULL;
}

const struct stat_format stat_perf_text_format = { write_table, write_summary };
