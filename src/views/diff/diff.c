#include "views/diff/diff.h"

enum {
	MAX_GUESSES = 5
};

/* Without its modifiers, which a recorder adds when it may not sample the kernel. */
static size_t bare_length(const char *event)
{
	const char *colon = strrchr(event, ':'), *slash = strrchr(event, '/');

	if (slash)
		return slash - event;
	if (colon && !colon[1 + strspn(colon + 1, "ukhpPGHISDWeb")])
		return colon - event;
	return strlen(event);
}

/* From 0, for events that cannot be compared. */
static int likeness(struct diff_input a, struct diff_input b)
{
	const struct profile_event *first = &a.profile->events.items[a.event],
				   *second = &b.profile->events.items[b.event];
	size_t length = bare_length(first->name);

	if (second->is_dummy && !second->total.samples)
		return 0;
	/* A recording may have the same event twice, as in two groups. */
	if (strcmp(first->name, second->name) == 0)
		return 3 + (a.event == b.event);
	if (length == bare_length(second->name) && strncmp(first->name, second->name, length) == 0)
		return 2;
	return first->is_clock && second->is_clock &&
	       a.profile->quality.wall_clock == b.profile->quality.wall_clock;
}

uint32_t diff_match_event(struct diff_input before, const struct profile *after)
{
	uint32_t match = NO_EVENT;
	int best = 0;

	for (uint32_t event = 0; event < after->events.count; event++) {
		int found = likeness(before, (struct diff_input){ after, event });

		if (found > best) {
			best = found;
			match = event;
		}
	}
	return match;
}

/*
 * A counter overflows at fixed distances, so chance decides where samples fall but not how many
 * there are: the whole is known to within the period that each thread left unfinished. Yields the
 * part of the total's variance that is left, which grows as filters let less of the whole through.
 */
static double uncertain_part(const struct diff *diff, enum side side)
{
	double kept = 0, read = 0, of_event = 0, threads = 0;

	if (diff->has_sampled_totals)
		return 1;
	vec_for_each (input, &diff->inputs[side]) {
		kept += (double)input->profile->samples.count;
		read += (double)input->profile->quality.samples;
		of_event += (double)diff_input_event(input)->total.samples;
		threads += (double)input->profile->tasks.count;
	}
	return MIN(1 - MIN(kept / MAX(read, 1), 1) + threads / MAX(of_event, 1), 1);
}

struct quality diff_quality(const struct diff *diff, enum side side)
{
	struct quality sum = diff->inputs[side].items->profile->quality;

	for (size_t i = 1; i < diff->inputs[side].count; i++) {
		const struct quality *part = &diff->inputs[side].items[i].profile->quality;

		quality_add(&sum, part);
		sum.lost_samples += part->lost_samples;
		sum.cpu_time_ns += part->cpu_time_ns;
		sum.explained_percent = MIN(sum.explained_percent, part->explained_percent);
		sum.own_cost_ns += part->own_cost_ns;
		sum.partial_file |= part->partial_file;
	}
	return sum;
}

/* Samples are lost in bursts, so any one function may lack all of this. */
static double diff_lost_cost(const struct diff *diff, enum side side)
{
	double cost = 0;

	vec_for_each (input, &diff->inputs[side]) {
		struct profile_weight total = diff_input_event(input)->total;

		cost += (double)input->profile->quality.lost_samples * (double)total.period /
			(double)MAX(total.samples, 1);
	}
	return diff_per_run(diff, side, cost);
}

static double noise_between_runs(const struct diff *diff, const struct diff_costs *costs)
{
	struct spread runs[SIDES];

	for (enum side side = 0; side < SIDES; side++) {
		size_t count = diff->inputs[side].count;
		double sum = (double)costs->side[side].weight.period, mean = sum / (double)count;

		runs[side] = (struct spread){ count, mean,
					      MAX(costs->side[side].squares - sum * mean, 0.0) };
	}
	return change_of_runs(runs).noise / diff->repeats;
}

static struct change find_change(const struct diff *diff, const struct diff_costs *costs,
				 bool heeds_spread)
{
	bool is_total = costs == diff_inclusive(diff, 0);
	struct change change;
	double variance = 0;

	for (enum side side = 0; side < SIDES; side++) {
		double scale = diff_per_run(diff, side, 1);

		change.cost[side] = scale * (double)costs->side[side].weight.period;
		variance += scale * scale * costs->side[side].variance *
			    (is_total ? uncertain_part(diff, side) : 1);
	}
	change.noise = DIFF_STANDARD_ERRORS * sqrt(variance);
	/* That takes in how the samples fell, but a few runs may agree by chance. */
	if (heeds_spread)
		change.noise = MAX(change.noise, noise_between_runs(diff, costs));
	if (!is_total)
		change.noise +=
			diff_lost_cost(diff, change_difference(change) > 0 ? BEFORE : AFTER);
	return change;
}

struct change diff_change(const struct diff *diff, const struct diff_costs *costs)
{
	return find_change(diff, costs, diff_knows_spread(diff));
}

/* The spread between runs is costly to work out, and can only add to the noise. */
bool diff_is_noise(const struct diff *diff, const struct diff_costs *costs)
{
	return change_is_noise(find_change(diff, costs, false)) ||
	       change_is_noise(diff_change(diff, costs));
}

static int compare_rows(const void *left, const void *right)
{
	const struct diff_row *a = left, *b = right;

	return COMPARE(fabs(change_difference(b->change)), fabs(change_difference(a->change)))
		       ?: COMPARE(b->change.cost[AFTER], a->change.cost[AFTER])
		       ?: COMPARE(a->function, b->function);
}

struct sonde_error *diff_rank(const struct diff *diff, bool children, diff_row_vec *rows)
{
	vec_for_each (function, &diff->functions) {
		const struct diff_costs *costs = children ? &function->children : &function->self;

		if (costs->side[BEFORE].weight.samples || costs->side[AFTER].weight.samples)
			TRY(vec_push(rows, (struct diff_row){ function, costs,
							      diff_change(diff, costs) }));
	}
	vec_sort(rows, compare_rows);
	return NULL;
}

void diff_drop_noise(diff_row_vec *rows)
{
	size_t guesses_left = MAX_GUESSES, kept = 0;

	vec_for_each (row, rows) {
		if (!change_is_noise(row->change))
			guesses_left = 0;
		else if (guesses_left)
			guesses_left--;
		else
			continue;
		rows->items[kept++] = *row;
	}
	rows->count = kept;
}
