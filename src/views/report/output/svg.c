/* The flame graph of one profile, coloured by the kind of code. */
#include "base/file.h"
#include "format/amount.h"
#include "views/profile/output/flame_graph.h"
#include "views/report/output/writers.h"

struct picture {
	const struct report *report;
	const struct profile_event *event;
	const struct named_tree *tree;
};

/* Neighbours differ in shade, and a name has the same one in every picture. */
static uint32_t shade(uint32_t from, uint32_t to, const char *name)
{
	uint32_t mix = hash_string(name) % 256, colour = 0;

	for (int shift = 0; shift < 24; shift += 8) {
		uint32_t low = from >> shift & 0xff, high = to >> shift & 0xff;

		colour |= (low * (255 - mix) + high * mix) / 255 << shift;
	}
	return colour;
}

static uint32_t colour(const void *context, uint32_t index)
{
	const struct named_tree *tree = ((const struct picture *)context)->tree;
	const struct tree_node *node = &tree->tree.nodes.items[index];

	if (!node->parent)
		return 0xd9d2c5;

	const struct profile_function *function = tree->names.items[node->label].function;
	if (frame_is_wait(function->type))
		return 0xb39ddb;
	if (!function->resolved || function->type.kind == FRAME_MARKER)
		return shade(0xb8b8b8, 0xd6d6d6, function->name);
	if (function->in_kernel)
		return shade(0x7fb2e5, 0xa9d3f0, function->name);
	if (text_starts_with(function->dso, "[JIT]"))
		return shade(0x74c476, 0xbfe39a, function->name);
	return shade(0xf4764e, 0xfdd05e, function->name);
}

static void describe(const void *context, uint32_t index, struct buffer *text)
{
	const struct picture *picture = context;
	const struct tree_node *nodes = picture->tree->tree.nodes.items, *node = &nodes[index];
	enum weight_kind kind = picture->report->rows.weight;

	buffer_printf(text, "%.2f%% (self %.2f%%), %s samples, period %s",
		      weight_percent(node->total, nodes[0].total, kind),
		      weight_percent(node->self, nodes[0].total, kind),
		      amount_count(node->total.samples).text,
		      amount_period(node->total.period, picture->event->is_clock).text);
}

/* How a wall-clock profile's time divides. A wait's frame is the last of its stack. */
static void append_states(struct buffer *text, const struct profile *profile, uint32_t event)
{
	uint64_t running_ns = 0, blocked_ns = 0, preempted_ns = 0;

	vec_for_each (entry, &profile->entries) {
		const struct profile_function *function = profile_function_at(profile, entry->node);

		if (entry->event != event)
			continue;
		if (!frame_is_wait(function->type))
			running_ns += entry->weight.period;
		else if (function->type.marker == MARKER_BLOCKED)
			blocked_ns += entry->weight.period;
		else
			preempted_ns += entry->weight.period;
	}
	buffer_printf(text, "Running %s, blocked %s, preempted %s. Purple: waiting.",
		      amount_period(running_ns, true).text, amount_period(blocked_ns, true).text,
		      amount_period(preempted_ns, true).text);
}

struct sonde_error *report_write_svg(FILE *stream, const struct report *report)
{
	const struct profile *profile = report->profile;
	const struct profile_event none = { "no event" };
	uint32_t index = report->events.count ? report->events.items[0] : NO_EVENT;
	const struct profile_event *event =
		index == NO_EVENT ? &none : &profile->events.items[index];
	CLEANUP(named_tree_free) struct named_tree tree = { 0 };
	CLEANUP(buffer_free) struct buffer title = { 0 };
	CLEANUP(buffer_free) struct buffer subtitle = { 0 }, states = { 0 };

	TRY(named_tree_of_frames(profile, index, report->rows.weight,
				 MAX(report->min_percent, FLAME_NARROWEST_PERCENT), &tree));
	buffer_printf(&title, "%s in %s", event->name, path_last_part(report->path));
	if (report->command && *report->command)
		buffer_printf(&title, " (%s)", report->command);
	buffer_printf(&subtitle,
		      "%s samples, %s lost, %s unresolved. Widths are %s. "
		      "Blue: kernel. Green: JIT code. Grey: no name.",
		      amount_count(event->total.samples).text,
		      amount_count(profile->quality.lost_samples).text,
		      amount_count(profile->quality.unresolved_samples).text,
		      report->rows.weight == WEIGHT_SAMPLES ? "samples" : "periods");
	if (profile->quality.wall_clock && event->is_clock)
		append_states(&states, profile, index);
	TRY(error_first(buffer_check(&title), buffer_check(&subtitle)));
	TRY(buffer_check(&states));

	struct picture picture = { report, event, &tree };
	struct flame_graph graph = {
		.title = buffer_string(&title),
		.subtitle = buffer_string(&subtitle),
		.remark = buffer_string(&states),
		.description = report->command,
		.warnings = &profile->quality.warnings,
		.tree = &tree,
		.weight = report->rows.weight,
		.min_percent = report->min_percent,
		.colour = colour,
		.describe = describe,
		.context = &picture,
	};
	return flame_graph_write(stream, &graph);
}
