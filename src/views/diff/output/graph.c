/* A comparison as a flame graph that is coloured by change. */
#include "base/file.h"
#include "views/diff/output/writers.h"
#include "views/profile/output/flame_graph.h"

enum {
	NOISE_COLOUR = 0xdddddd,
	/* What the other two channels fade between, as a change grows. */
	PALEST = 0xc8,
	DEEPEST = 0x58,
};

static uint32_t colour(const void *context, uint32_t node)
{
	const struct diff *diff = context;
	struct change change = diff_change(diff, diff_inclusive(diff, node));
	double difference = change_difference(change);

	if (change_is_noise(change))
		return NOISE_COLOUR;

	double strength = fabs(difference) / MAX(change.cost[BEFORE], change.cost[AFTER]);
	uint32_t faded = (uint32_t)(PALEST - strength * (PALEST - DEEPEST));
	return difference > 0 ? 0xff0000 | faded << 8 | faded
			      : faded << 16 | (faded + 0x20) << 8 | 0xff;
}

static void describe(const void *context, uint32_t node, struct buffer *text)
{
	const struct diff *diff = context;
	const struct diff_costs *costs = diff_inclusive(diff, node);
	struct change change = diff_change(diff, costs);
	bool is_clock = diff_event(diff, AFTER)->is_clock;

	buffer_printf(
		text, "%s (%.2f%%) to %s (%.2f%%): %s, %s%s",
		amount_cost(change.cost[BEFORE], is_clock).text, diff_share(diff, costs, BEFORE),
		amount_cost(change.cost[AFTER], is_clock).text, diff_share(diff, costs, AFTER),
		amount_difference(change_difference(change), is_clock).text,
		amount_growth(change).text, change_is_noise(change) ? ", within noise" : "");
}

struct sonde_error *diff_make_title(const struct comparison *comparison, struct buffer *title)
{
	const char *before = comparison->titles[BEFORE], *after = comparison->titles[AFTER];

	if (comparison->trial.pairs) {
		TRY(diff_state_verdict(comparison, title));
		buffer_append_string(title, " in the timed runs");
		return buffer_check(title);
	}
	if (strcmp(path_last_part(before), path_last_part(after)) != 0) {
		before = path_last_part(before);
		after = path_last_part(after);
	}
	buffer_printf(title, "%s from %s to %s", diff_event(comparison->diffs.items, AFTER)->name,
		      before, after);
	return buffer_check(title);
}

struct sonde_error *diff_write_svg(FILE *stream, const struct comparison *comparison)
{
	const struct diff *diff = comparison->diffs.items;
	CLEANUP(buffer_free) struct buffer title = { 0 }, subtitle = { 0 }, remark = { 0 };
	CLEANUP(named_tree_free) struct named_tree tree = { 0 };

	TRY(diff_make_tree(diff, &tree));
	TRY(diff_make_title(comparison, &title));
	if (comparison->trial.pairs)
		buffer_append_string(&subtitle, "In the recorded runs: ");
	describe(diff, 0, &subtitle);
	buffer_append_string(&subtitle,
			     ". Red: more. Blue: less. Grey: noise. Widths: both runs together.");
	if (diff->stacks.least_share) {
		buffer_append_string(&remark, "Note: ");
		pruning_describe(diff->stacks.least_share, &remark);
	}
	TRY(error_first(buffer_check(&subtitle), buffer_check(&remark)));

	struct flame_graph graph = {
		.title = buffer_string(&title),
		.subtitle = buffer_string(&subtitle),
		.remark = buffer_string(&remark),
		.warnings = &comparison->warnings,
		.tree = &tree,
		.weight = WEIGHT_PERIOD,
		.min_percent = comparison->min_percent,
		.colour = colour,
		.describe = describe,
		.context = diff,
	};
	return flame_graph_write(stream, &graph);
}
