#include "views/annotate/output/listing.h"

enum {
	CONTEXT_INSTRUCTIONS = 3,
	/* A fold takes a line itself, so a shorter stretch is not worth hiding. */
	SHORTEST_FOLD = 6,
	/* An arrow longer than a screen helps nobody, and its label does the job. */
	LONGEST_ARROW_ROWS = 60,
};

static bool is_hot(const struct annotate_view *view, const struct annotation *annotation,
		   const struct annotated_instruction *instruction)
{
	vec_for_each (event, &view->events)
		if (instruction->weights[*event].samples &&
		    weight_percent(instruction->weights[*event],
				   annotation->function->weights[*event],
				   view->weight) >= view->min_percent)
			return true;
	return instruction->flow.taken && !view->min_percent;
}

static void show(struct listing *listing, size_t first, size_t past)
{
	for (size_t i = first; i < MIN(past, listing->rows.count); i++)
		listing->rows.items[i].shown = true;
}

static void fold(const struct annotate_view *view, const struct annotation *annotation,
		 struct listing *listing)
{
	const struct annotated_instruction *instructions = annotation->instructions.items;
	size_t count = listing->rows.count, cold_from = 0;
	bool any_hot = false;

	for (size_t i = 0; i < count && !view->full; i++) {
		if (!is_hot(view, annotation, &instructions[i]))
			continue;
		any_hot = true;
		show(listing, i - MIN(i, CONTEXT_INSTRUCTIONS), i + CONTEXT_INSTRUCTIONS + 1);
	}
	if (!any_hot)
		show(listing, 0, count);
	/* The head of a loop whose end is shown. */
	for (size_t i = 0; i < count; i++)
		if (listing->rows.items[i].shown && instructions[i].target_index < i)
			listing->rows.items[instructions[i].target_index].shown = true;
	for (size_t i = 0; i <= count; i++) {
		if (i < count && !listing->rows.items[i].shown)
			continue;
		if (i - cold_from < SHORTEST_FOLD)
			show(listing, cold_from, i);
		cold_from = i + 1;
	}
}

/* All the jumps to one instruction share an arrow. */
struct arrow {
	uint32_t target;
	uint32_t top, bottom;
};

typedef VEC(struct arrow) arrow_vec;

static int compare_lengths(const void *left, const void *right)
{
	const struct arrow *a = left, *b = right;

	return COMPARE(a->bottom - a->top, b->bottom - b->top) ?: COMPARE(a->target, b->target);
}

/* Yields one for each instruction, most of them of no length, and marks the jumps that have one. */
static struct sonde_error *find_arrows(const struct annotation *annotation, struct listing *listing,
				       arrow_vec *arrows)
{
	CLEANUP(vec_free) int_vec positions = { 0 };
	struct listing_row *rows = listing->rows.items;
	int position = 0;

	for (uint32_t i = 0; i < listing->rows.count; i++) {
		position += rows[i].shown;
		TRY(vec_push(&positions, position));
		TRY(vec_push(arrows, (struct arrow){ i, i, i }));
	}
	for (uint32_t i = 0; i < listing->rows.count; i++) {
		uint32_t target = annotation->instructions.items[i].target_index;

		rows[i].leaves =
			target != ANNOTATE_NONE && target != i && rows[i].shown &&
			rows[target].shown &&
			abs(positions.items[i] - positions.items[target]) <= LONGEST_ARROW_ROWS;
		if (!rows[i].leaves)
			continue;
		arrows->items[target].top = MIN(arrows->items[target].top, i);
		arrows->items[target].bottom = MAX(arrows->items[target].bottom, i);
	}
	return NULL;
}

/* Takes the free lane that is nearest to the text, if there is one. */
static void place_arrow(const struct annotation *annotation, struct listing *listing,
			const struct arrow *arrow)
{
	struct listing_row *rows = listing->rows.items;
	unsigned int taken = 0;

	for (uint32_t i = arrow->top; i <= arrow->bottom; i++)
		taken |= rows[i].up | rows[i].down;

	unsigned int lane = __builtin_ctz(~taken), bit = lane < LISTING_MAX_LANES ? 1U << lane : 0;
	for (uint32_t i = arrow->top; i <= arrow->bottom; i++) {
		bool is_source = rows[i].leaves &&
				 annotation->instructions.items[i].target_index == arrow->target;

		rows[i].up |= i > arrow->top ? bit : 0;
		rows[i].down |= i < arrow->bottom ? bit : 0;
		rows[i].tied |= is_source || i == arrow->target ? bit : 0;
		if (is_source && !bit)
			rows[i].leaves = false;
	}
	rows[arrow->target].arrives = bit;
	if (bit)
		listing->lanes = MAX(listing->lanes, lane + 1);
}

struct sonde_error *listing_build(const struct annotate_view *view,
				  const struct annotation *annotation, struct listing *listing)
{
	CLEANUP(vec_free) arrow_vec arrows = { 0 };
	size_t kept = 0;

	TRY(vec_resize(&listing->rows, annotation->instructions.count));
	fold(view, annotation, listing);
	TRY(find_arrows(annotation, listing, &arrows));
	vec_for_each (arrow, &arrows)
		if (arrow->top < arrow->bottom)
			arrows.items[kept++] = *arrow;
	arrows.count = kept;
	/* Short ones first, so that inner loops lie inside outer ones. */
	vec_sort(&arrows, compare_lengths);
	vec_for_each (arrow, &arrows)
		place_arrow(annotation, listing, arrow);
	return NULL;
}

void listing_free(struct listing *listing)
{
	vec_free(&listing->rows);
}

static void draw_row(unsigned int lanes, const struct listing_row *row, char *gutter)
{
	bool across = false;

	for (unsigned int bit = lanes ? 1U << (lanes - 1) : 0; bit; bit >>= 1) {
		bool up = row->up & bit, down = row->down & bit;

		if (row->tied & bit)
			*gutter++ = up && down ? '+' : up ? '`' : ',';
		else
			*gutter++ = across ? '-' : up ? '|' : ' ';
		across |= (row->tied & bit) != 0;
	}
	strcpy(gutter, !lanes ? "" : row->arrives ? "->" : across ? "--" : "  ");
}

void listing_draw(const struct listing *listing, size_t index, char gutter[LISTING_GUTTER_BYTES])
{
	draw_row(listing->lanes, &listing->rows.items[index], gutter);
}

void listing_draw_above(const struct listing *listing, size_t index,
			char gutter[LISTING_GUTTER_BYTES])
{
	draw_row(listing->lanes, &(struct listing_row){ .up = listing->rows.items[index].up },
		 gutter);
}
