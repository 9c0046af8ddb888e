/* Folded stacks: "command;root;...;leaf WEIGHT", once for each stack, sorted frame by frame. */
#include <inttypes.h>

#include "views/report/output/writers.h"

static const char *replace_separator(char character)
{
	return character == ';' ? ":" : NULL;
}

struct sonde_error *report_write_folded(FILE *stream, const struct report *report)
{
	CLEANUP(named_tree_free) struct named_tree named = { 0 };
	/* Each name has a separator in front, of which the first is not written. */
	CLEANUP(buffer_free) struct buffer path = { 0 };

	if (!report->events.count)
		return NULL;
	TRY(named_tree_build(report->profile, report->events.items[0], replace_separator, &named));

	const struct tree_node *nodes = named.tree.nodes.items;
	enum weight_kind kind = report->rows.weight;
	for (struct tree_walk walk = { 0 }; tree_walk_next(&named.tree, &walk);) {
		const struct tree_node *node = &nodes[walk.node];
		const char *name = named.names.items[node->label].text;

		if (walk.leaving) {
			path.bytes.count -= strlen(name) + 1;
			continue;
		}
		buffer_append(&path, ";", 1);
		buffer_append_string(&path, name);
		TRY(buffer_check(&path));
		if (node->self.samples &&
		    weight_percent(node->self, nodes[0].total, kind) >= report->min_percent) {
			fwrite_unlocked(path.bytes.items + 1, 1, path.bytes.count - 1, stream);
			fprintf(stream, " %" PRIu64 "\n", weight_of(node->self, kind));
		}
	}
	return NULL;
}
