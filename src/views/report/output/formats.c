#include "views/report/output/formats.h"

#include "perfdata/wall_clock.h"
#include "replay/command_line.h"
#include "replay/folder_input.h"
#include "views/profile/event_choice.h"
#include "views/waits/wait_table.h"
#include "views/waits/whole_waits.h"

const char *const report_format_names[] = { "text", "json",  "csv",     "folded", "svg",
					    "html", "pprof", "firefox", NULL };

/* In the order of their names. */
static const struct report_format formats[] = {
	{ report_write_text, .has_rows = true, .has_graphs = true, .shows_warnings = true },
	{ report_write_json, .has_rows = true, .has_graphs = true, .shows_warnings = true },
	{ report_write_csv, .has_rows = true },
	{ report_write_folded, .one_event = true },
	{ report_write_svg, .one_event = true, .shows_warnings = true },
	{ report_write_html, .shows_warnings = true, .has_samples = true, .has_code = true,
	  .has_threads = true },
	{ report_write_pprof, .has_lines = true, .has_threads = true },
	{ report_write_firefox, .one_event = true, .has_samples = true, .has_lines = true,
	  .has_threads = true },
};

struct report_format report_format_at(size_t index)
{
	struct report_format format = formats[index];

	format.name = report_format_names[index];
	return format;
}

static struct sonde_error *check_branch_view(const struct report *report,
					     const struct report_format *format)
{
	const struct row_options *rows = &report->rows;

	for (size_t i = 0; i < rows->keys.count; i++)
		if (rows->keys.items[i].end != END_NONE && !rows->branches)
			return error_new(SONDE_ERROR_USAGE, "--sort %s needs -b",
					 rows->keys.items[i].name);
	if (!rows->branches)
		return NULL;
	if (!format->has_rows)
		return error_new(SONDE_ERROR_USAGE, "-b makes a table, which %s cannot hold",
				 format->name);
	if (rows->children || report->graph.order != GRAPH_NONE)
		return error_new(SONDE_ERROR_USAGE, "-b cannot be combined with --children or -g");
	if (sort_keys_have(&rows->keys, FIELD_CPU))
		return error_new(SONDE_ERROR_USAGE, "-b cannot sort by cpu; choose CPUs with -C");
	if (sort_keys_find_extra_label(&rows->keys))
		return error_new(SONDE_ERROR_USAGE, "-b counts branches, which have no %s",
				 sort_keys_find_extra_label(&rows->keys));
	return NULL;
}

static struct sonde_error *check_tree(const struct report *report,
				      const struct report_request *request)
{
	if (!request->format.has_graphs || request->format.is_interactive)
		return error_new(SONDE_ERROR_USAGE, "--tree is for text and json, and not for %s",
				 request->format.name);
	if (report->rows.keys.count || report->rows.branches || report->graph.order != GRAPH_NONE)
		return error_new(SONDE_ERROR_USAGE,
				 "--tree has no rows, so it cannot go with --sort, -g or -b\n"
				 "for a tree under each row, give --no-children -g caller instead");
	return NULL;
}

static bool asks_for_rows(const struct report *report, const struct report_request *request)
{
	const struct report_layout *layout = &report->layout;

	return report->graph.order != GRAPH_NONE || request->children != CHILDREN_WITH_GRAPH ||
	       report->rows.weight != WEIGHT_PERIOD || layout->figures || layout->extra_figures ||
	       layout->max_rows || request->extra_keys;
}

