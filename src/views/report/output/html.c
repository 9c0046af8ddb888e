/* The page of one profile, with the code of its hottest functions. */
#include "base/parallel.h"
#include "views/annotate/output/html_code.h"
#include "views/profile/output/html_profile.h"
#include "views/report/output/writers.h"

/* For each event, a report has the code of its hottest functions, until it has this much. */
enum {
	MAX_LISTINGS = 300,
	MAX_INSTRUCTIONS = 40000,
};

static struct sonde_error *add_listing(struct html_code *code, struct annotator *annotator,
				       const struct annotate_function *function)
{
	CLEANUP(annotation_free) struct annotation annotation = { 0 };
	CLEANUP(sonde_error_freep)
	struct sonde_error *error = annotator_annotate(annotator, function, &annotation);

	if (!error)
		return html_code_add(code, &annotation);
	if (sonde_error_code(error) == SONDE_ERROR_NO_MEMORY)
		return TAKE(error);
	html_code_add_failure(code, function, error);
	return NULL;
}

/* @added has the functions that are there already, for another event. */
static struct sonde_error *add_hottest(struct html_code *code, struct annotator *annotator,
				       uint32_t event, struct index_map *added)
{
	CLEANUP(vec_free) annotate_function_vec hottest = { 0 };
	size_t most_listings = code->stretches.count + MAX_LISTINGS;
	size_t most_instructions = code->addresses.count + MAX_INSTRUCTIONS;

	TRY(annotator_list_hottest(annotator, event, &hottest));
	vec_for_each (function, &hottest) {
		if (code->stretches.count >= most_listings ||
		    code->addresses.count >= most_instructions)
			break;
		if ((*function)->is_marker || index_map_find(added, (uintptr_t)*function))
			continue;
		TRY(index_map_set(added, (uintptr_t)*function, true));
		TRY(add_listing(code, annotator, *function));
	}
	return NULL;
}

struct report_page {
	const struct report *report;
	FILE *stream;
	struct html_page page;
	struct html_code code;
	/* What is wrong with debug info says nothing of the profile, so it stays with the code. */
	struct notes code_notes;
};

static void report_page_free(struct report_page *parts)
{
	html_page_free(&parts->page);
	html_code_free(&parts->code);
	notes_free(&parts->code_notes);
}

static struct sonde_error *gather_code(struct report_page *parts)
{
	const struct report *report = parts->report;
	struct annotate_options options = report->annotate;
	CLEANUP(annotator_freep) struct annotator *annotator = NULL;
	CLEANUP(index_map_free) struct index_map added = { 0 };

	options.notes = &parts->code_notes;
	options.quiet_about_files = true;
	options.no_kernel_memory = true;
	TRY(annotator_new(report->profile, &options, &annotator));
	TRY(html_code_begin(&parts->code, &report->annotate.paths));
	vec_for_each (event, &report->events)
		TRY(add_hottest(&parts->code, annotator, *event, &added));
	return NULL;
}

/* The two take about as long as each other, and share only the profile. */
static struct sonde_error *make_half(void *context, size_t index, unsigned int worker UNUSED)
{
	struct report_page *parts = context;
	const struct report *report = parts->report;
	struct profile_page content = { report->profile, report->path,   report->meta,
					report->command, report->events, report->rows.weight };

	return index ? html_page_begin_profile(&parts->page, parts->stream, "profile", &content)
		     : gather_code(parts);
}

struct sonde_error *report_write_html(FILE *stream, const struct report *report)
{
	CLEANUP(report_page_free)
	struct report_page parts = { report, stream, .code_notes = NOTES_INIT };

	TRY(parallel_for(2, parallel_jobs(report->annotate.jobs), make_half, &parts));
	return html_page_end_with_code(&parts.page, report->profile, &parts.code,
				       &parts.code_notes);
}
