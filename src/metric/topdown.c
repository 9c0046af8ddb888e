#include "metric/topdown.h"

#include <math.h>

/* How far, in points, level 1 may be from adding up before its counts are distrusted. */
#define TOLERANCE 10.0

/* The groups of a core type take turns, so their raw counts add up to its cycles. */
static uint64_t cycles_on(const struct metric_set *set, const struct core_type *core,
			  const struct metric_count *counts)
{
	uint64_t cycles = 0;

	vec_for_each (group, &set->groups.list) {
		for (size_t i = 0; group->core == core && i < group->count; i++) {
			if (group->events[i]->is_cycles) {
				cycles += counts[group->first_request + i].count.raw;
				break;
			}
		}
	}
	return cycles;
}

static const struct core_type *busiest_core(const struct metric_set *set,
					    const struct metric_count *counts)
{
	const struct core_type *busiest = NULL;

	vec_for_each (chosen, &set->chosen) {
		const struct core_type *core = chosen->metric->core;

		if (chosen->node &&
		    (!busiest || cycles_on(set, core, counts) > cycles_on(set, busiest, counts)))
			busiest = core;
	}
	return busiest;
}

struct sonde_error *topdown_evaluate(const struct metric_set *set, const struct count_table *table,
				     struct topdown_shares *shares)
{
	CLEANUP(vec_free) metric_count_vec counts = { 0 };

	TRY(metric_set_totals(set, table, &counts));

	const struct core_type *core = busiest_core(set, counts.items);
	if (!core)
		return error_new(SONDE_ERROR_USAGE, "top-down analysis was not asked for");
	*shares = (struct topdown_shares){ core_type_label(core) };
	for (size_t i = 0; i < TOPDOWN_NODES; i++)
		shares->percent[i] = NAN;
	vec_for_each (chosen, &set->chosen) {
		if (!chosen->node || chosen->metric->core != core)
			continue;

		struct metric_value value =
			metric_evaluate(chosen->metric, counts.items, table->elapsed_ns);
		shares->percent[chosen->node - topdown_nodes] = value.value;
		if (!chosen->node->parent) {
			shares->status = MAX(shares->status, value.status);
			shares->level_1_sum += value.value;
		}
	}
	return NULL;
}

static double percent_of(const struct topdown_shares *shares, const struct topdown_node *node)
{
	return shares->percent[node - topdown_nodes];
}

static bool has_slots(const struct topdown_shares *shares)
{
	return !isnan(shares->percent[TOPDOWN_RETIRING]);
}

/* Some methods make one share the rest of the others, so the sum alone proves little. */
static bool is_consistent(const struct topdown_shares *shares)
{
	for (size_t i = 0; i < TOPDOWN_NODES; i++)
		if (!topdown_nodes[i].parent && shares->percent[i] < -TOLERANCE)
			return false;
	if (!has_slots(shares))
		return shares->level_1_sum > 0 && shares->level_1_sum < 100 + TOLERANCE;
	/* No program runs without retiring anything, but a PMU that lacks an event reads 0. */
	return shares->percent[TOPDOWN_RETIRING] > 0 && fabs(shares->level_1_sum - 100) < TOLERANCE;
}

/* Null if none of @parent's children is over its threshold. */
static const struct topdown_node *largest_child(const struct topdown_shares *shares,
						const struct topdown_node *parent)
{
	const struct topdown_node *largest = NULL;

	for (const struct topdown_node *node = topdown_nodes; node < topdown_nodes + TOPDOWN_NODES;
	     node++)
		if (node->parent == parent && node != &topdown_nodes[TOPDOWN_RETIRING] &&
		    percent_of(shares, node) > node->threshold &&
		    (!largest || percent_of(shares, node) > percent_of(shares, largest)))
			largest = node;
	return largest;
}

const struct topdown_node *topdown_bottleneck(const struct topdown_shares *shares)
{
	if (shares->status != METRIC_COUNTED || !is_consistent(shares))
		return NULL;

	const struct topdown_node *node =
		largest_child(shares, NULL) ?: &topdown_nodes[TOPDOWN_RETIRING];
	const struct topdown_node *child = largest_child(shares, node);
	/* Its sibling may have no value, so a child has to be the greater part by itself. */
	return child && percent_of(shares, child) >= percent_of(shares, node) / 2 ? child : node;
}

static const char *why_not(const struct topdown_shares *shares)
{
	switch (shares->status) {
	case METRIC_NOT_SUPPORTED:
		return "this machine cannot count all of the top-down events";
	case METRIC_NOT_COUNTED:
		return "some of the top-down events never ran; measure for longer, or use --exact";
	case METRIC_UNDEFINED:
		return "the top-down events counted nothing";
	default:
		return "the shares contradict each other; measure for longer, or use --exact";
	}
}

void topdown_explain(const struct topdown_shares *shares, struct buffer *sentence)
{
	const struct topdown_node *node = topdown_bottleneck(shares);

	if (!node) {
		buffer_printf(sentence, "What limits the program cannot be said, because %s.",
			      why_not(shares));
		return;
	}
	if (shares->core_type)
		buffer_printf(sentence, "On %s, the", shares->core_type);
	else
		buffer_append_string(sentence, "The");
	buffer_printf(sentence, " program is limited mostly by %s", node->cause);
	if (!isnan(percent_of(shares, node)))
		buffer_printf(sentence, " (%.0f%% of %s)", percent_of(shares, node),
			      has_slots(shares) ? "slots" : "cycles");
	buffer_printf(sentence, "; %s.", node->advice);
}
