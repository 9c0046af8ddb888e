/*
 * The stacks of some profiles, with a view's own labels in place of frames, as a tree of segments:
 * runs of frames within which no stack ends or turns off. There are at most two for each stack,
 * however deep that is.
 */
#pragma once

#include "views/profile/profile.h"

struct stack_source {
	const struct profile *profile;
	/* Only the stacks of @event count, unless @has_all_events. */
	uint32_t event;
	bool has_all_events;
	/* Siblings with one label become one node. */
	u32_vec label_of_frame;
	/* If not empty, the label that heads each entry's stack, as a segment of its own. */
	u32_vec head_of_entry;
};

static inline bool stack_source_counts(const struct stack_source *source,
				       const struct profile_entry *entry)
{
	return entry->event == source->event || source->has_all_events;
}

/* As stack_table_list_group(), with labels for frames. The head is not among them. */
MUST_CHECK struct sonde_error *stack_source_list(const struct stack_source *source,
						 struct stack_group *group);
void stack_source_free(struct stack_source *source);

struct segment {
	uint32_t parent;
	/* Nodes of the table. */
	uint32_t first, last;
};

typedef VEC(struct node_block) node_set;

struct segments {
	/* Its frames are labels. */
	struct stack_table table;
	/* Segment 0 is the root, which has no labels. A parent precedes its children. */
	VEC(struct segment) list;
	/* For each source, and each of its entries: the segment that it ends with, or else 0. */
	VEC(u32_vec) ends;
	/* The nodes that end segments. */
	node_set lasts;
};

/* Either all @sources have heads, or none. @segments starts zeroed. */
MUST_CHECK struct sonde_error *segments_build(const struct stack_source *sources, size_t count,
					      struct segments *segments);
void segments_free(struct segments *segments);

/* The segment that has @node, in constant time. */
uint32_t segments_find(const struct segments *segments, uint32_t node);

static inline uint32_t segment_length(const struct segment *segment)
{
	return segment->last - segment->first + 1;
}

static inline const uint32_t *segment_labels(const struct segments *segments,
					     const struct segment *segment)
{
	return &segments->table.words.items[segment->first];
}
