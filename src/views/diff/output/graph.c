/* A comparison as a flame graph that is coloured by change: a picture, or a page to explore. */
#include "base/file.h"
#include "views/diff/output/html.h"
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
	struct change change = diff_change(diff, &diff->total.items[node]);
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
	const struct diff_costs *costs = &diff->total.items[node];
	struct change change = diff_change(diff, costs);
	bool is_clock = diff_event(diff, AFTER)->is_clock;

	buffer_printf(
		text, "%s (%.2f%%) to %s (%.2f%%): %s, %s%s",
		amount_cost(change.cost[BEFORE], is_clock).text, diff_share(diff, costs, BEFORE),
		amount_cost(change.cost[AFTER], is_clock).text, diff_share(diff, costs, AFTER),
		amount_difference(change_difference(change), is_clock).text,
		amount_growth(change).text, change_is_noise(change) ? ", within noise" : "");
}

static struct sonde_error *make_title(const struct comparison *comparison, struct buffer *title)
{
	const char *before = comparison->paths[BEFORE], *after = comparison->paths[AFTER];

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
	CLEANUP(buffer_free) struct buffer title = { 0 }, subtitle = { 0 };

	TRY(make_title(comparison, &title));
	describe(diff, 0, &subtitle);
	buffer_append_string(&subtitle,
			     ". Red: more. Blue: less. Grey: noise. Widths: both runs together.");
	TRY(buffer_check(&subtitle));

	struct flame_graph graph = {
		.title = buffer_string(&title),
		.subtitle = buffer_string(&subtitle),
		.warnings = &comparison->warnings,
		.tree = &diff->tree,
		.weight = WEIGHT_PERIOD,
		.min_percent = comparison->min_percent,
		.colour = colour,
		.describe = describe,
		.context = diff,
	};
	return flame_graph_write(stream, &graph);
}

/* The page regroups costs freely, so it takes all sampled periods to be alike. */
static double noise_factor(const struct diff *diff, enum side side)
{
	double variance = 0, sampled = 0;

	vec_for_each (costs, &diff->self) {
		variance += costs->side[side].variance;
		if (costs->side[side].variance > 0)
			sampled += (double)costs->side[side].weight.period;
	}
	return sampled > 0 ? DIFF_STANDARD_ERRORS * DIFF_STANDARD_ERRORS * variance / sampled : 0;
}

struct sonde_error *diff_write_page(FILE *stream, const struct comparison *comparison)
{
	const struct diff *diff = comparison->diffs.items;
	CLEANUP(vec_free) u64_vec before = { 0 }, after = { 0 };
	CLEANUP(buffer_free) struct buffer title = { 0 };

	TRY(make_title(comparison, &title));
	vec_for_each (costs, &diff->self) {
		TRY(vec_push(&before, costs->side[BEFORE].weight.period));
		TRY(vec_push(&after, costs->side[AFTER].weight.period));
	}

	struct diff_page page = {
		.title = buffer_string(&title),
		.tree = &diff->tree,
		.is_clock = diff_event(diff, AFTER)->is_clock,
		.before = { before.items, &diff->inputs[BEFORE].profile->quality,
			    noise_factor(diff, BEFORE), diff_lost_cost(diff, BEFORE) },
		.after = { after.items, &diff->inputs[AFTER].profile->quality,
			   noise_factor(diff, AFTER), diff_lost_cost(diff, AFTER) },
	};
	return diff_write_html(stream, &page);
}
