#include "metric/value.h"

#include <math.h>

#include "count/scale.h"

/* As for a row's own derived figure, a count may leave out this much of its time. */
#define WHOLE_COVERAGE 0.99

const char *const metric_status_names[] = { "counted", "undefined", "not_counted",
					    "not_supported" };

struct evaluation {
	const struct metric_count *counts;
	uint64_t elapsed_ns;
	/* Multiplies every count. */
	double factor;

	enum metric_status status;
	double running_share;
	double least_coverage;
};

/*
 * A count leaves out intervals in which its group had no turn, and on a hybrid CPU it is not scaled
 * at all. Groups differ in that, so each count is stretched to the whole time before they are
 * mixed.
 */
static double stretched_count(struct evaluation *evaluation, size_t request)
{
	const struct metric_count *input = &evaluation->counts[request];
	const struct sonde_count *count = &input->count;

	if (!input->is_supported || !count->running_ns ||
	    count->unestimated_ns >= count->enabled_ns) {
		evaluation->status =
			MAX(evaluation->status,
			    input->is_supported ? METRIC_NOT_COUNTED : METRIC_NOT_SUPPORTED);
		evaluation->running_share = 0;
		return NAN;
	}

	double coverage = 1 - (double)count->unestimated_ns / (double)count->enabled_ns;
	evaluation->least_coverage = MIN(evaluation->least_coverage, coverage);
	evaluation->running_share = MIN(evaluation->running_share, count_running_share(count));
	return evaluation->factor * (double)count->value / coverage;
}

static double evaluate(struct evaluation *evaluation, const struct named_metric *metric)
{
	double variables[METRIC_INPUT_LIMIT];

	vec_for_each (input, &metric->inputs) {
		double *variable = &variables[input - metric->inputs.items];

		if (input->event)
			*variable = stretched_count(evaluation, input->request);
		else if (input->metric)
			*variable = evaluate(evaluation, input->metric);
		else
			*variable = (double)evaluation->elapsed_ns / (double)input->unit_ns;
	}
	return formula_evaluate(metric->formula, variables);
}

/* Doubling is exact in floating point, so a pure ratio of counts comes out the very same. */
static bool is_ratio(struct evaluation evaluation, const struct named_metric *metric, double value)
{
	evaluation.factor *= 2;
	return evaluate(&evaluation, metric) == value;
}

struct metric_value metric_evaluate(const struct named_metric *metric,
				    const struct metric_count *counts, uint64_t elapsed_ns)
{
	struct evaluation evaluation = { counts, elapsed_ns, .factor = 1, .running_share = 1,
					 .least_coverage = 1 };
	double value = evaluate(&evaluation, metric);

	if (evaluation.status == METRIC_COUNTED && !isfinite(value))
		evaluation.status = METRIC_UNDEFINED;
	/* Stretching does a ratio no harm, but would make up a total or a rate. */
	if (evaluation.status == METRIC_COUNTED && evaluation.least_coverage < WHOLE_COVERAGE &&
	    !is_ratio(evaluation, metric, value))
		evaluation.status = METRIC_NOT_COUNTED;
	return (struct metric_value){ evaluation.status,
				      evaluation.status == METRIC_COUNTED ? value : NAN,
				      evaluation.running_share };
}

/* Stands in place of a run's index for the means over all runs. */
static const size_t MEAN = SIZE_MAX;

/* A request that has no row, as after an interrupted --exact, was not counted. */
static struct sonde_error *gather(const struct metric_set *set, const struct count_row *rows,
				  size_t row_count, size_t run, metric_count_vec *counts)
{
	size_t request_count = set->first_request;

	vec_for_each (group, &set->groups.list)
		request_count += group->count;
	for (const struct count_row *row = rows; row < rows + row_count; row++)
		request_count = MAX(request_count, row->key.request + 1);
	TRY(vec_resize(counts, request_count));
	vec_for_each (count, counts)
		*count = (struct metric_count){ .is_supported = true };
	for (const struct count_row *row = rows; row < rows + row_count; row++)
		counts->items[row->key.request].is_supported = false;
	for (const struct count_row *row = rows; row < rows + row_count; row++) {
		struct metric_count *count = &counts->items[row->key.request];

		count->is_supported |= row->label.supported;
		count_add(&count->count, run == MEAN ? row->count : row->runs.items[run]);
	}
	return NULL;
}

struct sonde_error *metric_set_totals(const struct metric_set *set, const struct count_table *table,
				      metric_count_vec *counts)
{
	return gather(set, table->rows.items, table->rows.count, MEAN, counts);
}

static bool applies_at(const struct named_metric *metric, int cpu)
{
	const struct pmu *pmu = metric->core->pmu;

	return cpu < 0 || !core_type_label(metric->core) || cpu_set_has(&pmu->cpus, cpu);
}

static struct sonde_error *add_place(const struct metric_set *set, const struct count_row *rows,
				     size_t row_count, uint64_t elapsed_ns,
				     const u64_vec *run_elapsed_ns, metric_result_vec *results)
{
	CLEANUP(vec_free) metric_count_vec counts = { 0 };
	size_t first = results->count;

	TRY(gather(set, rows, row_count, MEAN, &counts));
	vec_for_each (chosen, &set->chosen)
		if (applies_at(chosen->metric, rows->key.cpu))
			TRY(vec_push(results, (struct metric_result){
						      *chosen, rows,
						      metric_evaluate(chosen->metric, counts.items,
								      elapsed_ns) }));
	for (size_t run = 0; run_elapsed_ns && run < run_elapsed_ns->count; run++) {
		TRY(gather(set, rows, row_count, run, &counts));
		for (size_t i = first; i < results->count; i++) {
			struct metric_result *result = &results->items[i];
			struct metric_value value = metric_evaluate(
				result->chosen.metric, counts.items, run_elapsed_ns->items[run]);

			if (value.status == METRIC_COUNTED)
				spread_add(&result->spread, value.value);
		}
	}
	return NULL;
}

struct sonde_error *metric_set_results(const struct metric_set *set,
				       const struct count_table *table,
				       const u64_vec *run_elapsed_ns, metric_result_vec *results)
{
	const struct count_row *rows = table->rows.items;

	for (size_t first = 0, end = 0; set->chosen.count && first < table->rows.count;
	     first = end) {
		while (end < table->rows.count &&
		       count_key_compare_places(&rows[end].key, &rows[first].key) == 0)
			end++;
		TRY(add_place(set, rows + first, end - first, table->elapsed_ns, run_elapsed_ns,
			      results));
	}
	return NULL;
}
