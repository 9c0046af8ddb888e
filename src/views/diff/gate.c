#include "views/diff/gate.h"

static void judge(struct gate *gate, const char *event, const char *place, struct change change)
{
	const char *on = *place ? " on " : "";
	double percent = change_percent(change);

	if (percent <= gate->limit_percent)
		return;
	if (change_is_noise(change)) {
		notes_warn(gate->notes,
			   "%s%s%s is above the limit, but passes because that is within noise\n"
			   "measure for longer or more often to tell",
			   event, on, place);
		return;
	}
	buffer_printf(&gate->regressions, "\n%s%s%s grew ", event, on, place);
	if (isinf(percent))
		buffer_append_string(&gate->regressions, "from nothing");
	else
		buffer_printf(&gate->regressions, "by %.2f%%", percent);
}

/* The samples that were lost are taken to be like the others, unless they are accounted for. */
static struct change with_lost_samples(const struct diff *diff)
{
	struct change change = diff_total(diff);

	for (enum side side = 0; side < SIDES; side++) {
		double lost = 0, samples = 0;

		vec_for_each (input, &diff->inputs[side]) {
			const struct quality *quality = &input->profile->quality;

			lost += quality->cpu_time_ns ? 0 : (double)quality->lost_samples;
			samples += (double)quality->samples;
		}
		change.cost[side] *= 1 + lost / MAX(samples, 1);
	}
	return change;
}

static bool has_kernel_time(const struct diff_input *input)
{
	return !input->profile->quality.user_only || input->profile->quality.cpu_time_ns;
}

static const char *find_doubt(const struct diff *diff, double limit_percent)
{
	for (enum side side = 0; side < SIDES; side++) {
		vec_for_each (input, &diff->inputs[side]) {
			if (input->profile->quality.partial_file)
				return "a recording is incomplete";
			if (!input->profile->quality.samples)
				return "a recording has no samples";
			if (has_kernel_time(input) != has_kernel_time(diff->inputs[BEFORE].items))
				return "only one recording has the kernel's share";
		}
	}
	if (change_is_regression(diff_total(diff), limit_percent) !=
	    change_is_regression(with_lost_samples(diff), limit_percent))
		return "the samples that were lost would change the verdict";
	return NULL;
}

void gate_judge_diff(struct gate *gate, const struct diff *diff)
{
	const char *doubt = find_doubt(diff, gate->limit_percent);

	if (doubt)
		gate->doubt = doubt;
	else
		judge(gate, diff_event(diff, AFTER)->name, "", diff_total(diff));
}

void gate_judge_trial(struct gate *gate, const struct trial *trial)
{
	if (trial->end == TRIAL_INTERRUPTED) {
		gate->doubt = "the runs were interrupted";
		return;
	}
	vec_for_each (row, &trial->rows)
		judge(gate, row->series[AFTER]->event, "", row->change);
}

static bool is_scheduling(const struct stat_series *series)
{
	static const char *const names[] = { "context-switches", "cs", "cpu-migrations",
					     "migrations" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (stat_series_is(series, names[i]))
			return true;
	return false;
}

void gate_judge_counts(struct gate *gate, const struct stat_file files[SIDES],
		       const stat_diff_row_vec *rows, bool were_chosen)
{
	/* A command that fails early looks fast. */
	if (files[BEFORE].exit_status != files[AFTER].exit_status) {
		gate->doubt = "the commands ended with different statuses";
		return;
	}
	vec_for_each (row, rows) {
		const struct stat_series *series = row->series[AFTER];

		if (were_chosen || !is_scheduling(series))
			judge(gate, series->event, series->place, row->change);
	}
}
