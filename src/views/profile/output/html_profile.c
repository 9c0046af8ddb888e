#include "views/profile/output/html_profile.h"

#include "base/file.h"
#include "base/index.h"
#include "format/quality_json.h"
#include "views/profile/output/html_functions.h"
#include "views/profile/output/html_omissions.h"
#include "views/profile/pruned_stacks.h"

#define NOT_SHOWN UINT32_MAX

/* The stacks, each below its command, with no weights: the page weighs the samples itself. */
struct function_stacks {
	/* A label is a function of the profile or, numbered on from those, one of the commands. */
	struct stack_source source;
	string_vec commands;
	struct pruned_stacks tree;
};

static void function_stacks_free(struct function_stacks *stacks)
{
	stack_source_free(&stacks->source);
	vec_free(&stacks->commands);
	pruned_stacks_free(&stacks->tree);
}

static struct sonde_error *function_stacks_build(const struct profile *profile,
						 struct function_stacks *stacks)
{
	CLEANUP(index_map_free) struct index_map commands = { 0 };
	struct stack_source *source = &stacks->source;

	*source = (struct stack_source){ profile, .has_all_events = true };
	vec_for_each (frame, &profile->frames)
		TRY(vec_push(&source->label_of_frame, frame->function));
	vec_for_each (entry, &profile->entries) {
		const char *comm = profile->tasks.items[entry->task].comm;
		uint32_t command;

		TRY_INDEX(index_map, &commands, (uintptr_t)comm, &stacks->commands, &command, comm);
		TRY(vec_push(&source->head_of_entry, profile->functions.count + command));
	}
	stacks->tree.rare_label = profile->functions.count + stacks->commands.count;
	stacks->tree.max_nodes = PRUNED_STACKS_MAX_NODES;
	return pruned_stacks_build(&stacks->tree, source, 1);
}

/* Yields the place in the page of each of the profile's events. */
static struct sonde_error *write_events(struct json *json, const struct profile_page *content,
					u32_vec *places)
{
	while (places->count < content->profile->events.count)
		TRY(vec_push(places, NOT_SHOWN));
	json_begin_array(json, "events");
	vec_for_each (index, &content->events) {
		const struct profile_event *event = &content->profile->events.items[*index];

		places->items[*index] = index - content->events.items;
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
		json_i64(json, NULL, generation_distinct_id(task->pid, task->generation.pid));
		json_i64(json, NULL, generation_distinct_id(task->tid, task->generation.tid));
		json_string(json, NULL, task->comm);
		json_end_array(json);
	}
	json_end_array(json);
}

static void write_functions(struct json *json, const struct profile *profile,
			    const struct function_stacks *stacks)
{
	html_begin_functions(json);
	vec_for_each (function, &profile->functions)
		html_write_function(json, function);
	vec_for_each (command, &stacks->commands)
		html_write_group(json, *command);
	if (stacks->tree.least_share)
		html_write_item(json, RARE_CALLERS_NAME, "", CODE_UNKNOWN);
	json_end_array(json);
}

static struct sonde_error *list_omissions(const struct function_stacks *stacks, uint32_t event,
					  uint32_t series, omission_vec *omissions)
{
	CLEANUP(vec_free) omitted_cost_vec costs = { 0 };
	struct stack_source source = stacks->source;

	source.event = event;
	source.has_all_events = false;
	TRY(pruned_stacks_sum_omitted(&stacks->tree, &source, stacks->tree.leaves.items, NULL,
				      &costs));
	for (uint32_t label = 0; label < costs.count; label++)
		if (costs.items[label].weight.samples)
			TRY(vec_push(omissions, (struct omission){ series, label,
								   costs.items[label].weight }));
	return NULL;
}

static struct sonde_error *write_omissions(struct html_page *page, const u32_vec *events,
					   const struct function_stacks *stacks)
{
	CLEANUP(vec_free) omission_vec omissions = { 0 };

	for (uint32_t i = 0; i < events->count; i++)
		TRY(list_omissions(stacks, events->items[i], i, &omissions));
	return html_page_add_omissions(page, stacks->tree.least_share, &omissions);
}

static struct sonde_error *write_stacks(struct html_page *page, const struct profile *profile,
					const struct pruned_stacks *tree,
					const u32_vec *event_places)
{
	HTML_COLUMN(parents, "node.parent", .as_differences = true);
	HTML_COLUMN(functions, "node.function");
	HTML_COLUMN(events, "entry.event");
	HTML_COLUMN(tasks, "entry.task");
	HTML_COLUMN(nodes, "entry.node", .as_differences = true);
	struct html_column *columns[] = { &parents, &functions, &events, &tasks, &nodes };

	vec_for_each (node, &tree->nodes) {
		html_column_add(&parents, node->parent);
		html_column_add(&functions, 1 + node->label);
	}
	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct profile_entry *entry = &profile->entries.items[i];

		html_column_add(&events, event_places->items[entry->event]);
		html_column_add(&tasks, entry->task);
		html_column_add(&nodes, tree->leaves.items->items[i]);
	}
	return html_page_add_columns(page, columns, ARRAY_SIZE(columns), profile->jobs);
}

static struct sonde_error *write_samples(struct html_page *page, const struct profile *profile,
					 const u32_vec *event_places)
{
	HTML_COLUMN(entries, "sample.entry");
	HTML_COLUMN(times, "sample.time_us", .as_differences = true);
	HTML_COLUMN(periods, "sample.period", .as_differences = true);
	struct html_column *columns[] = { &entries, &times, &periods };

	vec_for_each (sample, &profile->samples) {
		if (event_places->items[profile->entries.items[sample->entry].event] == NOT_SHOWN)
			continue;
		html_column_add(&entries, sample->entry);
		html_column_add(&times, (sample->time_ns - profile->first_time_ns) / NS_PER_US);
		html_column_add(&periods, sample->period);
	}
	return html_page_add_columns(page, columns, ARRAY_SIZE(columns), profile->jobs);
}

struct sonde_error *html_page_begin_profile(struct html_page *page, FILE *stream, const char *kind,
					    const struct profile_page *content)
{
	const struct profile *profile = content->profile;
	struct json *json = &page->document.json;
	CLEANUP(function_stacks_free) struct function_stacks stacks = { 0 };
	CLEANUP(vec_free) u32_vec event_places = { 0 };

	TRY(html_page_begin(page, stream, kind, path_last_part(content->path)));
	html_page_describe(page, content->meta, content->command, profile->first_time_ns);
	quality_write_json(json, &profile->quality);
	json_bool(json, "weigh_samples", content->weight == WEIGHT_SAMPLES);
	json_bool(json, "is_from_folded", profile->is_from_folded);
	TRY(write_events(json, content, &event_places));
	write_tasks(json, profile);

	TRY(function_stacks_build(profile, &stacks));
	write_functions(json, profile, &stacks);
	if (stacks.tree.least_share)
		TRY(write_omissions(page, &content->events, &stacks));
	TRY(write_stacks(page, profile, &stacks.tree, &event_places));
	return write_samples(page, profile, &event_places);
}
