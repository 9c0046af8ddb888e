/* How the place of a cause is shown: in a few frames, but enough to tell it from the others. */
#include "views/calls/causes.h"

enum {
	SHOWN_FRAMES = 5,
	SHOWN_INNER_FRAMES = 2,
};

static void show(struct cause_frame *frame, size_t limit, size_t *count)
{
	if (*count < limit && !frame->is_shown) {
		frame->is_shown = true;
		++*count;
	}
}

/* The two ends say most. A frame with no name is shown if it is the last, or if none has one. */
static void choose_frames(struct cause *cause)
{
	struct cause_frame *path = cause->path.items;
	size_t count = 0, first = cause->common_count, end = cause->path.count;

	if (!end)
		return;
	show(&path[end - 1], SHOWN_FRAMES, &count);
	for (size_t i = end; i-- > first;)
		if (!path[i].node->is_nameless)
			show(&path[i], SHOWN_INNER_FRAMES, &count);
	for (size_t i = first; i < end; i++)
		if (!path[i].node->is_nameless)
			show(&path[i], SHOWN_FRAMES, &count);
	if (count == 1)
		for (size_t i = first; i < end; i++)
			show(&path[i], SHOWN_FRAMES, &count);
}

/* Null beyond the outermost. */
static struct cause_frame *frame_from_leaf(const struct cause *cause, size_t depth)
{
	return depth < cause->path.count ? &cause->path.items[cause->path.count - 1 - depth] : NULL;
}

/* Shows the innermost hidden frames in which the paths differ. False if there are none. */
static bool show_difference(struct cause *a, struct cause *b)
{
	size_t count = 0;

	for (size_t depth = 0; !count && depth < MAX(a->path.count, b->path.count); depth++) {
		struct cause_frame *in_a = frame_from_leaf(a, depth),
				   *in_b = frame_from_leaf(b, depth);

		if (in_a && in_b && in_a->node->name == in_b->node->name)
			continue;
		if (in_a)
			show(in_a, SIZE_MAX, &count);
		if (in_b)
			show(in_b, SIZE_MAX, &count);
	}
	return count;
}

/* From the later ones that look as @cause does now. Returns whether any frame was added. */
static bool part_from_others(struct causes *causes, struct cause *cause)
{
	CLEANUP(buffer_free) struct buffer text = { 0 }, other_text = { 0 };
	bool has_changed = false;

	cause_describe(cause, "", &text);
	for (struct cause *other = cause + 1; other <= vec_last(&causes->list); other++) {
		buffer_clear(&other_text);
		cause_describe(other, "", &other_text);
		if (equal_string(cause->state, other->state) &&
		    equal_string(buffer_string(&text), buffer_string(&other_text)))
			has_changed |= show_difference(cause, other);
	}
	return has_changed;
}

void causes_choose_frames(struct causes *causes)
{
	vec_for_each (cause, &causes->list)
		choose_frames(cause);
	for (bool has_changed = true; TAKE(has_changed);)
		vec_for_each (cause, &causes->list)
			has_changed |= part_from_others(causes, cause);
}

void cause_describe(const struct cause *cause, const char *function, struct buffer *text)
{
	const char *separator = "";

	if (!cause->path.count)
		buffer_append_string(text, equal_string(cause->state, "preempted")
						   ? "waiting for a CPU"
						   : function);
	vec_for_each (frame, &cause->path) {
		if (frame->is_shown) {
			buffer_printf(text, "%s%s", separator, frame->node->name);
			separator = " > ";
		} else if (*separator) {
			separator = " > ... > ";
		}
	}
}
