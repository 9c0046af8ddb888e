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

static void add_computed(struct text_table *table, enum computation_method method, double figure)
{
	if (isnan(figure))
		text_table_add(table, "N/A");
	else if (method == COMPUTE_RATIO)
		text_table_printf(table, "%.6f", figure);
	else if (method == COMPUTE_WDIFF)
		text_table_printf(table, "%.0f", figure);
	else
		text_table_printf(table, "%+.2f%%", figure);
}

static void add_costs(struct text_table *table, const struct comparison *comparison,
		      const struct diff *diff, const struct diff_costs *costs, const char *dso,
		      const char *name)
{
	const struct computation *computation = &comparison->computation;
	struct change change = diff_change(diff, costs);
	bool is_clock = diff_event(diff, AFTER)->is_clock;

	add_change(table, change, is_clock);
	text_table_add(table, amount_cost(round(change.noise), is_clock).text);
	for (enum side side = 0; side < SIDES; side++)
		text_table_printf(table, "%.2f%%", diff_share(diff, costs, side));
	if (computation->method != COMPUTE_NOTHING)
		add_computed(table, computation->method,
			     computation_apply(computation, diff, costs));
	if (comparison->options->key == DIFF_BY_FUNCTION)
		text_table_add(table, dso);
	text_table_add(table, name);
}

typedef VEC(struct text_column) column_vec;

static struct sonde_error *choose_columns(const struct comparison *comparison, column_vec *columns)
{
	static const struct text_column costs[] = {
		CHANGE_COLUMNS, { "Noise" }, { "Share", "before" }, { "Share", "after" }
	};
	static const char *const figures[] = { [COMPUTE_DELTA] = "Delta",
					       [COMPUTE_DELTA_ABS] = "Delta",
					       [COMPUTE_RATIO] = "Ratio",
					       [COMPUTE_WDIFF] = "Weighted diff" };
	enum diff_key key = comparison->options->key;

	TRY(vec_append(columns, costs, ARRAY_SIZE(costs)));
	if (comparison->computation.method != COMPUTE_NOTHING)
		TRY(vec_push(columns,
			     (struct text_column){ figures[comparison->computation.method] }));
	TRY(vec_push(columns, (struct text_column){ key == DIFF_BY_COMMAND ? "Command" : "Library",
						    .keeps_left = true }));
	if (key == DIFF_BY_FUNCTION)
		TRY(vec_push(columns, (struct text_column){ "Function", .keeps_left = true }));
	return NULL;
}

static struct sonde_error *write_diff(FILE *stream, const struct comparison *comparison,
				      const struct diff *diff)
{
	static const char *const nouns[] = { [DIFF_BY_FUNCTION] = "function",
					     [DIFF_BY_LIBRARY] = "library",
					     [DIFF_BY_COMMAND] = "command" };
	CLEANUP(vec_free) column_vec columns = { 0 };

	TRY(choose_columns(comparison, &columns));

	CLEANUP(text_table_free) struct text_table table = { columns.items, columns.count };
	CLEANUP(vec_free) diff_row_vec rows = { 0 };
	size_t hidden = 0;

	TRY(diff_rank(diff, comparison->children, &rows));
	computation_sort(&comparison->computation, diff, &rows);
	if (comparison->trial.pairs)
		diff_drop_noise(&rows);
	putc('\n', stream);
	text_write(stream, diff_event(diff, AFTER)->name);
	fprintf(stream, ": %s samples before, %s after; each %s %s\n\n",
		amount_count(diff_total_weight(diff, BEFORE).samples).text,
		amount_count(diff_total_weight(diff, AFTER).samples).text,
		nouns[comparison->options->key],
		comparison->children ? "with what it calls" : "by itself");
	/* That of commands has been measured better. */
	if (!comparison->trial.pairs)
		add_costs(&table, comparison, diff, diff_inclusive(diff, 0), "", "[total]");
	vec_for_each (row, &rows) {
		const struct profile_function *function = &row->function->function;

		if (comparison_shows(comparison, diff, row))
			add_costs(&table, comparison, diff, row->costs, function->dso,
				  function->name);
		else
			hidden++;
	}
	TRY(text_table_write(&table, stream));
	if (hidden && comparison->baseline_only)
		fprintf(stream, "%s more are new, or below %g%%\n", amount_count(hidden).text,
			comparison->min_percent);
	else if (hidden)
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
		text_table_printf(
			table, "%s to %s",
			amount_difference(change_least_difference(row->change), is_clock).text,
			amount_difference(difference + noise, is_clock).text);
	text_table_printf(table, "%zu, %zu", row->series[BEFORE]->runs.count, series->runs.count);
	text_table_printf(table, "%s%s%s%s%s", series->event, has_unit ? " in " : "",
			  has_unit ? series->unit : "", *series->place ? " on " : "",
			  series->place);
}

static struct sonde_error *write_counts(FILE *stream, const struct comparison *comparison)
{
	char interval[sizeof("100% interval")];
	const struct text_column columns[] = {
		CHANGE_COLUMNS, { interval }, { "Runs" }, { "Event", .keeps_left = true }
	};
	CLEANUP(text_table_free) struct text_table table = { columns, ARRAY_SIZE(columns) };

	snprintf(interval, sizeof(interval), "%.0f%% interval",
		 100 * comparison_confidence(comparison));
	vec_for_each (row, &comparison->counts)
		add_count(&table, row);
	putc('\n', stream);
	return text_table_write(&table, stream);
}

struct sonde_error *diff_state_verdict(const struct comparison *comparison, struct buffer *text)
{
	const struct trial *trial = &comparison->trial;
	const struct stat_diff_row *changed = trial_find_change(trial, comparison->limit_percent),
				   *row = changed ?: trial->rows.items;

	if (changed)
		buffer_printf(text, "The new command is %s",
			      change_difference(row->change) > 0 ? "slower" : "faster");
	else
		buffer_append_string(text, "No difference was found");
	buffer_printf(text, ": %s %s", row->series[AFTER]->event, amount_growth(row->change).text);
	if (row->change.cost[BEFORE] > 0)
		buffer_printf(text, " (%+.1f%% to %+.1f%%)", change_least_percent(row->change),
			      change_most_percent(row->change));
	return buffer_check(text);
}

static struct sonde_error *write_verdict(FILE *stream, const struct comparison *comparison)
{
	CLEANUP(buffer_free) struct buffer verdict = { 0 };

	TRY(diff_state_verdict(comparison, &verdict));
	putc('\n', stream);
	text_write(stream, buffer_string(&verdict));
	fputs(".\n", stream);
	if (comparison->trial.end == TRIAL_OUT_OF_TIME)
		fputs("The time was up before that was clear; --max-time gives more.\n", stream);
	return NULL;
}

struct sonde_error *diff_write_text(FILE *stream, const struct comparison *comparison)
{
	for (enum side side = 0; side < SIDES; side++) {
		fputs(side == BEFORE ? "Before: " : "After:  ", stream);
		text_write(stream, comparison->titles[side]);
		putc('\n', stream);
	}
	if (comparison->trial.pairs)
		TRY(write_verdict(stream, comparison));
	if (comparison->counts.count)
		TRY(write_counts(stream, comparison));
	vec_for_each (diff, &comparison->diffs)
		TRY(write_diff(stream, comparison, diff));
	if (comparison->counts.count || diff_knows_spread(comparison->diffs.items))
		fputs("\n~ marks a change that is within the noise between runs.\n", stream);
	else
		fputs("\n~ marks a change that is within sampling noise.\n" DIFF_ONE_RUN_ADVICE
		      ".\n",
		      stream);
	return NULL;
}
