#include "tui/outline.h"

#include <inttypes.h>

struct sonde_error *outline_set_profile(struct outline *outline, const struct profile *profile,
					uint32_t event, const struct row_options *options)
{
	struct row_options with_children = *options;

	with_children.children = true;
	rows_free(&outline->rows);
	call_graph_free(&outline->graph);
	outline->rows = (struct rows){ 0 };
	return rows_build(profile, event, &with_children, &outline->rows);
}

const char *outline_cell(const struct outline *outline, const struct report_row *row,
			 const struct sort_key *key, char number[static 24])
{
	if (!sort_key_is_number(key))
		return row_text(&outline->rows, row, key);
	snprintf(number, 24, "%" PRId64, row_number(&outline->rows, row, key));
	return number;
}

static bool names_functions(const struct outline *outline)
{
	return sort_keys_have(&outline->rows.options.keys, FIELD_SYM) ||
	       sort_keys_have(&outline->rows.options.keys, FIELD_SRCLINE);
}

/* Adds what is open of the tree below the line at @row_line. */
static struct sonde_error *add_tree(struct outline *outline, size_t row_line, uint64_t heaviest_of)
{
	const struct profile *profile = outline->rows.profile;
	const struct outline_line head = outline->lines.items[row_line];
	struct call_graph *graph = &outline->graph;

	TRY(call_graph_fill(graph, &outline->rows, head.row,
			    &(struct graph_options){ outline->order }));

	/* A root that is the row's own function would only repeat it. */
	const struct graph_step *steps = graph->steps.items;
	size_t skipped = graph->steps.count && steps->is_last && steps->function == head.function;

	outline->lines.items[row_line].can_open = graph->steps.count > skipped;
	outline->path.count = 0;
	TRY(vec_push(&outline->path, head.identity));
	for (size_t i = skipped; i < graph->steps.count; i++) {
		uint32_t depth = steps[i].depth + 1 - skipped;

		/* The path holds the open lines above this one. */
		if (depth > outline->path.count)
			continue;

		const struct profile_function *function =
			&profile->functions.items[steps[i].function];
		uint64_t parent = outline->path.items[depth - 1];
		struct outline_line line = {
			.identity = hash_combine(hash_combine(parent, hash_string(function->name)),
						 hash_string(function->dso) + outline->order),
			.row = head.row,
			.function = steps[i].function,
			.depth = depth,
			.weight = steps[i].weight,
			.inlined = steps[i].inlined,
			.can_open =
				i + 1 < graph->steps.count && steps[i + 1].depth > steps[i].depth,
		};

		if (parent == heaviest_of && steps[i].is_first) {
			TRY(index_map_set(&outline->open, line.identity, 0));
			heaviest_of = line.identity;
		}
		line.is_open = index_map_find(&outline->open, line.identity);
		outline->path.count = depth;
		if (line.is_open)
			TRY(vec_push(&outline->path, line.identity));
		TRY(vec_push(&outline->lines, line));
	}
	return NULL;
}

static struct sonde_error *add_row(struct outline *outline, const struct report_row *row,
				   uint64_t heaviest_of)
{
	const struct rows *rows = &outline->rows;
	const char *filter = buffer_string(&outline->filter);
	struct outline_line line = { .row = row, .weight = row->children, .can_open = true };
	bool passes = !*filter;

	for (size_t i = 0; i < rows->options.keys.count; i++) {
		char number[24];
		const char *cell = outline_cell(outline, row, &rows->options.keys.items[i], number);

		line.identity = hash_combine(line.identity, hash_string(cell));
		passes = passes || strcasestr(cell, filter);
	}
	if (!passes)
		return NULL;
	line.function = NO_FUNCTION;
	if (names_functions(outline)) {
		line.function = rows->profile->frames.items[row->frame].function;
		line.inlined = row->inlined;
	}
	line.is_open = index_map_find(&outline->open, line.identity);
	TRY(vec_push(&outline->lines, line));
	return line.is_open ? add_tree(outline, outline->lines.count - 1, heaviest_of) : NULL;
}

/* Rows with equal weights of their own stay in order of their children's. */
static int compare_self(const void *left, const void *right, void *context)
{
	const struct report_row *a = *(const struct report_row *const *)left;
	const struct report_row *b = *(const struct report_row *const *)right;
	enum weight_kind kind = *(const enum weight_kind *)context;

	return COMPARE(weight_of(b->self, kind), weight_of(a->self, kind)) ?: COMPARE(a, b);
}

/* Opens the heaviest path below the line with the identity @heaviest_of, if there is one. */
static struct sonde_error *list_lines(struct outline *outline, uint64_t heaviest_of)
{
	outline->lines.count = outline->sorted.count = 0;
	TRY(buffer_check(&outline->filter));
	vec_for_each (row, &outline->rows.list)
		TRY(vec_push(&outline->sorted, row));
	if (outline->sorts_by_self && outline->sorted.count)
		qsort_r(outline->sorted.items, outline->sorted.count, sizeof(void *), compare_self,
			&outline->rows.options.weight);
	vec_for_each (row, &outline->sorted)
		TRY(add_row(outline, *row, heaviest_of));
	return NULL;
}

struct sonde_error *outline_list(struct outline *outline)
{
	return list_lines(outline, 0);
}

struct sonde_error *outline_set_open(struct outline *outline, size_t line, bool is_open)
{
	uint64_t identity = outline->lines.items[line].identity;

	if (is_open)
		TRY(index_map_set(&outline->open, identity, 0));
	else
		index_map_remove(&outline->open, identity);
	return outline_list(outline);
}

struct sonde_error *outline_open_heaviest(struct outline *outline, size_t line)
{
	uint64_t identity = outline->lines.items[line].identity;

	TRY(index_map_set(&outline->open, identity, 0));
	return list_lines(outline, identity);
}

void outline_free(struct outline *outline)
{
	buffer_free(&outline->filter);
	rows_free(&outline->rows);
	vec_free(&outline->lines);
	index_map_free(&outline->open);
	vec_free(&outline->sorted);
	call_graph_free(&outline->graph);
	vec_free(&outline->path);
}
