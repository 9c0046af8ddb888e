#include "cli/view_flags.h"

#include <strings.h>

#include "views/report/sort_key.h"

const char *const view_weights[] = { "period", "samples", NULL };

/* perf names its figures among the keys. Yields their bits, and appends the other words to @keys.
 */
static struct sonde_error *split_columns(const char *list, unsigned int *figures,
					 struct buffer *keys)
{
	/* In the order of the bits. */
	static const char *const names[] = { "overhead_children", "overhead", "sample", "period" };
	CLEANUP(freep) char *words = strdup(list);
	char *rest = words;

	if (!words)
		return error_no_memory();
	for (const char *word; (word = strtok_r(rest, ", \t\r\n", &rest));) {
		size_t bit = 0;

		while (bit < ARRAY_SIZE(names) && strcasecmp(word, names[bit]) != 0)
			bit++;
		if (bit < ARRAY_SIZE(names))
			*figures |= 1U << bit;
		else
			buffer_printf(keys, "%s,", word);
	}
	return buffer_check(keys);
}

struct sonde_error *view_parse_sort(const char *value, void *field)
{
	CLEANUP(buffer_free) struct buffer words = { 0 };
	struct sort_keys *keys = field;

	if (*value == '+')
		TRY(sort_keys_default(false, keys));
	TRY(split_columns(value + (*value == '+'), &keys->figures, &words));
	return keys->figures && !words.bytes.count ? NULL
						   : sort_keys_parse(buffer_string(&words), keys);
}

static struct sonde_error *parse_graph_word(const char *word, struct graph_choice *choice)
{
	enum {
		FIRST_STYLE = GRAPH_CALLEE + 1,
		FIRST_FIGURE = FIRST_STYLE + GRAPH_STYLE_FOLDED + 1,
		FIRST_KEY = FIRST_FIGURE + CHAIN_SAMPLES + 1
	};
	/* The orders, the styles, the figures and the keys, each as in its enum. */
	static const char *const words[] = { "none",     "caller",  "callee",  "graph",  "fractal",
					     "flat",     "folded",  "percent", "period", "count",
					     "function", "srcline", "address", NULL };
	int index;

	TRY(choice_parse(word, words, &index));
	if (index < FIRST_STYLE && choice->options.order != GRAPH_NONE) {
		choice->options.order = index;
		choice->lacks_order = false;
	} else if (index >= FIRST_STYLE && index < FIRST_FIGURE) {
		choice->options.style = index - FIRST_STYLE;
	} else if (index >= FIRST_FIGURE && index < FIRST_KEY) {
		choice->options.figure = index - FIRST_FIGURE;
	} else if (index >= FIRST_KEY) {
		choice->options.key = index - FIRST_KEY;
	}
	return NULL;
}

struct sonde_error *view_parse_graph(const char *value, void *field)
{
	static const struct flag limit_flag = { .kind = FLAG_UINT };
	CLEANUP(freep) char *parts = strdup(value);
	struct graph_choice *choice = field;
	struct graph_options *graph = &choice->options;
	bool has_threshold = false;
	char *rest = parts;

	if (!parts)
		return error_no_memory();
	graph->order = GRAPH_CALLER;
	choice->is_given = choice->lacks_order = true;
	for (const char *part; (part = strtok_r(rest, ", ", &rest));) {
		if (!strchr("0123456789.", *part)) {
			TRY(parse_graph_word(part, choice));
			continue;
		}
		TRY(has_threshold ? flag_store(&limit_flag, &graph->limit, part)
				  : percent_parse(part, &graph->min_percent));
		has_threshold = true;
	}
	if (graph->figure != CHAIN_PERCENT && graph->style < GRAPH_STYLE_FLAT)
		return error_new(
			SONDE_ERROR_USAGE,
			"period and count go with flat or folded\n--format json has both for a tree");
	return NULL;
}

/* The keys of --fields come before those of --sort. */
static struct sonde_error *lead_keys(const char *list, struct sort_keys *keys)
{
	struct sort_keys later = *keys;

	keys->count = 0;
	TRY(sort_keys_parse(list, keys));
	for (size_t i = 0; i < later.count; i++)
		TRY(sort_keys_parse(later.items[i].name, keys));
	return NULL;
}

struct sonde_error *view_apply_layout(const struct perf_options *perf, struct report *report,
				      struct buffer *extra_keys)
{
	CLEANUP(buffer_free) struct buffer keys = { 0 };
	struct report_layout *layout = &report->layout;

	*layout = (struct report_layout){
		.extra_figures = report->rows.keys.figures |
				 (perf->shows_samples ? REPORT_SAMPLES : 0) |
				 (perf->shows_period ? REPORT_PERIOD : 0) |
				 (perf->shows_utilization ? REPORT_SYSTEM | REPORT_USER : 0),
		.max_rows = perf->max_rows,
		.separator = perf->separator,
		.is_hierarchy = perf->is_hierarchy,
		.is_grouped = perf->is_grouped,
	};
	report->annotate.intel_syntax = perf->intel_syntax;
	if (layout->separator && (!*layout->separator || strchr(layout->separator, '.')))
		return error_new(SONDE_ERROR_USAGE,
				 "-t: a separator cannot be empty, or hold a dot");
	if (!perf->fields)
		return NULL;
	if (*perf->fields == '+')
		return split_columns(perf->fields + 1, &layout->extra_figures, extra_keys);
	TRY(split_columns(perf->fields, &layout->figures, &keys));
	layout->figures = layout->figures ?: REPORT_SELF;
	if (keys.bytes.count)
		TRY_WRAP(lead_keys(buffer_string(&keys), &report->rows.keys), "--fields");
	return NULL;
}