static enum wait_view choose_wait_view(const struct report *report,
				       const struct report_request *request,
				       const struct meta *meta)
{
	const struct row_options *rows = &report->rows;
	const struct reshaping *reshaping = &request->reshaping;
	bool is_text = request->format.write == report_write_text;

	if (is_text ? asks_for_rows(report, request) : request->format.write != report_write_json)
		return WAITS_AS_ROWS;
	if (rows->branches || request->memory_mode || report->is_tree || reshaping->max_calls ||
	    reshaping->parent || request->weight_field || reshaping->only_resolved ||
	    reshaping->name_part || rows->absolute_shares)
		return WAITS_AS_ROWS;
	if (rows->keys.count == 1 && wait_table_suits(meta, rows->keys.items[0].name))
		return WAITS_BY_CAUSE;
	return is_text && !rows->keys.count && meta_number(meta, FACT_WALL_CLOCK)
		       ? WAITS_BY_FUNCTION
		       : WAITS_AS_ROWS;
}

/* The two columns go by a stack's leaf, so that must be where the sample fell. */
static struct sonde_error *check_utilization(const struct report *report,
					     const struct report_request *request,
					     bool is_wall_clock)
{
	const struct stack_filter *stacks = &request->filter.stacks;

	if (request->format.write != report_write_text &&
	    request->format.write != report_write_columns)
		return error_new(SONDE_ERROR_USAGE,
				 "--show-cpu-utilization is for text, and not for %s",
				 request->format.name);
	if (report->is_tree || report->rows.branches || stacks->marks[STACK_HIDE] ||
	    stacks->folds_foreign_code || is_wall_clock)
		return error_new(
			SONDE_ERROR_USAGE,
			"--show-cpu-utilization cannot go with --tree, -b, --hide, --own or a recording of waits");
	return NULL;
}

/* Settles the defaults that depend on other flags, and on the recording. */
static struct sonde_error *settle_view(struct report *report, const struct report_request *request,
				       const struct recording *recording)
{
	const struct report_format *format = &request->format;
	struct notes *notes = recording->notes;
	struct row_options *rows = &report->rows;
	/* All waiting is in a few markers, so it is their callers that matter. */
	bool is_wall_clock = meta_number(recording->meta, FACT_WALL_CLOCK);
	bool has_graph = report->graph.order != GRAPH_NONE;

	if (report->layout.extra_figures & REPORT_SYSTEM)
		TRY(check_utilization(report, request, is_wall_clock));
	if (report->is_tree)
		return check_tree(report, request);
	if (rows->branches && stack_filter_is_active(&request->filter.stacks))
		return error_new(
			SONDE_ERROR_USAGE,
			"-b counts branches, which have no stacks; choose them with -S or -d");
	rows->children = request->children == CHILDREN_YES ||
			 (request->children == CHILDREN_WITH_GRAPH && (has_graph || is_wall_clock));
	TRY(check_branch_view(report, format));
	if (request->weight_field && (request->memory_mode || rows->branches))
		return error_new(SONDE_ERROR_USAGE,
				 "a field as the weight cannot go with --mem-mode or -b");
	report->waits = choose_wait_view(report, request, recording->meta);
	if (!format->has_rows && rows->keys.count)
		notes_inform(notes, "%s has whole stacks, so --sort does not apply", format->name);
	if (format->has_rows && !format->has_graphs && has_graph)
		notes_inform(notes, "%s has no room for the trees of -g; json has", format->name);
	if (is_wall_clock && rows->weight == WEIGHT_SAMPLES)
		notes_inform(
			notes,
			"a wait's samples differ in length, so their number is no measure of time");
	if (rows->keys.count)
		return NULL;
	if (rows->branches)
		return sort_keys_parse("comm,dso_from,sym_from,sym_to", &rows->keys);
	if (request->memory_mode)
		return sort_keys_parse("mem,snoop,sym,symbol_daddr,dso_daddr", &rows->keys);
	return sort_keys_default(is_wall_clock, &rows->keys);
}

static bool shows_threads(const struct report *report, const struct report_format *format)
{
	const struct sort_keys *keys = &report->rows.keys;

	return format->has_threads || format->is_interactive || report->waits ||
	       sort_keys_have(keys, FIELD_PID) || sort_keys_have(keys, FIELD_TID);
}

