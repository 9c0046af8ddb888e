#include "views/profile/output/flame_graph.h"

#include <inttypes.h>

#include "format/fit.h"

/* In pixels. */
enum {
	PAGE_WIDTH = 1200,
	MARGIN = 10,
	GRAPH_WIDTH = PAGE_WIDTH - 2 * MARGIN,
	LINE_HEIGHT = 16,
	BASELINE = 12,
	TITLE_HEIGHT = 32,
	LABEL_INSET = 3,
	/* A taller picture may not be in view all at once. */
	SCREEN_HEIGHT = 600,
};

/* Of the usual monospace fonts at 12 pixels, rounded up. */
#define CHARACTER_WIDTH 7.25
#define PAGE_COLUMNS ((size_t)(GRAPH_WIDTH / CHARACTER_WIDTH))
#define SHORTEST_LABEL 5

static const char style[] = "text { font: 12px monospace; fill: #111 }\n"
			    "#title { font-size: 17px }\n"
			    ".warning { fill: #b00020; font-weight: bold }\n"
			    ".button { fill: #0645ad; cursor: pointer; text-anchor: end }\n"
			    "#frames g { cursor: pointer }\n"
			    "#frames g:hover rect { stroke: #111; stroke-width: 0.7 }\n"
			    "#frames .ancestor { opacity: 0.5 }\n"
			    "#frames .match rect { fill: #d946ef }\n"
			    ".hidden { display: none }\n";

/* It reads names from the document and sets only textContent, so a name is never markup. */
static const char script[] =
	"const byId = id => document.getElementById(id);\n"
	"const frames = [...byId('frames').children].map(group => {\n"
	"  const [title, rect, label] = group.children;\n"
	"  const [name, details] = title.textContent.split('\\n');\n"
	"  return { group, rect, label, name, details, firstLabel: label.textContent,\n"
	"           start: +group.dataset.start, weight: +group.dataset.weight,\n"
	"           undrawn: +(group.dataset.undrawn ?? 0), y: +rect.getAttribute('y') };\n"
	"});\n"
	"const root = frames[0];\n"
	"function fit(name, width) {\n"
	"  const room = Math.floor((width - 2 * INSET) / CHARACTER), letters = [...name];\n"
	"  if (letters.length <= room) return name;\n"
	"  if (room < 3) return '';\n"
	"  const barer = name.replace(/(?<=\\w)<[^<>]*>/g, '').replace(/^\\w+::/, '');\n"
	"  if (barer !== name) return fit(barer, width);\n"
	"  const head = room >> 1, tail = room - head - 1;\n"
	"  return [...letters.slice(0, head), '\\u2026', ...letters.slice(-tail)].join('');\n"
	"}\n"
	"function zoom(focus) {\n"
	"  const scale = WIDTH / (focus.weight || 1);\n"
	"  for (const frame of frames) {\n"
	"    const start = Math.max(frame.start - focus.start, 0);\n"
	"    const end = Math.min(frame.start + frame.weight - focus.start, focus.weight);\n"
	"    frame.group.classList.toggle('hidden', end <= start);\n"
	"    frame.group.classList.toggle('ancestor', frame.y > focus.y);\n"
	"    if (end <= start) continue;\n"
	"    const x = MARGIN + start * scale, width = (end - start) * scale;\n"
	"    frame.rect.setAttribute('x', x);\n"
	"    frame.rect.setAttribute('width', width);\n"
	"    frame.label.setAttribute('x', x + INSET);\n"
	"    frame.label.textContent = focus === root ? frame.firstLabel : fit(frame.name, width);\n"
	"  }\n"
	"  byId('reset').classList.toggle('hidden', focus === root);\n"
	"}\n"
	"/* The same syntax as the page's. */\n"
	"function matcher(query) {\n"
	"  const pattern = /^\\/(.+)\\/$/.exec(query), expression = pattern && new RegExp(pattern[1]);\n"
	"  if (expression) return name => expression.test(name);\n"
	"  return name => !!query && name.toLowerCase().includes(query.toLowerCase());\n"
	"}\n"
	"function mark(matches) {\n"
	"  const percent = weight => `${(100 * weight / (root.weight || 1)).toFixed(2)}%`;\n"
	"  let covered = 0, unseen = root.undrawn, end = 0;\n"
	"  for (const frame of frames.slice(1)) {\n"
	"    const found = frame.group.classList.toggle('match', matches(frame.name));\n"
	"    if (frame.start < end) continue;\n"
	"    if (found) [covered, end] = [covered + frame.weight, frame.start + frame.weight];\n"
	"    else unseen += frame.undrawn;\n"
	"  }\n"
	"  const rest = `, and up to ${percent(unseen)} more in frames too narrow to draw`;\n"
	"  return `Matches: ${percent(covered)}${percent(unseen) === percent(0) ? '' : rest}`;\n"
	"}\n"
	"function search(query) {\n"
	"  let result;\n"
	"  try {\n"
	"    result = mark(matcher(query));\n"
	"  } catch (error) {\n"
	"    mark(() => false);\n"
	"    result = `Bad expression ${query}: ${error.message.split(': ').pop().toLowerCase()}`;\n"
	"  }\n"
	"  byId('matches').textContent = query && result;\n"
	"}\n"
	"const ask = () => search(prompt('Part of a name, or /regular expression/:') ?? '');\n"
	"const show = text => { byId('details').textContent = text; };\n"
	"for (const frame of frames) {\n"
	"  frame.group.onclick = () => zoom(frame);\n"
	"  frame.group.onmouseenter = () => show(`${fit(frame.name, WIDTH / 2)}: ${frame.details}`);\n"
	"  frame.group.onmouseleave = () => show('');\n"
	"}\n"
	"byId('reset').onclick = () => zoom(root);\n"
	"byId('search').onclick = ask;\n"
	"byId('search').classList.remove('hidden');\n"
	"/* The top of a deep graph is nearly empty. */\n"
	"addEventListener('load', () => scrollTo(0, root.y));\n"
	"addEventListener('keydown', event => {\n"
	"  if (event.key === 'Escape') { zoom(root); search(''); }\n"
	"  if (event.key !== '/' && !(event.key === 'f' && (event.ctrlKey || event.metaKey)))\n"
	"    return;\n"
	"  event.preventDefault();\n"
	"  ask();\n"
	"});\n";

