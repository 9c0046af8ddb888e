/* Folded stacks: "command;root;...;leaf WEIGHT", once for each stack, sorted frame by frame. */
#include "format/parallel_text.h"
#include "format/put.h"
#include "views/profile/named_tree.h"
#include "views/report/output/writers.h"

enum {
	/* A batch's lines have about as many frames. */
	BATCH_FRAMES = 1 << 15
};

struct folded_writer {
	const struct report *report;
	struct named_tree named;
	struct segments segments;
	/* By label. */
	VEC(struct slice) names;

	struct tree_walk walk;
	/* From the root to where the walk is. */
	size_t frame_count;
};

static void folded_writer_free(struct folded_writer *writer)
{
	named_tree_free(&writer->named);
	segments_free(&writer->segments);
	vec_free(&writer->names);
}

/* A segment that the walk has entered. */
struct step {
	uint32_t node, depth;
	bool has_line;
	uint64_t weight;
};

typedef VEC(struct step) step_vec;

static void free_steps(void *steps)
{
	vec_free(steps);
}

/* A batch starts at the root, so that it needs nothing from the one before. */
static struct sonde_error *retrace(const struct folded_writer *writer, step_vec *steps)
{
	const struct tree_node *nodes = writer->named.tree.nodes.items;
	uint32_t node = writer->walk.node;

	steps->count = 0;
	TRY(vec_resize(steps, writer->walk.depth));
	for (uint32_t depth = writer->walk.depth; depth; depth--, node = nodes[node].parent)
		steps->items[depth - 1] = (struct step){ node, depth };
	return NULL;
}

static struct sonde_error *take_steps(void *context, void *batch, bool *is_last)
{
	struct folded_writer *writer = context;
	const struct tree *tree = &writer->named.tree;
	enum weight_kind kind = writer->report->rows.weight;
	step_vec *steps = batch;

	TRY(retrace(writer, steps));
	for (size_t frames = 0; frames < BATCH_FRAMES;) {
		*is_last = !tree_walk_next(tree, &writer->walk);
		if (*is_last)
			break;

		struct tree_walk at = writer->walk;
		struct profile_weight self = tree->nodes.items[at.node].self;
		size_t length = segment_length(&writer->segments.list.items[at.node]);

		if (at.leaving) {
			writer->frame_count -= length;
			continue;
		}

		bool has_line = self.samples && weight_percent(self, tree->nodes.items->total,
							       kind) >= writer->report->min_percent;

		writer->frame_count += length;
		frames += has_line ? writer->frame_count : length;
		TRY(vec_push(steps,
			     (struct step){ at.node, at.depth, has_line, weight_of(self, kind) }));
	}
	return NULL;
}

/* Each name has a separator in front. */
static void append_segment(const struct folded_writer *writer, uint32_t node, struct buffer *path)
{
	const struct segment *segment = &writer->segments.list.items[node];
	const uint32_t *labels = segment_labels(&writer->segments, segment);

	for (size_t i = 0; i < segment_length(segment); i++) {
		struct slice name = writer->names.items[labels[i]];

		put_string(path, ";");
		put_bytes(path, name.bytes, name.length);
	}
}

static struct sonde_error *format_steps(void *context, const void *batch,
					unsigned int worker UNUSED, struct buffer *text)
{
	const struct folded_writer *writer = context;
	const step_vec *steps = batch;
	CLEANUP(buffer_free) struct buffer path = { 0 };
	/* By depth, the length of the path down to there. */
	CLEANUP(vec_free) VEC(size_t) lengths = { 0 };

	TRY(vec_push(&lengths, 0));
	vec_for_each (step, steps) {
		lengths.count = step->depth;
		path.bytes.count = *vec_last(&lengths);
		append_segment(writer, step->node, &path);
		TRY(buffer_check(&path));
		TRY(vec_push(&lengths, path.bytes.count));
		if (!step->has_line)
			continue;

		/* Folded input has no command, but for what its own first frame may be. */
		size_t start = 1 + (writer->report->profile->is_from_folded ? lengths.items[1] : 0);

		put_bytes(text, path.bytes.items + start, path.bytes.count - start);
		put_string(text, " ");
		put_decimal(text, step->weight, 0, ' ');
		put_string(text, "\n");
	}
	return NULL;
}

static const char *replace_separator(char character)
{
	return character == ';' ? ":" : NULL;
}

struct sonde_error *report_write_folded(FILE *stream, const struct report *report)
{
	static const struct parallel_text lines = { sizeof(step_vec), free_steps, take_steps,
						    format_steps };
	CLEANUP(folded_writer_free) struct folded_writer writer = { report };

	if (!report->events.count)
		return NULL;
	TRY(named_tree_of_segments(report->profile, report->events.items[0], replace_separator,
				   &writer.segments, &writer.named));
	vec_for_each (name, &writer.named.names)
		TRY(vec_push(&writer.names, slice_of(name->text)));
	return parallel_text_write(&lines, report->profile->jobs, &writer, stream);
}
