/* The page of calls, which web/calls/timed.js reads. Its stacks start at the timed function. */
#include "format/html.h"

#include <math.h>

#include "base/index.h"
#include "format/quality_json.h"
#include "views/calls/bands.h"
#include "views/calls/output/writers.h"
#include "views/profile/output/html_functions.h"

struct page_node {
	uint32_t parent, function;
};

struct calls_writer {
	const struct call_report *report;
	struct html_page page;
	/* Both start with the one that stands for everything. */
	VEC(struct call_node) functions;
	VEC(struct page_node) nodes;
	struct quad_map function_index;
	struct index_map node_index;

	/* The function that is being written, and its node. */
	const struct timed_function *timed;
	uint32_t root;
	/* By the report's node, or 0 if it has not come up. */
	u32_vec node_of;
	u32_vec path;
};

static const struct call_node unsampled = { .name = "[not sampled]", .is_nameless = true };
static const struct call_node unkept = { .name = "[not kept in detail]", .is_nameless = true };

static void calls_writer_free(struct calls_writer *writer)
{
	html_page_free(&writer->page);
	vec_free(&writer->functions);
	vec_free(&writer->nodes);
	quad_map_free(&writer->function_index);
	index_map_free(&writer->node_index);
	vec_free(&writer->node_of);
	vec_free(&writer->path);
}

static struct sonde_error *descend(struct calls_writer *writer, struct call_node frame,
				   uint32_t *node)
{
	struct quad key = { (uintptr_t)frame.name, (uintptr_t)frame.dso };
	struct page_node child = { *node };

	TRY_INDEX(quad_map, &writer->function_index, key, &writer->functions, &child.function,
		  frame);
	TRY_INDEX(index_map, &writer->node_index, pair_key(child.parent, child.function),
		  &writer->nodes, node, child);
	return NULL;
}

/* After a tail call the function is not on the stack, and all of that is taken. */
static struct sonde_error *find_node(struct calls_writer *writer, uint32_t leaf, uint32_t *node)
{
	const struct call_node *frames = writer->report->nodes.items;
	size_t below = SIZE_MAX;

	*node = writer->node_of.items[leaf];
	if (*node)
		return NULL;
	writer->path.count = 0;
	for (uint32_t at = leaf; at; at = frames[at].parent) {
		if (timed_function_is_called(writer->timed, frames[at].name))
			below = writer->path.count;
		TRY(vec_push(&writer->path, at));
	}
	*node = writer->root;
	for (size_t i = MIN(below, writer->path.count); i--;)
		TRY(descend(writer, frames[writer->path.items[i]], node));
	writer->node_of.items[leaf] = *node;
	return NULL;
}

static struct sonde_error *write_marker(struct calls_writer *writer, const char *key,
					struct call_node marker)
{
	uint32_t node = writer->root;

	TRY(descend(writer, marker, &node));
	json_u64(&writer->page.document.json, key, node);
	return NULL;
}

static struct sonde_error *write_bands(struct calls_writer *writer)
{
	struct json *json = &writer->page.document.json;
	CLEANUP(bands_free) struct bands bands = { 0 };
	uint32_t node;

	TRY(bands_weigh(writer->report, writer->timed, &bands));
	json_u64(json, "end_ns", bands.end_ns);
	json_begin_array(json, "bands");
	vec_for_each (band, &bands.list) {
		json_begin_object(json, NULL);
		json_u64(json, "from_ns", band->from_ns);
		json_u64(json, "calls", band->calls);
		json_u64(json, "total_ns", band->total_ns);
		json_u64(json, "short_ns", llround(band->short_ns));
		json_u64(json, "unkept_ns", band->unkept_ns);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "shares");
	vec_for_each (share, &bands.shares) {
		TRY(find_node(writer, share->node, &node));
		json_begin_array(json, NULL);
		json_u64(json, NULL, share->band);
		json_u64(json, NULL, node);
		json_u64(json, NULL, llround(share->time_ns));
		json_u64(json, NULL, llround(share->sampled_ns));
		json_end_array(json);
	}
	json_end_array(json);
	return NULL;
}

/* Times count from the start of the call. */
static struct sonde_error *write_moments(struct calls_writer *writer, uint32_t index)
{
	const struct kept_call *kept = &writer->report->kept.items[index];
	const struct call_moment *moments = writer->report->moments.items;
	size_t count = writer->report->moments.count;
	struct json *json = &writer->page.document.json;
	uint64_t start_ns = kept->call.start_ns;
	uint32_t node;