struct box {
	uint32_t node;
	uint32_t depth;
	/* The weight to the left of it. */
	uint64_t start;
	/* That of its children which are too narrow to draw, and which a search cannot look into.
	 */
	uint64_t undrawn;
};

struct drawing {
	FILE *stream;
	const struct flame_graph *graph;
	/* Parents first, and then from left to right. */
	VEC(struct box) boxes;
	uint32_t deepest;
	/* Each is at most as wide as the page. */
	string_vec warning_lines;
	struct arena arena;
	struct buffer scratch;
};

static void drawing_free(struct drawing *drawing)
{
	vec_free(&drawing->boxes);
	vec_free(&drawing->warning_lines);
	arena_free(&drawing->arena);
	buffer_free(&drawing->scratch);
}

static const char *escape_markup(char character)
{
	switch (character) {
	case '<':
		return "&lt;";
	case '>':
		return "&gt;";
	case '&':
		return "&amp;";
	default:
		return NULL;
	}
}

static struct sonde_error *place_boxes(struct drawing *drawing)
{
	const struct flame_graph *graph = drawing->graph;
	const struct tree *tree = &graph->tree->tree;
	double min_percent = MAX(graph->min_percent, FLAME_NARROWEST_PERCENT);
	CLEANUP(vec_free) u32_vec box_of_node = { 0 };
	uint64_t start = 0;

	TRY(vec_resize(&box_of_node, tree->nodes.count));
	TRY(vec_push(&drawing->boxes, (struct box){ 0 }));
	for (struct tree_walk walk = { 0 }; tree_walk_next(tree, &walk);) {
		const struct tree_node *node = &tree->nodes.items[walk.node];

		if (walk.leaving) {
			start += weight_of(node->self, graph->weight);
		} else if (weight_percent(node->total, tree->nodes.items[0].total, graph->weight) <
			   min_percent) {
			uint64_t weight = weight_of(node->total, graph->weight);

			drawing->boxes.items[box_of_node.items[node->parent]].undrawn += weight;
			start += weight;
			walk.leaving = true;
		} else {
			box_of_node.items[walk.node] = drawing->boxes.count;
			TRY(vec_push(&drawing->boxes,
				     (struct box){ walk.node, walk.depth, start }));
			drawing->deepest = MAX(drawing->deepest, walk.depth);
		}
	}
	return NULL;
}

static struct sonde_error *wrap_warnings(struct drawing *drawing)
{
	vec_for_each (warning, drawing->graph->warnings) {
		struct brief_warning brief = notes_brief(*warning);
		const char *lead = "Warning: ";

		for (const char *rest = brief.text; *rest; lead = "  ") {
			const char *start = rest;
			int length = fit_line(&rest, PAGE_COLUMNS - strlen(lead));
			const char *line =
				arena_printf(&drawing->arena, "%s%.*s", lead, length, start);

			TRY(line ? vec_push(&drawing->warning_lines, line) : error_no_memory());
		}
	}
	return NULL;
}

static void write_line(const struct drawing *drawing, const char *attributes, int x, size_t y,
		       const char *text)
{
	fprintf(drawing->stream, "<text %s x=\"%d\" y=\"%zu\">", attributes, x, y + BASELINE);
	text_write_replacing(drawing->stream, text, escape_markup);
	fputs("</text>\n", drawing->stream);
}

