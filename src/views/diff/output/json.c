/* A comparison for programs. */
#include "format/quality_json.h"
#include "views/diff/output/writers.h"

static void write_change(struct json *json, struct change change)
{
	json_double(json, "change", change_difference(change));
	json_double(json, "change_percent", change_percent(change));
	json_double(json, "noise", change.noise);
	if (isnan(change.noise))
		json_null(json, "within_noise");
	else
		json_bool(json, "within_noise", change_is_noise(change));
}

static void write_costs(struct json *json, const struct diff *diff, const struct diff_costs *costs)
{
	write_change(json, diff_change(diff, costs));
	for (enum side side = 0; side < SIDES; side++) {
		json_begin_object(json, side_name(side));
		json_u64(json, "samples", costs->side[side].weight.samples);
		json_u64(json, "period", diff_period(diff, costs, side));
		json_double(json, "share_percent", diff_share(diff, costs, side));
		json_end_object(json);
	}
}

static struct sonde_error *write_diff(struct json *json, const struct comparison *comparison,
				      const struct diff *diff)
{
	static const char *const keys[] = {
		[DIFF_BY_FUNCTION] = "sym", [DIFF_BY_LIBRARY] = "dso", [DIFF_BY_COMMAND] = "comm"
	};
	CLEANUP(vec_free) diff_row_vec rows = { 0 };

	TRY(diff_rank(diff, comparison->children, &rows));
	computation_sort(&comparison->computation, diff, &rows);
	json_begin_object(json, NULL);
	json_string(json, "name", diff_event(diff, AFTER)->name);
	json_bool(json, "is_clock", diff_event(diff, AFTER)->is_clock);
	write_costs(json, diff, diff_inclusive(diff, 0));
	json_begin_array(json, "rows");
	vec_for_each (row, &rows) {
		if (!comparison_shows(comparison, diff, row))
			continue;
		json_begin_object(json, NULL);
		json_string(json, keys[comparison->options->key], row->function->function.name);
		if (comparison->options->key == DIFF_BY_FUNCTION)
			json_string(json, "dso", row->function->function.dso);
		if (comparison->computation.method != COMPUTE_NOTHING)
			json_double(json, "computed",
				    computation_apply(&comparison->computation, diff, row->costs));
		write_costs(json, diff, row->costs);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
	return NULL;
}

static void write_count(struct json *json, const struct stat_diff_row *row)
{
	const struct stat_series *series = row->series[AFTER];
	double difference = change_difference(row->change);

	json_begin_object(json, NULL);
	json_string(json, "event", series->event);
	if (*series->place)
		json_string(json, "place", series->place);
	if (*series->unit)
		json_string(json, "unit", series->unit);
	write_change(json, row->change);
	json_double(json, "interval_low", change_least_difference(row->change));
	json_double(json, "interval_high", difference + row->change.noise);
	json_double(json, "interval_low_percent", change_least_percent(row->change));
	json_double(json, "interval_high_percent", change_most_percent(row->change));
	for (enum side side = 0; side < SIDES; side++) {
		struct spread runs = row->series[side]->runs;

		json_begin_object(json, side_name(side));
		json_u64(json, "runs", runs.count);
		json_double(json, "mean", runs.mean);
		json_double(json, "stddev", runs.count > 1 ? spread_deviation(runs) : NAN);
		json_end_object(json);
	}
	json_end_object(json);
}

static void write_side(struct json *json, const struct comparison *comparison, enum side side)
{
	json_begin_object(json, side_name(side));
	if (comparison->trial.pairs) {
		json_string(json, "command", comparison->titles[side]);
	} else {
		const string_vec *paths = &comparison->options->paths[side];

		json_string(json, "path", paths->items[0]);
		json_begin_array(json, "paths");
		vec_for_each (path, paths)
			json_string(json, NULL, *path);
		json_end_array(json);
	}
	if (comparison->diffs.count) {
		struct quality quality = diff_quality(comparison->diffs.items, side);

		quality_write_json(json, &quality);
	}
	json_end_object(json);
}

static void write_verdict(struct json *json, const struct comparison *comparison)
{
	const struct stat_diff_row *changed =
		trial_find_change(&comparison->trial, comparison->limit_percent);

	json_string(json, "verdict",
		    !changed                                 ? "same"
		    : change_difference(changed->change) > 0 ? "slower"
							     : "faster");
	json_bool(json, "sure", comparison->trial.end == TRIAL_SURE);
}

struct sonde_error *diff_write_json(FILE *stream, const struct comparison *comparison)
{
	struct json json = json_begin_document(stream);

	if (!isnan(comparison->limit_percent)) {
		json_double(&json, "fail_above_percent", comparison->limit_percent);
		json_bool(&json, "regression", comparison->has_regression);
	}
	if (comparison->diffs.count)
		json_bool(&json, "children", comparison->children);
	if (comparison->trial.pairs)
		write_verdict(&json, comparison);
	for (enum side side = 0; side < SIDES; side++)
		write_side(&json, comparison, side);
	if (comparison->counts.count) {
		json_double(&json, "confidence", comparison_confidence(comparison));
		json_begin_array(&json, "counters");
		vec_for_each (row, &comparison->counts)
			write_count(&json, row);
		json_end_array(&json);
	}
	if (comparison->diffs.count || comparison->trial.pairs) {
		json_begin_array(&json, "events");
		vec_for_each (diff, &comparison->diffs)
			TRY(write_diff(&json, comparison, diff));
		json_end_array(&json);
	}

	json_begin_array(&json, "warnings");
	vec_for_each (warning, &comparison->warnings)
		json_string(&json, NULL, *warning);
	json_end_array(&json);
	json_end_object(&json);
	return NULL;
}
