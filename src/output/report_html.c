/* The page of one profile. It holds every sample, so that it can filter by time and thread. */
#include "analysis/function_stacks.h"
#include "base/file.h"
#include "base/parallel.h"
#include "output/annotate.h"
#include "output/html_code.h"
#include "output/html_functions.h"
#include "output/quality_json.h"
#include "output/report.h"
#include "perfdata/wall_clock.h"

#define NOT_SHOWN UINT32_MAX

/* For each event, a report has the code of its hottest functions, until it has this much. */
enum {
	MAX_LISTINGS = 300,
	MAX_INSTRUCTIONS = 40000,
};

/* Yields the place in the page of each of the profile's events. */
static struct sonde_error *write_events(struct json *json, const struct report *report,
					u32_vec *places)
{
	while (places->count < report->profile->events.count)
		TRY(vec_push(places, NOT_SHOWN));
	json_begin_array(json, "events");
	vec_for_each (index, &report->events) {
		const struct profile_event *event = &report->profile->events.items[*index];

		places->items[*index] = index - report->events.items;
		json_begin_object(json, NULL);
		json_string(json, "name", event->name);
		json_bool(json, "is_clock", event->is_clock);
		json_u64(json, "samples", event->total.samples);
		json_end_object(json);
	}
	json_end_array(json);
	return NULL;
}

static void write_tasks(struct json *json, const struct profile *profile)
{
	json_begin_array(json, "tasks");
	vec_for_each (task, &profile->tasks) {
		json_begin_array(json, NULL);
		json_i64(json, NULL, task->pid);
		json_i64(json, NULL, task->tid);
		json_string(json, NULL, task->comm);
		json_end_array(json);
	}
	json_end_array(json);
}

static struct sonde_error *write_stacks(struct html_page *page, const struct profile *profile,
					const struct function_stacks *stacks)
{
	HTML_COLUMN(parents, "node.parent", .as_differences = true);
	HTML_COLUMN(functions, "node.function");

	html_begin_functions(&page->document.json);
	vec_for_each (function, &profile->functions)
		html_write_function(&page->document.json, function);
	vec_for_each (command, &stacks->commands)
		html_write_group(&page->document.json, *command);
	json_end_array(&page->document.json);

	vec_for_each (node, &stacks->nodes) {
		html_column_add(&parents, node->parent);
		html_column_add(&functions, 1 + node->label);
	}
	TRY(html_page_add_column(page, &parents));
	return html_page_add_column(page, &functions);
}

static struct sonde_error *write_entries(struct html_page *page, const struct profile *profile,
					 const struct function_stacks *stacks,
					 const u32_vec *event_places)
{
	HTML_COLUMN(events, "entry.event");
	HTML_COLUMN(tasks, "entry.task");
	HTML_COLUMN(nodes, "entry.node", .as_differences = true);

	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct profile_entry *entry = &profile->entries.items[i];

		html_column_add(&events, event_places->items[entry->event]);
		html_column_add(&tasks, entry->task);
		html_column_add(&nodes, stacks->node_of_entry.items[i]);
	}
	TRY(html_page_add_column(page, &events));
	TRY(html_page_add_column(page, &tasks));
	return html_page_add_column(page, &nodes);
}

static struct sonde_error *write_samples(struct html_page *page, const struct profile *profile,
					 const u32_vec *event_places)
{
	HTML_COLUMN(entries, "sample.entry");
	HTML_COLUMN(times, "sample.time_us", .as_differences = true);
	HTML_COLUMN(periods, "sample.period", .as_differences = true);

	vec_for_each (sample, &profile->samples) {
		if (event_places->items[profile->entries.items[sample->entry].event] == NOT_SHOWN)
			continue;
		html_column_add(&entries, sample->entry);
		html_column_add(&times, (sample->time_ns - profile->first_time_ns) / NS_PER_US);
		html_column_add(&periods, sample->period);
	}
	TRY(html_page_add_column(page, &entries));
	TRY(html_page_add_column(page, &times));
	return html_page_add_column(page, &periods);
}

