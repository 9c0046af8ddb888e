#include "views/diff/output/html.h"

#include "format/html.h"
#include "format/quality_json.h"
#include "views/profile/output/html_functions.h"

static struct sonde_error *write_tree(struct html_page *page, const struct named_tree *tree)
{
	HTML_COLUMN(parents, "node.parent", .as_differences = true);
	HTML_COLUMN(functions, "node.function");

	html_begin_functions(&page->document.json);
	vec_for_each (name, &tree->names) {
		if (name->function)
			html_write_function(&page->document.json, name->function);
		else
			html_write_group(&page->document.json, name->text);
	}
	json_end_array(&page->document.json);

	vec_for_each (node, &tree->tree.nodes) {
		html_column_add(&parents, node->parent);
		html_column_add(&functions, 1 + node->label);
	}
	TRY(html_page_add_column(page, &parents));
	return html_page_add_column(page, &functions);
}

static struct sonde_error *write_side(struct html_page *page, const char *name,
				      const struct diff_page_side *side, size_t node_count)
{
	HTML_COLUMN(costs, name);

	json_begin_object(&page->document.json, name);
	quality_write_json(&page->document.json, side->quality);
	json_double(&page->document.json, "noise_factor", side->noise_factor);
	json_double(&page->document.json, "lost_cost", side->lost_cost);
	json_end_object(&page->document.json);
	for (size_t i = 0; i < node_count; i++)
		html_column_add(&costs, side->self[i]);
	return html_page_add_column(page, &costs);
}

struct sonde_error *diff_write_html(FILE *stream, const struct diff_page *diff)
{
	CLEANUP(html_page_free) struct html_page page = { 0 };
	size_t node_count = diff->tree->tree.nodes.count;

	TRY(html_page_begin(&page, stream, "diff", diff->title));
	json_bool(&page.document.json, "is_clock", diff->is_clock);
	TRY(write_tree(&page, diff->tree));
	TRY(write_side(&page, "before", &diff->before, node_count));
	TRY(write_side(&page, "after", &diff->after, node_count));
	return html_page_end(&page);
}