static void write_heading(struct drawing *drawing)
{
	const struct flame_graph *graph = drawing->graph;
	size_t y = TITLE_HEIGHT;

	if (graph->description) {
		fputs("<desc>", drawing->stream);
		text_write_replacing(drawing->stream, graph->description, escape_markup);
		fputs("</desc>\n", drawing->stream);
	}
	write_line(drawing, "id=\"title\"", MARGIN, MARGIN,
		   fit_name(graph->title, PAGE_COLUMNS / 2, &drawing->scratch));
	write_line(drawing, "id=\"search\" class=\"button hidden\"", PAGE_WIDTH - MARGIN, MARGIN,
		   "Search");
	write_line(drawing, "id=\"reset\" class=\"button hidden\"", PAGE_WIDTH - 8 * MARGIN, MARGIN,
		   "Reset zoom");
	write_line(drawing, "id=\"subtitle\"", MARGIN, y, graph->subtitle);
	vec_for_each (line, &drawing->warning_lines)
		write_line(drawing, "class=\"warning\" xml:space=\"preserve\"", MARGIN,
			   y += LINE_HEIGHT, *line);
}

static void write_footer(const struct drawing *drawing, size_t y)
{
	write_line(drawing, "id=\"details\"", MARGIN, y, "");
	write_line(drawing, "id=\"matches\"", MARGIN, y + LINE_HEIGHT, "");
	if (drawing->graph->remark && *drawing->graph->remark)
		write_line(drawing, "id=\"remark\"", MARGIN, y + 2 * LINE_HEIGHT,
			   drawing->graph->remark);
	if (drawing->warning_lines.count && y > SCREEN_HEIGHT)
		write_line(drawing, "class=\"warning\" text-anchor=\"end\"", PAGE_WIDTH - MARGIN,
			   y + LINE_HEIGHT, "There are warnings at the top.");
}

static struct sonde_error *write_box(struct drawing *drawing, const struct box *box, size_t y)
{
	const struct flame_graph *graph = drawing->graph;
	const struct tree_node *nodes = graph->tree->tree.nodes.items;
	const char *name =
		box->node ? graph->tree->names.items[nodes[box->node].label].text : "all";
	uint64_t weight = weight_of(nodes[box->node].total, graph->weight);
	double scale = GRAPH_WIDTH / (double)(weight_of(nodes[0].total, graph->weight) ?: 1);
	double x = MARGIN + (double)box->start * scale;
	double width = MIN((double)weight * scale, GRAPH_WIDTH);
	int columns = (int)((width - 2 * LABEL_INSET) / CHARACTER_WIDTH);
	FILE *stream = drawing->stream;

	buffer_clear(&drawing->scratch);
	graph->describe(graph->context, box->node, &drawing->scratch);
	fprintf(stream, "<g data-start=\"%" PRIu64 "\" data-weight=\"%" PRIu64 "\"", box->start,
		weight);
	if (box->undrawn)
		fprintf(stream, " data-undrawn=\"%" PRIu64 "\"", box->undrawn);
	fputs("><title>", stream);
	text_write_replacing(stream, name, escape_markup);
	putc('\n', stream);
	text_write_replacing(stream, buffer_string(&drawing->scratch), escape_markup);
	fprintf(stream,
		"</title><rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" rx=\"2\" "
		"fill=\"#%06x\"/><text x=\"%.2f\" y=\"%zu\">",
		x, y, width, LINE_HEIGHT - 1, graph->colour(graph->context, box->node),
		x + LABEL_INSET, y + BASELINE);
	if (columns >= SHORTEST_LABEL)
		text_write_replacing(stream, fit_name(name, columns, &drawing->scratch),
				     escape_markup);
	fputs("</text></g>\n", stream);
	return buffer_check(&drawing->scratch);
}

struct sonde_error *flame_graph_write(FILE *stream, const struct flame_graph *graph)
{
	CLEANUP(drawing_free) struct drawing drawing = { stream, graph };

	TRY(place_boxes(&drawing));
	TRY(wrap_warnings(&drawing));

	size_t root_y =
		TITLE_HEIGHT + (drawing.warning_lines.count + 2 + drawing.deepest) * LINE_HEIGHT;
	size_t footer_y = root_y + LINE_HEIGHT + MARGIN / 2;
	size_t height = footer_y + 3 * LINE_HEIGHT + MARGIN / 2;

	fprintf(stream,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
		"viewBox=\"0 0 %d %zu\">\n<style>\n%s</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		PAGE_WIDTH, height, PAGE_WIDTH, height, style);
	write_heading(&drawing);
	fputs("<g id=\"frames\">\n", stream);
	vec_for_each (box, &drawing.boxes)
		TRY(write_box(&drawing, box, root_y - (size_t)box->depth * LINE_HEIGHT));
	fputs("</g>\n", stream);
	write_footer(&drawing, footer_y);
	fprintf(stream,
		"<script><![CDATA[\nconst MARGIN = %d, WIDTH = %d, INSET = %d, CHARACTER = %g;\n"
		"%s]]></script>\n</svg>\n",
		MARGIN, GRAPH_WIDTH, LABEL_INSET, CHARACTER_WIDTH, script);
	return NULL;
}