/* All but the code and the end. @page starts zeroed. */
static struct sonde_error *write_profile(struct html_page *page, FILE *stream, const char *kind,
					 const struct report *report)
{
	const struct profile *profile = report->profile;
	struct json *json = &page->document.json;
	CLEANUP(function_stacks_free) struct function_stacks stacks = { 0 };
	CLEANUP(vec_free) u32_vec event_places = { 0 };

	TRY(html_page_begin(page, stream, kind, path_last_part(report->path)));
	html_page_describe(page, report->meta, report->command, profile->first_time_ns);
	quality_write_json(json, &profile->quality);
	json_bool(json, "weigh_samples", report->rows.weight == WEIGHT_SAMPLES);
	TRY(write_events(json, report, &event_places));
	write_tasks(json, profile);

	TRY(function_stacks_build(profile, &stacks));
	TRY(write_stacks(page, profile, &stacks));
	TRY(write_entries(page, profile, &stacks, &event_places));
	return write_samples(page, profile, &event_places);
}

static struct sonde_error *end_with_code(struct html_page *page, const struct profile *profile,
					 struct html_code *code, struct notes *notes)
{
	HTML_COLUMN(instructions, "entry.instruction");

	vec_for_each (entry, &profile->entries) {
		uint32_t leaf = profile->nodes.items[entry->node].frame;

		html_column_add(&instructions, html_code_find(code, &profile->frames.items[leaf]));
	}
	TRY(html_page_add_column(page, &instructions));
	TRY(html_page_add_code(page, code, notes));
	return html_page_end(page);
}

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
		if (wait_state_of((*function)->name) || index_map_find(added, (uintptr_t)*function))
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
	/* What is wrong with the sources says nothing of the profile, so it stays with the code. */
	struct notes code_notes;
};

static void report_page_free(struct report_page *job)
{
	html_page_free(&job->page);
	html_code_free(&job->code);
	notes_free(&job->code_notes);
}

static struct sonde_error *gather_code(struct report_page *job)
{
	const struct report *report = job->report;
	struct annotate_options options = report->annotate;
	CLEANUP(annotator_freep) struct annotator *annotator = NULL;
	CLEANUP(index_map_free) struct index_map added = { 0 };

	options.notes = &job->code_notes;
	TRY(annotator_new(report->profile, &options, &annotator));
	TRY(html_code_begin(&job->code, &report->annotate.paths));
	vec_for_each (event, &report->events)
		TRY(add_hottest(&job->code, annotator, *event, &added));
	return NULL;
}

/* The two take about as long as each other, and share only the profile. */
static struct sonde_error *make_half(void *context, size_t index, unsigned int worker UNUSED)
{
	struct report_page *job = context;

	return index ? write_profile(&job->page, job->stream, "profile", job->report)
		     : gather_code(job);
}

struct sonde_error *report_write_html(FILE *stream, const struct report *report)
{
	CLEANUP(report_page_free)
	struct report_page job = { report, stream, .code_notes = NOTES_INIT };

	TRY(parallel_for(2, parallel_jobs(report->annotate.jobs), make_half, &job));
	return end_with_code(&job.page, report->profile, &job.code, &job.code_notes);
}

struct sonde_error *annotate_write_html(FILE *stream, const struct annotate_view *view,
					const char *path, const struct meta *meta,
					const char *command, struct html_code *code)
{
	CLEANUP(html_page_free) struct html_page page = { 0 };
	struct report report = { view->profile, path,         meta,
				 command,       view->events, .rows.weight = view->weight };

	TRY(meta ? write_profile(&page, stream, "annotation", &report)
		 : html_page_begin(&page, stream, "binary", path_last_part(path)));
	return end_with_code(&page, view->profile, code, NULL);
}
