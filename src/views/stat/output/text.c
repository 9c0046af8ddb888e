/* `sonde stat` for people. */
#include "base/text.h"
#include "count/scale.h"
#include "views/stat/output/row.h"
#include "views/stat/output/writers.h"

enum {
	VALUE_COLUMNS = 18,
	METRIC_UNIT_COLUMNS = 26
};

/* Pads with spaces only when more text follows, so that no line ends in them. */
struct line {
	FILE *stream;
	size_t owed_spaces;
};

struct widths {
	size_t place;
	size_t unit;
	size_t event;
	size_t pmu;
	size_t cgroup;
};

static FILE *line_stream(struct line *line)
{
	fprintf(line->stream, "%*s", (int)TAKE(line->owed_spaces), "");
	return line->stream;
}

/* Left-aligned, with a space after it. A column of no width is left out. */
static void line_cell(struct line *line, const char *text, size_t columns)
{
	if (*text)
		text_write(line_stream(line), text);
	if (columns)
		line->owed_spaces += columns - MIN(columns, text_width(text)) + 1;
}

static void write_grouped(struct line *line, const char *number)
{
	size_t digits = strspn(number, "0123456789");
	size_t width = strlen(number) + (digits ? (digits - 1) / 3 : 0);

	line->owed_spaces += VALUE_COLUMNS - MIN(width, VALUE_COLUMNS);
	for (size_t i = 0; number[i]; i++) {
		if (i && i < digits && (digits - i) % 3 == 0)
			putc(',', line->stream);
		putc(number[i], line_stream(line));
	}
	line->owed_spaces++;
}

static const char *place_of(const struct count_row *row, char text[STAT_FIELD_BYTES])
{
	if (row->key.tid >= 0)
		return stat_row_thread(row, text);
	if (row->key.cpu < 0)
		return "";
	snprintf(text, STAT_FIELD_BYTES, "CPU%d", row->key.cpu);
	return text;
}

static struct widths measure_widths(const struct count_table *table)
{
	struct widths widths = { 0 };
	char text[STAT_FIELD_BYTES];

	vec_for_each (row, &table->rows) {
		widths.place = MAX(widths.place, text_width(place_of(row, text)));
		widths.unit = MAX(widths.unit, text_width(stat_row_quantity(row, text)));
		widths.event = MAX(widths.event, text_width(row->label.event));
		widths.pmu = MAX(widths.pmu, text_width(row->key.pmu ?: ""));
		widths.cgroup = MAX(widths.cgroup, text_width(row->key.cgroup ?: ""));
	}
	return widths;
}

static void write_metric(struct line *line, struct metric metric)
{
	line->owed_spaces++;
	if (!metric.name) {
		line->owed_spaces += strlen("# 12345678% ") + METRIC_UNIT_COLUMNS + 1;
		return;
	}
	fprintf(line_stream(line), "# %8.*f%c ", metric.decimals, metric.value,
		metric.is_percentage ? '%' : ' ');
	line_cell(line, metric.unit, METRIC_UNIT_COLUMNS);
}

static void write_trust(struct line *line, const struct count_row *row)
{
	const struct sonde_count *count = &row->count;
	struct spread spread = spread_of_row(row);

	if (spread.count > 1) {
		fprintf(line_stream(line), "( +- %5.2f%% )", spread_error_percent(spread));
		line->owed_spaces++;
	}
	if (row->label.supported && !count->enabled_ns)
		fputs("(idle)", line_stream(line));
	else if (count->running_ns < count->enabled_ns)
		/* Rounding must not make an estimate look exact. */
		fprintf(line_stream(line), "(ran %.2f%%)",
			MIN(100 * count_running_share(count), 99.99));
}

/* @time is the first column, or empty. */
static void write_table(FILE *stream, const struct count_table *table, const char *time)
{
	struct widths widths = measure_widths(table);
	char text[STAT_FIELD_BYTES];

	vec_for_each (row, &table->rows) {
		struct line line = { .stream = stream };

		line_cell(&line, time, strlen(time));
		line_cell(&line, place_of(row, text), widths.place);

		const char *unit = stat_row_quantity(row, text);
		write_grouped(&line, text);
		line_cell(&line, unit, widths.unit);
		line_cell(&line, row->label.event, widths.event);
		line_cell(&line, row->key.pmu ?: "", widths.pmu);
		line_cell(&line, row->key.cgroup ?: "", widths.cgroup);
		write_metric(&line, stat_metric_shorten(metric_of_row(table, row)));
		write_trust(&line, row);
		putc('\n', stream);
	}
}

static void write_interval(struct stat_output *output, const struct count_table *table,
			   const uint64_t *time_ns)
{
	char time[STAT_FIELD_BYTES];

	snprintf(time, sizeof(time), "%10.3f s", (double)*time_ns / NS_PER_SECOND);
	write_table(output->stream, table, time);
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

static struct sonde_error *write_summary(struct stat_output *output,
					 const struct count_summary *summary)
{
	struct spread elapsed = spread_of_elapsed(summary);
	FILE *stream = output->stream;

	write_heading(output, summary);
	write_table(stream, &summary->table, "");
	write_seconds(stream, elapsed.mean, "elapsed");
	if (elapsed.count > 1)
		fprintf(stream, "  ( +- %5.2f%% )", spread_error_percent(elapsed));
	if (summary->measures_command) {
		write_seconds(stream, (double)summary->user_ns / (double)elapsed.count, "user");
		write_seconds(stream, (double)summary->system_ns / (double)elapsed.count, "sys");
	}
	fputs("\n\n", stream);
	return NULL;
}

const struct stat_format stat_text_format = { write_interval, write_summary };
