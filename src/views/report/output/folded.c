/* Folded stacks: "command;root;...;leaf WEIGHT", once for each stack, sorted frame by frame. */
#include <inttypes.h>

#include "views/profile/named_tree.h"
#include "views/report/output/writers.h"

static const char *replace_separator(char character)
{
	return character == ';' ? ":" : NULL;
}

struct sonde_error *report_write_folded(FILE *stream, const struct report *report)
{
	CLEANUP(named_tree_free) struct named_tree named = { 0 };
	CLEANUP(segments_free) struct segments segments = { 0 };
	/* Each name has a separator in front, of which the first is not written. */
	CLEANUP(buffer_free) struct buffer path = { 0 };
	/* Its length before each segment that is on it. */
	CLEANUP(vec_free) VEC(size_t) lengths = { 0 };

	if (!report->events.count)
		return NULL;
	TRY(named_tree_of_segments(report->profile, report->events.items[0], replace_separator,
				   &segments, &named));

	const struct tree_node *nodes = named.tree.nodes.items;
	enum weight_kind kind = report->rows.weight;
	for (struct tree_walk walk = { 0 }; tree_walk_next(&named.tree, &walk);) {
		const struct tree_node *node = &nodes[walk.node];
		const struct segment *segment = &segments.list.items[walk.node];
		const uint32_t *labels = segment_labels(&segments, segment);

		if (walk.leaving) {
			path.bytes.count = lengths.items[--lengths.count];
			continue;
		}
		TRY(vec_push(&lengths, path.bytes.count));
		for (size_t i = 0; i < segment_length(segment); i++) {
			buffer_append(&path, ";", 1);
			buffer_append_string(&path, named.names.items[labels[i]].text);
		}
		TRY(buffer_check(&path));
		/* Folded input has no command, but for what its own first frame may be. */
		size_t start = report->profile->is_from_folded
				       ? 2 + strcspn(path.bytes.items + 1, ";")
				       : 1;

		if (node->self.samples &&
		    weight_percent(node->self, nodes[0].total, kind) >= report->min_percent) {
			fwrite_unlocked(path.bytes.items + start, 1, path.bytes.count - start,
					stream);
			fprintf(stream, " %" PRIu64 "\n", weight_of(node->self, kind));
		}
	}
	return NULL;
}
