/* `sonde stat` for people. */
#include "base/text.h"
#include "count/scale.h"
#include "format/text_table.h"
#include "views/stat/output/row.h"
#include "views/stat/output/writers.h"

enum {
	VALUE_COLUMNS = 18,
	METRIC_UNIT_COLUMNS = 26
};

static const struct text_column columns[] = {
	/* The time of an interval, and the CPU or thread. */
	{ .keeps_left = true },
	{ .keeps_left = true },
	{ .min_width = VALUE_COLUMNS },
	/* The unit, the event, its PMU and its cgroup. */
	{ .keeps_left = true },
	{ .keeps_left = true },
	{ .keeps_left = true },
	{ .keeps_left = true },
	{ .keeps_left = true, .min_width = sizeof(" # 12345678% ") - 1 + METRIC_UNIT_COLUMNS },
	/* How far the figure can be trusted. */
	{ .keeps_left = true },
};

static void add_grouped(struct text_table *table, const struct stat_output *output,
			const char *number)
{
	size_t digits = output->plain_numbers ? 0 : strspn(number, "0123456789"), length = 0;
	char grouped[2 * STAT_FIELD_BYTES];

	for (size_t i = 0; number[i]; i++) {
		if (i && i < digits && (digits - i) % 3 == 0)
			grouped[length++] = ',';
		grouped[length++] = number[i];
	}
	grouped[length] = '\0';
	text_table_add(table, grouped);
}

static void add_place(struct text_table *table, const struct stat_output *output,
		      const struct count_row *row)
{
	char text[STAT_FIELD_BYTES];

	text_table_add(table, stat_row_place(row, output->cpu_groups, text));
}

static void add_metric(struct text_table *table, struct metric metric)
{
	if (metric.name)
		text_table_printf(table, " # %8.*f%s%s", metric.decimals, metric.value,
				  metric.is_percentage ? "% " : "  ", metric.unit);
	else
		text_table_add(table, "");
}

static void add_trust(struct text_table *table, struct spread spread, bool is_idle,
		      double running_share)
{
	char error[32] = "", share[32] = "";

	if (spread.count > 1)
		snprintf(error, sizeof(error), "( +- %5.2f%% )", spread_error_percent(spread));
	if (is_idle)
		strcpy(share, "(idle)");
	else if (running_share < 1)
		/* Rounding must not make an estimate look exact. */
		snprintf(share, sizeof(share), "(ran %.2f%%)", MIN(100 * running_share, 99.99));
	text_table_printf(table, "%s%s%s", error, *error && *share ? " " : "", share);
}

static void add_count(struct text_table *table, const struct stat_output *output,
		      const struct count_table *counts, const struct count_row *row)
{
	char text[STAT_FIELD_BYTES];
	const char *unit = stat_row_quantity(row, text);

	add_place(table, output, row);
	add_grouped(table, output, text);
	text_table_add(table, unit);
	text_table_add(table, row->label.event);
	text_table_add(table, row->key.pmu ?: "");
	text_table_add(table, row->key.cgroup ?: "");
	add_metric(table, stat_metric_shorten(metric_of_row(counts, row)));
	add_trust(table, spread_of_row(row), row->label.supported && !row->count.enabled_ns,
		  count_running_share(&row->count));
}

static void add_result(struct text_table *table, const struct stat_output *output,
		       const struct metric_result *result)
{
	const struct named_metric *metric = result->chosen.metric;
	bool is_child = result->chosen.node && result->chosen.node->parent;
	char text[STAT_FIELD_BYTES];

	add_place(table, output, result->place);
	add_grouped(table, output, stat_result_quantity(result, text));
	text_table_add(table, metric->definition.unit);
	text_table_printf(table, "%s%s", is_child ? "  " : "", metric->definition.name);
	text_table_add(table, core_type_label(metric->core) ?: "");
	text_table_add(table, result->place->key.cgroup ?: "");
	text_table_add(table, "");
	add_trust(table, result->spread, false,
		  result->value.status == METRIC_COUNTED ? result->value.running_share : 1);
}

/* @time is the first column, or empty. The events behind metrics are left to the other formats. */
static struct sonde_error *write_table(const struct stat_output *output,
				       const struct count_table *counts, const char *time)
{
	CLEANUP(text_table_free)
	struct text_table table = { columns, ARRAY_SIZE(columns), .is_tight = true };
	CLEANUP(vec_free) metric_result_vec results = { 0 };

	TRY(stat_output_metrics(output, counts, &results));
	vec_for_each (row, &counts->rows) {
		if (output->metrics && row->key.request >= output->metrics->first_request)
			continue;
		text_table_add(&table, time);
		add_count(&table, output, counts, row);
	}
	vec_for_each (result, &results) {
		text_table_add(&table, time);
		add_result(&table, output, result);
	}
	return text_table_write(&table, output->stream);
}

static struct sonde_error *write_interval(struct stat_output *output,
					  const struct count_table *table, const uint64_t *time_ns)
{
	char time[STAT_FIELD_BYTES];

	snprintf(time, sizeof(time), "%10.3f s", (double)*time_ns / NS_PER_SECOND);
	return write_table(output, table, time);
}

static void write_heading(const struct stat_output *output, const struct count_summary *summary)
{
	size_t runs = summary->elapsed_ns.count;

	fputs("\n Counts for ", output->stream);
	text_write(output->stream, output->subject);
	if (runs > 1)
		fprintf(output->stream, ", mean of %zu runs", runs);
	if (summary->executions > runs)
		fprintf(output->stream, " (started %zu times)", summary->executions);
	fputs(":\n\n", output->stream);
}

static void write_seconds(FILE *stream, double time_ns, const char *what)
{
	fprintf(stream, "\n%*.6f seconds %s", VALUE_COLUMNS, time_ns / NS_PER_SECOND, what);
}

static struct sonde_error *write_verdict(const struct stat_output *output,
					 const struct count_table *table)
{
	CLEANUP(buffer_free) struct buffer sentence = { 0 };
	struct topdown_shares shares;

	TRY(topdown_evaluate(output->metrics, table, &shares));
	topdown_explain(&shares, &sentence);
	fputc(' ', output->stream);
	text_write(output->stream, buffer_string(&sentence));
	fputc('\n', output->stream);
	return buffer_check(&sentence);
}

static struct sonde_error *write_summary(struct stat_output *output,
					 const struct count_summary *summary)
{
	struct spread elapsed = spread_of_elapsed(summary);
	FILE *stream = output->stream;

	write_heading(output, summary);
	TRY(write_table(output, &summary->table, ""));
	if (output->lists_runs)
		stat_write_runs(stream, summary);
	write_seconds(stream, elapsed.mean, "elapsed");
	if (elapsed.count > 1)
		fprintf(stream, "  ( +- %5.2f%% )", spread_error_percent(elapsed));
	if (summary->measures_command) {
		write_seconds(stream, (double)summary->user_ns / (double)elapsed.count, "user");
		write_seconds(stream, (double)summary->system_ns / (double)elapsed.count, "sys");
	}
	if (summary->uncounted_ns)
		write_seconds(stream, (double)summary->uncounted_ns,
			      "of these not counted: set-user-ID programs, or exits");
	fputs("\n\n", stream);
	return output->metrics && output->metrics->has_topdown
		       ? write_verdict(output, &summary->table)
		       : NULL;
}

const struct stat_format stat_text_format = { write_interval, write_summary };
