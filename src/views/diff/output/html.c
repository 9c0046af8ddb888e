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
	html_column_add(&self, page_verdict(diff, diff_self(diff, 0)));
	html_column_add(&total, page_verdict(diff, diff_inclusive(diff, 0)));
	vec_for_each (function, &diff->functions) {
		html_write_function(&page->document.json, &function->function);
		html_column_add(&self, page_verdict(diff, &function->self));
		html_column_add(&total, page_verdict(diff, &function->children));
	}
	if (diff->stacks.least_share) {
		html_write_item(&page->document.json, RARE_CALLERS_NAME, "", CODE_UNKNOWN);
		html_column_add(&self, PAGE_NOISE);
		html_column_add(&total, PAGE_UNJUDGED);
	}
	json_end_array(&page->document.json);
	TRY(html_page_add_column(page, &self));
	return html_page_add_column(page, &total);
}

static struct sonde_error *write_nodes(struct html_page *page, const struct diff *diff,
				       unsigned int jobs)
{
	HTML_COLUMN(parents, "node.parent", .as_differences = true);
	HTML_COLUMN(functions, "node.function");
	HTML_COLUMN(self, "node.self_verdict");
	HTML_COLUMN(total, "node.total_verdict");
	HTML_COLUMN(before, side_name(BEFORE));
	HTML_COLUMN(after, side_name(AFTER));
	struct html_column *columns[] = { &parents, &functions, &self, &total, &before, &after };

	for (size_t i = 0; i < diff->stacks.nodes.count; i++) {
		const struct diff_costs *own = diff_self(diff, i), *all = diff_inclusive(diff, i);
		enum page_verdict verdict = page_verdict(diff, all);

		html_column_add(&parents, diff->stacks.nodes.items[i].parent);
		html_column_add(&functions, 1 + diff->stacks.nodes.items[i].label);
		html_column_add(&self, own == all ? verdict : page_verdict(diff, own));
		html_column_add(&total, verdict);
		html_column_add(&before, own->side[BEFORE].weight.period);
		html_column_add(&after, own->side[AFTER].weight.period);
	}
	return html_page_add_columns(page, columns, ARRAY_SIZE(columns), jobs);
}

static struct sonde_error *write_omissions(struct html_page *page, const struct diff *diff)
{
	CLEANUP(vec_free) omission_vec omissions = { 0 };

	for (enum side side = 0; side < SIDES; side++)
		for (uint32_t i = 0; i < diff->functions.count; i++)
			TRY(vec_push(&omissions,
				     (struct omission){ side, i,
							diff->functions.items[i].omitted[side] }));
	return html_page_add_omissions(page, diff->stacks.least_share, &omissions);
}

static void write_side(struct html_page *page, const struct diff *diff, enum side side)
{
	struct quality quality = diff_quality(diff, side);

	json_begin_object(&page->document.json, side_name(side));
	quality_write_json(&page->document.json, &quality);
	/* The page divides last, since the many stacks with under one event a run would round to 0.
	 */
	json_u64(&page->document.json, "runs", diff->inputs[side].count * diff->repeats);
	json_end_object(&page->document.json);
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
	TRY(write_nodes(&page, diff, comparison->options->input.jobs));
	if (diff->stacks.least_share)
		TRY(write_omissions(&page, diff));
	for (enum side side = 0; side < SIDES; side++)
		write_side(&page, diff, side);
	return html_page_end(&page);
}