	if (kept->cut_ns)
		json_u64(json, "cut_ns", MAX(kept->cut_ns, start_ns) - start_ns);
	json_begin_array(json, "moments");
	for (size_t at = PARTITION_POINT(i, count, moments[i].call < index);
	     at < count && moments[at].call == index; at++) {
		TRY(find_node(writer, moments[at].node, &node));
		json_begin_array(json, NULL);
		json_u64(json, NULL, node);
		json_u64(json, NULL, MAX(moments[at].start_ns, start_ns) - start_ns);
		json_u64(json, NULL, moments[at].length_ns);
		json_end_array(json);
	}
	json_end_array(json);
	return NULL;
}

static struct sonde_error *write_slowest(struct calls_writer *writer, struct cause_finder *finder)
{
	const struct timed_function *timed = writer->timed;
	struct json *json = &writer->page.document.json;

	json_begin_array(json, "slowest");
	for (size_t i = 0; i < calls_listed_count(writer->report, timed); i++) {
		uint32_t index = timed->slowest.items[i];

		json_begin_object(json, NULL);
		calls_json_call(json, &writer->report->kept.items[index]);
		TRY(calls_json_causes(json, finder, timed->name, &index, 1));
		TRY(write_moments(writer, index));
		json_end_object(json);
	}
	json_end_array(json);
	return NULL;
}

static struct sonde_error *write_timed(struct calls_writer *writer,
				       const struct timed_function *timed)
{
	size_t slow_count = causes_count_slow(writer->report, timed);
	CLEANUP(cause_finder_freep) struct cause_finder *finder = NULL;
	struct json *json = &writer->page.document.json;

	writer->timed = timed;
	writer->root = 0;
	writer->node_of.count = 0;
	TRY(vec_resize(&writer->node_of, writer->report->nodes.count));
	TRY(descend(writer, (struct call_node){ .name = timed->name }, &writer->root));
	TRY(cause_finder_new(writer->report, timed, &finder));

	json_begin_object(json, NULL);
	calls_json_figures(json, timed);
	json_u64(json, "slow_calls", slow_count);
	TRY(calls_json_causes(json, finder, timed->name, timed->slowest.items, slow_count));
	TRY(write_marker(writer, "unsampled_node", unsampled));
	TRY(write_marker(writer, "unkept_node", unkept));
	TRY(write_bands(writer));
	TRY(write_slowest(writer, finder));
	json_end_object(json);
	return NULL;
}

static struct sonde_error *write_stacks(struct calls_writer *writer)
{
	struct json *json = &writer->page.document.json;
	HTML_COLUMN(parents, "node.parent", .as_differences = true);
	HTML_COLUMN(functions, "node.function");

	html_begin_functions(json);
	for (size_t i = 1; i < writer->functions.count; i++) {
		const struct call_node *frame = &writer->functions.items[i];

		html_write_function(json, &(struct profile_function){
						  frame->name, frame->dso ?: "", frame->in_kernel,
						  !frame->is_nameless, frame->type });
	}
	json_end_array(json);
	vec_for_each (node, &writer->nodes) {
		html_column_add(&parents, node->parent);
		html_column_add(&functions, node->function);
	}
	TRY(html_page_add_column(&writer->page, &parents));
	return html_page_add_column(&writer->page, &functions);
}

struct sonde_error *calls_write_html(const struct call_report *report, FILE *stream)
{
	CLEANUP(calls_writer_free) struct calls_writer writer = { report };
	struct json *json = &writer.page.document.json;

	TRY(vec_resize(&writer.functions, 1));
	TRY(vec_resize(&writer.nodes, 1));
	TRY(html_page_begin(&writer.page, stream, "calls", "Calls"));
	json_string(json, "method", calls_method_name(report));
	json_u64(json, "probe_cost_ns", calls_probe_cost_ns(report));
	json_double(json, "watched_share", calls_watched_share(report));
	quality_write_json(json, &report->quality);
	json_begin_array(json, "warnings");
	vec_for_each (warning, &report->warnings)
		json_string(json, NULL, *warning);
	json_end_array(json);
	json_begin_array(json, "timed");
	vec_for_each (timed, &report->functions)
		TRY(write_timed(&writer, timed));
	json_end_array(json);
	TRY(write_stacks(&writer));
	return html_page_end(&writer.page);
}
