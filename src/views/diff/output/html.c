/*
 * The page that compares two profiles. It gets a verdict for every cost that the diff holds, and
 * web/diff/verdicts.js judges nothing itself, so the page cannot disagree with the other formats.
 */
#include "format/html.h"
#include "format/quality_json.h"
#include "views/diff/output/writers.h"
#include "views/profile/output/html_functions.h"
#include "views/profile/output/html_omissions.h"

enum page_verdict {
	PAGE_NOISE,
	PAGE_GREW,
	PAGE_SHRANK,
	PAGE_UNJUDGED,
};

static enum page_verdict page_verdict(const struct diff *diff, const struct diff_costs *costs)
{
	if (diff_is_noise(diff, costs))
		return PAGE_NOISE;
	return change_difference(diff_change(diff, costs)) > 0 ? PAGE_GREW : PAGE_SHRANK;
}

static struct sonde_error *write_functions(struct html_page *page, const struct diff *diff)
{
	HTML_COLUMN(self, "function.self_verdict");
	HTML_COLUMN(total, "function.total_verdict");

	html_begin_functions(&page->document.json);
	html_column_add(&self, page_verdict(diff, &diff->self.items[0]));
	html_column_add(&total, page_verdict(diff, &diff->total.items[0]));
	vec_for_each (function, &diff->functions) {
		html_write_function(&page->document.json, &function->function);
		html_column_add(&self, page_verdict(diff, &function->self));
		html_column_add(&total, page_verdict(diff, &function->children));
	}
	if (diff->least_share) {
		html_write_function(&page->document.json, vec_last(&diff->tree.names)->function);
		html_column_add(&self, PAGE_NOISE);
		html_column_add(&total, PAGE_UNJUDGED);
	}
	json_end_array(&page->document.json);
	TRY(html_page_add_column(page, &self));
	return html_page_add_column(page, &total);
}

static struct sonde_error *write_nodes(struct html_page *page, const struct diff *diff)
{
	const struct tree *tree = &diff->tree.tree;
	HTML_COLUMN(parents, "node.parent", .as_differences = true);
	HTML_COLUMN(functions, "node.function");
	HTML_COLUMN(self, "node.self_verdict");
	HTML_COLUMN(total, "node.total_verdict");

	for (size_t i = 0; i < tree->nodes.count; i++) {
		html_column_add(&parents, tree->nodes.items[i].parent);
		html_column_add(&functions, 1 + tree->nodes.items[i].label);
		html_column_add(&self, page_verdict(diff, &diff->self.items[i]));
		html_column_add(&total, page_verdict(diff, &diff->total.items[i]));
	}
	TRY(html_page_add_column(page, &parents));
	TRY(html_page_add_column(page, &functions));
	TRY(html_page_add_column(page, &self));
	return html_page_add_column(page, &total);
}

static struct sonde_error *write_omissions(struct html_page *page, const struct diff *diff)
{
	CLEANUP(vec_free) omission_vec omissions = { 0 };

	for (enum side side = 0; side < SIDES; side++)
		for (uint32_t i = 0; i < diff->functions.count; i++)
			TRY(vec_push(&omissions,
				     (struct omission){ side, i,
							diff->functions.items[i].omitted[side] }));
	return html_page_add_omissions(page, diff->least_share, &omissions);
}

static struct sonde_error *write_side(struct html_page *page, const struct diff *diff,
				      enum side side)
{
	HTML_COLUMN(column, side_name(side));
	struct quality quality = diff_quality(diff, side);

	json_begin_object(&page->document.json, side_name(side));
	quality_write_json(&page->document.json, &quality);
	/* The page divides last, since the many stacks with under one event a run would round to 0.
	 */
	json_u64(&page->document.json, "runs", diff->inputs[side].count * diff->repeats);
	json_end_object(&page->document.json);
	vec_for_each (costs, &diff->self)
		html_column_add(&column, costs->side[side].weight.period);
	return html_page_add_column(page, &column);
}

struct sonde_error *diff_write_page(FILE *stream, const struct comparison *comparison)
{
	const struct diff *diff = comparison->diffs.items;
	CLEANUP(html_page_free) struct html_page page = { 0 };
	CLEANUP(buffer_free) struct buffer title = { 0 };

	TRY(diff_make_title(comparison, &title));
	TRY(html_page_begin(&page, stream, "diff", buffer_string(&title)));
	json_bool(&page.document.json, "is_clock", diff_event(diff, AFTER)->is_clock);
	json_bool(&page.document.json, "has_timed_runs", comparison->trial.pairs);
	TRY(write_functions(&page, diff));
	TRY(write_nodes(&page, diff));
	if (diff->least_share)
		TRY(write_omissions(&page, diff));
	for (enum side side = 0; side < SIDES; side++)
		TRY(write_side(&page, diff, side));
	return html_page_end(&page);
}
