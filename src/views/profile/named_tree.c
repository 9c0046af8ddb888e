#include "views/profile/named_tree.h"

/* The name of a function or, numbered after the functions, of a task. */
struct spelling {
	const char *text;
	uint32_t owner;
};

static int compare_spellings(const void *left, const void *right)
{
	const struct spelling *a = left, *b = right;

	return strcmp(a->text, b->text) ?: COMPARE(a->owner, b->owner);
}

/* Yields the names of all functions and then of all tasks, one after the other. */
static struct sonde_error *spell_names(const struct profile *profile, text_replacement *replace,
				       char **storage)
{
	size_t size_bytes;
	CLEANUP(fclosep) FILE *stream = open_memstream(storage, &size_bytes);

	if (!stream)
		return error_no_memory();
	vec_for_each (function, &profile->functions) {
		text_write_replacing(stream, function->name, replace);
		putc('\0', stream);
	}
	vec_for_each (task, &profile->tasks) {
		text_write_replacing(stream, task->comm, replace);
		putc('\0', stream);
	}
	return ferror(stream) || fclose(TAKE(stream)) ? error_no_memory() : NULL;
}

static struct sonde_error *label_names(const struct profile *profile, struct named_tree *tree,
				       u32_vec *label_of_owner)
{
	CLEANUP(vec_free) VEC(struct spelling) spellings = { 0 };
	size_t count = profile->functions.count + profile->tasks.count;

	for (const char *text = tree->storage; spellings.count < count; text += strlen(text) + 1)
		TRY(vec_push(&spellings, (struct spelling){ text, spellings.count }));
	vec_sort(&spellings, compare_spellings);

	TRY(vec_resize(label_of_owner, count));
	vec_for_each (spelling, &spellings) {
		struct tree_name name = { spelling->text };

		if (spelling->owner < profile->functions.count)
			name.function = &profile->functions.items[spelling->owner];
		if (!tree->names.count || strcmp(vec_last(&tree->names)->text, name.text) != 0)
			TRY(vec_push(&tree->names, name));
		label_of_owner->items[spelling->owner] = tree->names.count - 1;
	}
	return NULL;
}

struct sonde_error *named_tree_of_segments(const struct profile *profile, uint32_t event,
					   text_replacement *replace, struct segments *segments,
					   struct named_tree *tree)
{
	CLEANUP(vec_free) u32_vec of_owner = { 0 };
	CLEANUP(stack_source_free) struct stack_source source = { profile, event };

	TRY(spell_names(profile, replace, &tree->storage));
	TRY(label_names(profile, tree, &of_owner));
	vec_for_each (entry, &profile->entries)
		TRY(vec_push(&source.head_of_entry,
			     of_owner.items[profile->functions.count + entry->task]));
	vec_for_each (frame, &profile->frames)
		TRY(vec_push(&source.label_of_frame, of_owner.items[frame->function]));
	return tree_of_segments(&source, tree->names.count, segments, &tree->tree);
}

struct sonde_error *named_tree_of_frames(const struct profile *profile, uint32_t event,
					 enum weight_kind kind, double min_percent,
					 struct named_tree *tree)
{
	CLEANUP(segments_free) struct segments segments = { 0 };
	/* For each segment that is heavy enough, the node of its last frame. */
	CLEANUP(vec_free) u32_vec placed = { 0 };

	TRY(named_tree_of_segments(profile, event, NULL, &segments, tree));

	CLEANUP(tree_free) struct tree coarse = TAKE(tree->tree);

	TRY(vec_resize(&tree->tree.nodes, 1));
	TRY(vec_resize(&placed, coarse.nodes.count));
	for (size_t i = 1; i < coarse.nodes.count; i++) {
		const struct tree_node *whole = &coarse.nodes.items[i];
		const struct segment *segment = &segments.list.items[i];
		bool is_light =
			weight_percent(whole->total, coarse.nodes.items->total, kind) < min_percent;
		uint32_t node = placed.items[whole->parent];

		if (whole->parent && !node)
			continue;
		for (size_t at = 0; at < (is_light ? 1 : segment_length(segment)); at++)
			TRY(tree_add_node(&tree->tree, segment_labels(&segments, segment)[at],
					  &node));
		tree->tree.nodes.items[node].self = is_light ? whole->total : whole->self;
		placed.items[i] = is_light ? 0 : node;
	}
	return tree_finish(&tree->tree, tree->names.count);
}

void named_tree_free(struct named_tree *tree)
{
	tree_free(&tree->tree);
	vec_free(&tree->names);
	free(TAKE(tree->storage));
}
