/* A comparison as tables for people. */
#include "format/text_table.h"
#include "views/diff/output/writers.h"

/* A mean of smaller counts needs its fraction. */
#define WHOLE_FROM 1000
#define LARGEST_WHOLE 1e19

struct amount amount_cost(double cost, bool is_clock)
{
	struct amount amount;

	if (cost < LARGEST_WHOLE && (is_clock || cost >= WHOLE_FROM || cost == floor(cost)))
		return amount_period((uint64_t)round(cost), is_clock);
	snprintf(amount.text, sizeof(amount.text), "%.4g", cost);
	return amount;
}

struct amount amount_difference(double difference, bool is_clock)
{
	struct amount amount = { "0" };

	if (difference != 0)
		snprintf(amount.text, sizeof(amount.text), "%c%.30s", difference > 0 ? '+' : '-',
			 amount_cost(fabs(difference), is_clock).text);
	return amount;
}

struct amount amount_growth(struct change change)
{
	struct amount amount;

	if (isinf(change_percent(change)))
		return (struct amount){ "new" };
	if (change.cost[BEFORE] > 0 && change.cost[AFTER] == 0)
		return (struct amount){ "gone" };
	snprintf(amount.text, sizeof(amount.text), "%+.1f%%", change_percent(change));
	return amount;
}

#define CHANGE_COLUMNS                                           \
	{ "Before" }, { "After" }, { "Change" }, { "Relative" }, \
	{                                                        \
		""                                               \
	}

static void add_change(struct text_table *table, struct change change, bool is_clock)
{
	for (enum side side = 0; side < SIDES; side++)
		text_table_add(table, amount_cost(change.cost[side], is_clock).text);
	text_table_add(table, amount_difference(change_difference(change), is_clock).text);
	text_table_add(table, amount_growth(change).text);
	text_table_add(table, change_is_noise(change) ? "~" : "");
}

static void add_costs(struct text_table *table, const struct diff *diff,
		      const struct diff_costs *costs, const char *dso, const char *name)
{
	struct change change = diff_change(diff, costs);
	bool is_clock = diff_event(diff, AFTER)->is_clock;

	add_change(table, change, is_clock);
	text_table_add(table, amount_cost(round(change.noise), is_clock).text);
	for (enum side side = 0; side < SIDES; side++)
		text_table_printf(table, "%.2f%%", diff_share(diff, costs, side));
	text_table_add(table, dso);
	text_table_add(table, name);
}

static struct sonde_error *write_diff(FILE *stream, const struct comparison *comparison,
				      const struct diff *diff)
{
	static const struct text_column columns[] = {
		CHANGE_COLUMNS,
		{ "Noise" },
		{ "Share", "before" },
		{ "Share", "after" },
		{ "Library", .keeps_left = true },
		{ "Function", .keeps_left = true },
	};
	CLEANUP(text_table_free) struct text_table table = { columns, ARRAY_SIZE(columns) };
	CLEANUP(vec_free) diff_row_vec rows = { 0 };
	size_t hidden = 0;

	TRY(diff_rank(diff, comparison->children, &rows));
	putc('\n', stream);
	text_write(stream, diff_event(diff, AFTER)->name);
	fprintf(stream, ": %s samples before, %s after; each function %s\n\n",
		amount_count(diff_event(diff, BEFORE)->total.samples).text,
		amount_count(diff_event(diff, AFTER)->total.samples).text,
		comparison->children ? "with what it calls" : "by itself");
	add_costs(&table, diff, &diff->total.items[0], "", "[total]");
	vec_for_each (row, &rows) {
		const struct profile_function *function = &row->function->function;

		if (comparison_shows(comparison, diff, row))
			add_costs(&table, diff, row->costs, function->dso, function->name);
		else
			hidden++;
	}
	TRY(text_table_write(&table, stream));
	if (hidden)
		fprintf(stream, "%s more below %g%%; --percent-limit 0 shows them\n",
			amount_count(hidden).text, comparison->min_percent);
	return NULL;
}

static void add_count(struct text_table *table, const struct stat_diff_row *row)
{
	const struct stat_series *series = row->series[AFTER];
	double difference = change_difference(row->change), noise = row->change.noise;
	bool is_clock = strcmp(series->unit, "ns") == 0, has_unit = *series->unit && !is_clock;

	add_change(table, row->change, is_clock);
	if (isnan(noise))
		text_table_add(table, "unknown");
	else
		text_table_printf(table, "%s to %s",
				  amount_difference(difference - noise, is_clock).text,
				  amount_difference(difference + noise, is_clock).text);
	text_table_printf(table, "%zu, %zu", row->series[BEFORE]->runs.count, series->runs.count);
	text_table_printf(table, "%s%s%s%s%s", series->event, has_unit ? " in " : "",
			  has_unit ? series->unit : "", *series->place ? " on " : "",
			  series->place);
}

static struct sonde_error *write_counts(FILE *stream, const struct comparison *comparison)
{
	static const struct text_column columns[] = {
		CHANGE_COLUMNS, { "95% interval" }, { "Runs" }, { "Event", .keeps_left = true }
	};
	CLEANUP(text_table_free) struct text_table table = { columns, ARRAY_SIZE(columns) };

	vec_for_each (row, &comparison->counts)
		add_count(&table, row);
	putc('\n', stream);
	return text_table_write(&table, stream);
}

struct sonde_error *diff_write_text(FILE *stream, const struct comparison *comparison)
{
	for (enum side side = 0; side < SIDES; side++) {
		fputs(side == BEFORE ? "Before: " : "After:  ", stream);
		text_write(stream, comparison->paths[side]);
		putc('\n', stream);
	}
	if (comparison->counts.count) {
		TRY(write_counts(stream, comparison));
		fputs("\n~ marks a change that is within the noise between runs.\n", stream);
		return NULL;
	}
	vec_for_each (diff, &comparison->diffs)
		TRY(write_diff(stream, comparison, diff));
	fputs("\n~ marks a change that is within sampling noise.\n", stream);
	return NULL;
}
