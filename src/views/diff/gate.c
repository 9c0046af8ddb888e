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
		const struct quality *quality = &diff->inputs[side].profile->quality;

		if (quality->cpu_time_ns)
			continue;
		change.cost[side] *=
			1 + (double)quality->lost_samples / (double)MAX(quality->samples, 1);
	}
	return change;
}

static bool has_kernel_time(const struct quality *quality)
{
	return !quality->user_only || quality->cpu_time_ns;
}

void gate_judge_diff(struct gate *gate, const struct diff *diff)
{
	const struct quality *before = &diff->inputs[BEFORE].profile->quality,
			     *after = &diff->inputs[AFTER].profile->quality;
	struct change total = diff_total(diff);

	if (before->partial_file || after->partial_file)
		gate->doubt = "a recording is incomplete";
	else if (!before->samples || !after->samples)
		gate->doubt = "a recording has no samples";
	else if (has_kernel_time(before) != has_kernel_time(after))
		gate->doubt = "only one recording has the kernel's share";
	else if (change_is_regression(total, gate->limit_percent) !=
		 change_is_regression(with_lost_samples(diff), gate->limit_percent))
		gate->doubt = "the samples that were lost would change the verdict";
	else
		judge(gate, diff_event(diff, AFTER)->name, "", total);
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