static struct sample_options profile_needs(const struct report *report,
					   const struct report_request *request)
{
	const struct report_format *format = &request->format;
	struct sample_options needs = {
		.jobs = request->jobs,
		.leaf_only = format->has_rows && !format->is_interactive &&
			     report->graph.order == GRAPH_NONE && !report->is_tree,
		.detail = format->has_lines || report->graph.key != GRAPH_BY_FUNCTION
				  ? DETAIL_LINES
				  : DETAIL_FUNCTIONS,
		.count_truncated = true,
		.inline_frames = request->inline_frames,
		.keep_mangled = request->keeps_mangled,
		.keep_samples = format->has_samples,
		.joins_threads = !shows_threads(report, format),
		.weigh_by_latency = request->memory_mode,
		.weight_field = request->weight_field,
		.filter = request->filter,
	};

	if (format->has_rows)
		row_options_require(&report->rows, &needs);
	if (request->reshaping.parent)
		needs.leaf_only = false;
	if (format->has_code)
		annotate_require(&needs);
	/* It gives a function one file, and the lines of what was inlined are from many. */
	if (format->write == report_write_firefox && !request->inline_frames)
		needs.detail = DETAIL_ADDRESSES;
	return needs;
}

/* Says why a view has less in it than the user will expect. */
static struct sonde_error *check_content(const struct report *report,
					 const struct report_request *request,
					 const struct sample_options *needs, struct notes *notes)
{
	bool has_stacks = false, has_branches = false, has_samples = false, has_cpus = false;

	vec_for_each (index, &report->events) {
		const struct profile_event *event = &report->profile->events.items[*index];

		has_stacks |= event->has_stacks;
		has_branches |= event->has_branches;
		has_samples |= event->total.samples > 0;
		has_cpus |= report->meta->events.items[*index].attr.sample_type & PERF_SAMPLE_CPU;
	}
	if (report->rows.branches && !has_branches)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "%s has no branch stacks\nrecord them with 'sonde record -b'",
				 report->path);
	if (!has_cpus && (needs->keep_cpus || needs->filter.cpus.count))
		notes_inform(notes, "the samples do not say which CPU they were taken on");
	if (!has_samples && request->is_filtered && report->profile->quality.samples)
		notes_inform(notes, "no sample passes the filters");
	if (has_samples && !has_stacks && !sample_options_skip_callers(needs))
		notes_inform(notes,
			     "%s has no stacks, so no callers are shown; record them with -g",
			     report->path);
	return NULL;
}

struct sonde_error *report_prepare(struct report *report, const struct report_request *request,
				   struct recording *recording, struct profile *profile)
{
	TRY(settle_view(report, request, recording));
	if (request->extra_keys)
		TRY(sort_keys_parse(request->extra_keys, &report->rows.keys));
	if (request->reshaping.parent)
		TRY(sort_keys_parse(LABEL_PARENT, &report->rows.keys));

	struct sample_options needs = profile_needs(report, request);

	if (report->waits)
		whole_waits_require(recording->meta, &needs);
	TRY(profile_build(recording, &needs, profile));
	TRY(profile_reshape(profile, &request->reshaping));
	report->profile = profile;
	report->has_whole_threads = !filter_splits_threads(&request->filter);
	report->start_wall_ns = recording->meta->clock.wall_ns;
	if (recording->folder) {
		struct wall_range range = folder_input_summary(recording->folder)->coverage.range;

		report->path = reader_name(recording->reader);
		report->duration_ns = range.end_ns - range.start_ns;
	}
	report->meta = recording->meta;
	report->annotate.jobs = request->jobs;
	TRY(command_line_describe(recording, request->shows_arguments, &profile->names.arena,
				  &report->command));
	TRY(event_choose(profile, request->event, &report->events));
	if (request->format.one_event)
		event_keep_one(profile, &report->events, recording->notes);
	return check_content(report, request, &needs, recording->notes);
}
