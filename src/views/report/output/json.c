#include "format/quality_json.h"
#include "views/profile/output/weight_json.h"
#include "views/report/output/waits.h"

static void write_keys(struct json *json, const struct rows *rows, const struct report_row *row)
{
	for (size_t i = 0; i < rows->options.keys.count; i++) {
		const struct sort_key *key = &rows->options.keys.items[i];

		if (sort_key_is_number(key))
			json_i64(json, key->name, row_number(rows, row, key));
		else
			json_string(json, key->name, row_text(rows, row, key));
	}
}

/* A list with depths, because parsers refuse nesting as deep as stacks get. */
static void write_graph(struct json *json, const struct profile *profile,
			const struct call_graph *graph, bool is_whole)
{
	json_begin_array(json, is_whole ? "tree" : "graph");
	vec_for_each (step, &graph->steps) {
		const struct profile_function *function = &profile->functions.items[step->function];

		json_begin_object(json, NULL);
		json_u64(json, "depth", step->depth);
		json_string(json, "dso", function->dso);
		json_string(json, "sym", function->name);
		json_bool(json, "inlined", step->inlined);
		weight_write_json(json, step->weight);
		if (is_whole) {
			json_u64(json, "self_samples", step->self.samples);
			json_u64(json, "self_period", step->self.period);
		}
		json_end_object(json);
	}
	json_end_array(json);
}

static struct sonde_error *write_rows(struct json *json, const struct report *report,
				      const struct rows *rows)
{
	CLEANUP(call_graph_free) struct call_graph graph = { 0 };
	size_t count = rows_count_reaching(rows, report->min_percent);

	json_begin_array(json, "rows");
	for (size_t i = 0; i < count; i++) {
		const struct report_row *row = &rows->list.items[i];

		json_begin_object(json, NULL);
		write_keys(json, rows, row);
		if (row->host_count) {
			json_string(json, "inlined_in",
				    rows->profile->functions.items[row->host].name);
			json_u64(json, "inlined_in_count", row->host_count);
		}
		weight_write_json(json, row->self);
		if (rows->options.children) {
			json_u64(json, "children_samples", row->children.samples);
			json_u64(json, "children_period", row->children.period);
		}
		if (rows->options.branches)
			json_u64(json, "mispredicted", row->mispredicted);
		if (report->graph.order != GRAPH_NONE) {
			TRY(call_graph_fill(&graph, rows, row, &report->graph));
			write_graph(json, report->profile, &graph, false);
		}
		json_end_object(json);
	}
	json_end_array(json);
	return NULL;
}

static struct sonde_error *write_tree(struct json *json, const struct report *report,
				      const struct rows *rows)
{
	CLEANUP(call_graph_free) struct call_graph graph = { 0 };

	TRY(call_graph_fill_whole(&graph, rows, report->min_percent));
	write_graph(json, report->profile, &graph, true);
	return NULL;
}

struct sonde_error *report_write_json(FILE *stream, const struct report *report)
{
	struct json json = json_begin_document(stream);

	if (report->graph.order != GRAPH_NONE)
		json_double(&json, "graph_min_percent", report->graph.min_percent);
	json_begin_array(&json, "events");
	vec_for_each (index, &report->events) {
		const struct profile_event *event = &report->profile->events.items[*index];
		CLEANUP(rows_free) struct rows rows = { 0 };

		TRY(rows_build(report->profile, *index, &report->rows, &rows));
		json_begin_object(&json, NULL);
		json_string(&json, "name", event->name);
		weight_write_json(&json, event->total);
		if (rows.options.branches)
			json_u64(&json, "branches", rows.total.samples);
		TRY((report->is_tree ? write_tree : write_rows)(&json, report, &rows));
		json_end_object(&json);
	}
	json_end_array(&json);
	TRY(report_write_waits_json(&json, report));
	quality_write_json(&json, &report->profile->quality);
	json_end_object(&json);
	return NULL;
}
