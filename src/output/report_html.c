/* The page of one profile. It holds every sample, so that it can filter by time and thread. */
#include "analysis/function_stacks.h"
#include "base/file.h"
#include "output/html.h"
#include "output/html_functions.h"
#include "output/quality_json.h"
#include "output/report.h"

#define NOT_SHOWN UINT32_MAX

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

	html_begin_functions(&page->json);
	vec_for_each (function, &profile->functions)
		html_write_function(&page->json, function);
	vec_for_each (command, &stacks->commands)
		html_write_group(&page->json, *command);
	json_end_array(&page->json);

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
	HTML_COLUMN(instructions, "entry.instruction");

	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct profile_entry *entry = &profile->entries.items[i];

		html_column_add(&events, event_places->items[entry->event]);
		html_column_add(&tasks, entry->task);
		html_column_add(&nodes, stacks->node_of_entry.items[i]);
		html_column_add(&instructions, 0);
	}
	TRY(html_page_add_column(page, &events));
	TRY(html_page_add_column(page, &tasks));
	TRY(html_page_add_column(page, &nodes));
	return html_page_add_column(page, &instructions);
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

struct sonde_error *report_write_html(FILE *stream, const struct report *report)
{
	const struct profile *profile = report->profile;
	CLEANUP(html_page_free) struct html_page page = { 0 };
	CLEANUP(function_stacks_free) struct function_stacks stacks = { 0 };
	CLEANUP(vec_free) u32_vec event_places = { 0 };

	TRY(html_page_begin(&page, stream, "profile", path_last_part(report->path)));
	TRY(html_page_describe(&page, report->meta, profile->first_time_ns));
	quality_write_json(&page.json, &profile->quality);
	json_bool(&page.json, "weigh_samples", report->rows.weight == WEIGHT_SAMPLES);
	TRY(write_events(&page.json, report, &event_places));
	write_tasks(&page.json, profile);

	TRY(function_stacks_build(profile, &stacks));
	TRY(write_stacks(&page, profile, &stacks));
	TRY(write_entries(&page, profile, &stacks, &event_places));
	TRY(write_samples(&page, profile, &event_places));
	return html_page_end(&page);
}
