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
		json_u64(json, "period", costs->side[side].weight.period);
		json_double(json, "share_percent", diff_share(diff, costs, side));
		json_end_object(json);
	}
}

static struct sonde_error *write_diff(struct json *json, const struct comparison *comparison,
				      const struct diff *diff)
{
	CLEANUP(vec_free) diff_row_vec rows = { 0 };

	TRY(diff_rank(diff, comparison->children, &rows));
	json_begin_object(json, NULL);
	json_string(json, "name", diff_event(diff, AFTER)->name);
	json_bool(json, "is_clock", diff_event(diff, AFTER)->is_clock);
	write_costs(json, diff, &diff->total.items[0]);
	json_begin_array(json, "rows");
	vec_for_each (row, &rows) {
		if (!comparison_shows(comparison, diff, row))
			continue;
		json_begin_object(json, NULL);
		json_string(json, "sym", row->function->function.name);
		json_string(json, "dso", row->function->function.dso);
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
	json_double(json, "interval_low", difference - row->change.noise);
	json_double(json, "interval_high", difference + row->change.noise);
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

struct sonde_error *diff_write_json(FILE *stream, const struct comparison *comparison)
{
	struct json json = json_begin_document(stream);

	if (!isnan(comparison->limit_percent)) {
		json_double(&json, "fail_above_percent", comparison->limit_percent);
		json_bool(&json, "regression", comparison->has_regression);
	}
	if (comparison->diffs.count)
		json_bool(&json, "children", comparison->children);
	for (enum side side = 0; side < SIDES; side++) {
		json_begin_object(&json, side_name(side));
		json_string(&json, "path", comparison->paths[side]);
		if (comparison->diffs.count)
			quality_write_json(
				&json, &comparison->diffs.items[0].inputs[side].profile->quality);
		json_end_object(&json);
	}

	json_begin_array(&json, comparison->diffs.count ? "events" : "counters");
	vec_for_each (diff, &comparison->diffs)
		TRY(write_diff(&json, comparison, diff));
	vec_for_each (row, &comparison->counts)
		write_count(&json, row);
	json_end_array(&json);

	json_begin_array(&json, "warnings");
	vec_for_each (warning, &comparison->warnings)
		json_string(&json, NULL, *warning);
	json_end_array(&json);
	json_end_object(&json);
	return NULL;
}
