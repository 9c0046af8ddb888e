/* A persistent AVL tree of disjoint ranges, changed only by splitting and joining. */
#include "replay/space.h"

/* The part of a mapping that nothing has hidden. */
struct range {
	uint64_t start;
	uint64_t end;
	const struct mapping *mapping;
};

struct space {
	struct range range;
	const struct space *child[2];
	int height;
};

/* Running out of memory is noted here and checked once, which keeps the recursion plain. */
struct space_builder {
	struct arena *arena;
	bool failed;
};

static const struct range *find_range(const struct space *space, uint64_t address)
{
	while (space && (address < space->range.start || address >= space->range.end))
		space = space->child[address >= space->range.end];
	return space ? &space->range : NULL;
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
	const struct range *range = find_range(space, address);

	return range ? range->mapping : NULL;
}

bool space_next(const struct space *space, uint64_t address, struct mapping *visible)
{
	const struct range *next = NULL;

	for (; space; space = space->child[address >= space->range.end])
		if (address < space->range.end)
			next = &space->range;
	if (!next)
		return false;
	*visible = *next->mapping;
	visible->file_offset += next->start - visible->start;
	visible->start = next->start;
	visible->end = next->end;
	return true;
}

const struct mapping *space_step(const struct space *space, uint64_t *address, enum space_side side)
{
	const struct range *nearest = NULL;

	while (space) {
		bool is_on_side = side == SPACE_LOW ? space->range.start <= *address
						    : space->range.end > *address;

		if (is_on_side)
			nearest = &space->range;
		space = space->child[is_on_side ? !side : side];
	}
	if (!nearest)
		return NULL;
	*address = side == SPACE_LOW ? MAX(nearest->start, 1) - 1 : nearest->end;
	return nearest->mapping;
}

bool space_holds(const struct space *space, const struct mapping *mapping)
{
	const struct range *range = find_range(space, mapping->start);

	if (!range || range->end < mapping->end)
		return false;

	const struct mapping *held = range->mapping;
	return held->path == mapping->path && held->binary == mapping->binary &&
	       held->shared_file == mapping->shared_file &&
	       held->start - held->file_offset == mapping->start - mapping->file_offset;
}

static int height_of(const struct space *space)
{
	return space ? space->height : 0;
}

/* A node with @near on @side of @range and @far on the other. */
static const struct space *make_node(struct space_builder *builder, enum space_side side,
				     const struct space *near, struct range range,
				     const struct space *far)
{
	struct space *node = arena_alloc(builder->arena, sizeof(*node));

	if (!node) {
		builder->failed = true;
		return NULL;
	}
	node->range = range;
	node->child[side] = near;
	node->child[!side] = far;
	node->height = 1 + MAX(height_of(near), height_of(far));
	return node;
}

/* Like make_node(), where @near may be taller than @far by two. */
static const struct space *make_balanced(struct space_builder *builder, enum space_side side,
					 const struct space *near, struct range range,
					 const struct space *far)
{
	if (height_of(near) <= height_of(far) + 1)
		return make_node(builder, side, near, range, far);

	const struct space *outer = near->child[side], *inner = near->child[!side];
	if (height_of(outer) >= height_of(inner))
		return make_node(builder, side, outer, near->range,
				 make_node(builder, side, inner, range, far));
	return make_node(builder, side,
			 make_node(builder, side, outer, near->range, inner->child[side]),
			 inner->range, make_node(builder, side, inner->child[!side], range, far));
}

/* Like make_node(), for trees of any heights. */
static const struct space *join(struct space_builder *builder, enum space_side side,
				const struct space *near, struct range range,
				const struct space *far)
{
	if (height_of(far) > height_of(near) + 1)
		return join(builder, !side, far, range, near);
	if (height_of(near) <= height_of(far) + 1)
		return make_node(builder, side, near, range, far);
	return make_balanced(builder, !side, join(builder, side, near->child[!side], range, far),
			     near->range, near->child[side]);
}

/* What lies on @side of @boundary, cutting the range that crosses it. */
static const struct space *keep_side(struct space_builder *builder, enum space_side side,
				     const struct space *space, uint64_t boundary)
{
	if (!space)
		return NULL;

	struct range range = space->range;
	if (side == SPACE_LOW)
		range.end = MIN(range.end, boundary);
	else
		range.start = MAX(range.start, boundary);
	if (range.start >= range.end)
		return keep_side(builder, side, space->child[side], boundary);

	const struct space *far = keep_side(builder, side, space->child[!side], boundary);
	if (far == space->child[!side] && range.start == space->range.start &&
	    range.end == space->range.end)
		return space;
	return join(builder, side, space->child[side], range, far);
}

struct sonde_error *space_add(const struct space **space, const struct mapping *mapping,
			      struct arena *arena)
{
	struct space_builder builder = { arena };
	const struct space *below = keep_side(&builder, SPACE_LOW, *space, mapping->start);
	const struct space *above = keep_side(&builder, SPACE_HIGH, *space, mapping->end);
	const struct space *all =
		join(&builder, SPACE_LOW, below,
		     (struct range){ mapping->start, mapping->end, mapping }, above);

	if (builder.failed)
		return error_no_memory();
	*space = all;
	return NULL;
}
