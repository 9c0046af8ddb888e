#include "views/profile/output/html_omissions.h"

#include "views/profile/pruned_stacks.h"

struct sonde_error *html_page_add_omissions(struct html_page *page, double least_share,
					    const omission_vec *omissions)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	HTML_COLUMN(series, "omission.series");
	HTML_COLUMN(functions, "omission.function", .as_differences = true);
	HTML_COLUMN(samples, "omission.samples");
	HTML_COLUMN(periods, "omission.period");

	pruning_describe(least_share, &text);
	TRY(buffer_check(&text));
	json_string(&page->document.json, "pruning", buffer_string(&text));
	vec_for_each (omission, omissions) {
		html_column_add(&series, omission->series);
		html_column_add(&functions, 1 + omission->label);
		html_column_add(&samples, omission->weight.samples);
		html_column_add(&periods, omission->weight.period);
	}
	TRY(html_page_add_column(page, &series));
	TRY(html_page_add_column(page, &functions));
	TRY(html_page_add_column(page, &samples));
	return html_page_add_column(page, &periods);
}
