#include "cli/filter_flags.h"

#include <ctype.h>
#include <float.h>
#include <math.h>

#include "base/parse.h"
#include "base/words.h"
#include "os/cpu_set.h"
#include "replay/labels.h"

#define BLANKS " \t\r\n"

static struct sonde_error *add_name(struct filter_options *options, string_vec *names,
				    const char *start, const char *end)
{
	while (start < end && isspace((unsigned char)*start))
		start++;
	while (start < end && isspace((unsigned char)end[-1]))
		end--;
	if (start == end)
		return NULL;

	const char *name = arena_strndup(&options->names, start, end - start);
	return name ? vec_push(names, name) : error_no_memory();
}

/* Names may hold commas, so none inside brackets separates, and the whole list is a name too. */
static struct sonde_error *add_names(struct filter_options *options, string_vec *names,
				     const char *list)
{
	const char *start = list, *next = list;
	size_t depth = 0;

	options->active = true;
	for (; *next; next++) {
		if (strchr("<([", *next)) {
			depth++;
		} else if (strchr(">)]", *next) && depth) {
			depth--;
		} else if (*next == ',' && !depth) {
			TRY(add_name(options, names, start, next));
			start = next + 1;
		}
	}
	TRY(add_name(options, names, start, next));
	if (!names->count)
		return error_new(SONDE_ERROR_USAGE, "no name is given");
	return strcmp(*vec_last(names), list) == 0 ? NULL : vec_push(names, list);
}

static struct sonde_error *add_ids(struct filter_options *options, int_vec *ids, const char *list)
{
	char *rest = arena_strdup(&options->names, list);

	options->active = true;
	if (!rest)
		return error_no_memory();
	for (const char *word; (word = strtok_r(rest, "," BLANKS, &rest));) {
		uint64_t id;

		if (!parse_u64(word, &id) || id > INT32_MAX)
			return error_new(SONDE_ERROR_USAGE, "'%s' is not an ID", word);
		TRY(vec_push(ids, (int)id));
	}
	return ids->count ? NULL : error_new(SONDE_ERROR_USAGE, "no ID is given");
}

#define DEFINE_LIST_PARSER(list, add)                                           \
	struct sonde_error *filter_parse_##list(const char *value, void *field) \
	{                                                                       \
		struct filter_options *options = field;                         \
		return add(options, &options->filter.list, value);              \
	}

DEFINE_LIST_PARSER(pids, add_ids)
DEFINE_LIST_PARSER(tids, add_ids)
DEFINE_LIST_PARSER(comms, add_names)
DEFINE_LIST_PARSER(dsos, add_names)
DEFINE_LIST_PARSER(symbols, add_names)

struct sonde_error *filter_parse_cpus(const char *value, void *field)
{
	struct filter_options *options = field;
	struct cpu_set cpus = { 0 };

	options->active = true;
	TRY(cpu_set_parse(value, &cpus));
	cpu_set_for_each (cpu, &cpus)
		TRY(vec_push(&options->filter.cpus, cpu));
	return options->filter.cpus.count ? NULL : error_new(SONDE_ERROR_USAGE, "no CPU is given");
}

/* Unlike other values, states are few and hold no commas. */
static struct sonde_error *add_states(struct filter_options *options, char *list)
{
	static const char *const states[] = { LABEL_RUNNING, "blocked", "preempted", NULL };
	int index;

	while (list) {
		TRY(choice_parse(words_trim(strsep(&list, ",")), states, &index));
		TRY(vec_push(&options->filter.labels,
			     (struct label_match){ LABEL_STATE, states[index] }));
	}
	return NULL;
}

static struct sonde_error *add_label(struct filter_options *options, const struct label_key *key,
				     char *value)
{
	struct sample_filter *filter = &options->filter;

	if (key->source == LABEL_FROM_MARKER)
		return add_states(options, value);
	if (key->source != LABEL_FROM_JOB)
		return vec_push(&filter->labels, (struct label_match){ key->name, value });
	return vec_push(
		&filter->jobs.labels,
		(struct job_label){ key->name, equal_string(value, LABEL_ABSENT) ? NULL : value });
}

struct sonde_error *filter_parse_label(const char *value, void *field)
{
	struct filter_options *options = field;
	char *rest = arena_strdup(&options->names, value);
	struct label_key *key = arena_alloc(&options->names, sizeof(*key));
	CLEANUP(buffer_free) struct buffer names = { 0 };

	if (!rest || !key)
		return error_no_memory();

	const char *name = words_trim(strsep(&rest, "="));

	options->active = true;
	if (!rest)
		return error_new(SONDE_ERROR_USAGE, "'%s' is not LABEL=VALUE", value);
	if (label_key_find(name, key))
		return add_label(options, key, rest);
	label_keys_describe(&names);
	TRY(buffer_check(&names));
	return error_new(SONDE_ERROR_USAGE, "no label is called '%s'\nthe labels are%s", name,
			 buffer_string(&names) + 1);
}

static struct sonde_error *parse_phase(const char *value, void *field)
{
	struct filter_options *options = field;

	options->active = true;
	return vec_push(&options->filter.labels, (struct label_match){ LABEL_PHASE, value });
}

#define DEFINE_RULE_PARSER(name, action)                                         \
	static struct sonde_error *parse_##name(const char *value, void *field)  \
	{                                                                        \
		struct filter_options *options = field;                          \
		options->active = true;                                          \
		return stack_filter_add(&options->filter.stacks, action, value); \
	}

DEFINE_RULE_PARSER(focus, STACK_FOCUS)
DEFINE_RULE_PARSER(ignore, STACK_IGNORE)
DEFINE_RULE_PARSER(hide, STACK_HIDE)

static bool parse_wall_bound(const char *text, struct time_of_day *time)
{
	*time = (struct time_of_day){ 0 };
	return !text[strspn(text, BLANKS)] || time_of_day_parse(text, time);
}

static void inherit_offset(struct time_of_day *time, const struct time_of_day *other)
{
	if (time->is_given && !time->has_offset) {
		time->has_offset = other->has_offset;
		time->offset_s = other->offset_s;
	}
}

static struct sonde_error *parse_times_of_day(const char *value, char *rest,
					      struct sample_filter *filter)
{
	if (!parse_wall_bound(strsep(&rest, ","), &filter->start_of_day) ||
	    !parse_wall_bound(rest ?: "", &filter->end_of_day))
		return error_new(SONDE_ERROR_USAGE,
				 "'%s' is not a range such as 14:03,14:05:30 or 2026-03-01T14:03Z,",
				 value);
	/* Few who write 03:00-03:05 mean a zone that is three hours and five minutes behind. */
	if (!rest && strchr(strchrnul(value, ':'), '-'))
		return error_new(SONDE_ERROR_USAGE,
				 "in '%s', the dash would be an offset from UTC\n"
				 "write a range with a comma, as in 14:03,14:05 or 14:03-05:00,",
				 value);
	inherit_offset(&filter->start_of_day, &filter->end_of_day);
	inherit_offset(&filter->end_of_day, &filter->start_of_day);
	if (!rest && filter->start_of_day.is_only_date)
		filter->end_of_day = filter->start_of_day;
	time_of_day_make_end(&filter->end_of_day);
	return NULL;
}

/* As in perf: "10%/2" is the second tenth, and "10%" the first. "10%-20%" is from and to. */
static bool parse_slice(char *text, double *start, double *end)
{
	const char *first = strsep(&text, "%");
	uint64_t ordinal = 1;

	if (!text || !parse_double(first, start))
		return false;
	if (*text == '-') {
		const char *last = strsep(&text, "%") + 1;

		if (!text || *text || !parse_double(last, end))
			return false;
	} else {
		if (*text && (*text != '/' || !parse_u64(text + 1, &ordinal)))
			return false;
		*end = *start * (double)ordinal;
		*start *= (double)ordinal - 1;
	}
	return *start >= 0 && *start < *end && *end <= 100;
}

static struct sonde_error *parse_percentages(char *rest, struct sample_filter *filter)
{
	while (rest) {
		double start, end;

		if (!parse_slice(words_trim(strsep(&rest, ",")), &start, &end))
			return error_new(
				SONDE_ERROR_USAGE,
				"percentages are written as 10%%-20%% or 10%%/2, and end by 100%%");
		if (!filter_has_percentages(filter))
			filter->start_percent = start;
		else if (fabs(start - filter->end_percent) > FLT_EPSILON)
			return error_new(SONDE_ERROR_USAGE,
					 "each slice must start where the one before it ends");
		filter->end_percent = end;
	}
	return NULL;
}

static struct sonde_error *filter_parse_payload(const char *value, void *field)
{
	CLEANUP(trace_filter_free) struct trace_filter trial = { 0 };
	struct filter_options *options = field;
	const char **payload = &options->filter.payload;

	options->active = true;
	TRY(trace_filter_parse(&trial, value));
	*payload =
		*payload ? arena_printf(&options->names, "(%s) && (%s)", *payload, value) : value;
	return *payload ? NULL : error_no_memory();
}

struct time_bound {
	bool given;
	bool relative;
	uint64_t time_ns;
};

static bool parse_bound(const char *text, struct time_bound *bound)
{
	text += strspn(text, BLANKS);
	*bound = (struct time_bound){ .given = *text, .relative = *text == '+' };
	return !*text || parse_duration(text + bound->relative, NS_PER_SECOND, &bound->time_ns);
}

struct sonde_error *filter_parse_time(const char *value, void *field)
{
	struct filter_options *options = field;
	char *rest = arena_strdup(&options->names, value);
	struct time_bound start, end;

	if (!rest)
		return error_no_memory();
	options->active = true;
	filter_forget_time(&options->filter);
	if (strchr(value, '%'))
		return parse_percentages(rest, &options->filter);
	/* A date has two dashes. */
	if (strchr(value, ':') || strchr(value, '-') != strrchr(value, '-'))
		return parse_times_of_day(value, rest, &options->filter);
	if (!parse_bound(strsep(&rest, ","), &start) || !parse_bound(rest ?: "", &end) ||
	    !(start.given || end.given))
		return error_new(
			SONDE_ERROR_USAGE,
			"'%s' is not a range such as 5012.5,5013 or +500ms,+2s or 14:03,14:05",
			value);
	if (start.time_ns && end.given && start.relative != end.relative)
		return error_new(SONDE_ERROR_USAGE, "in '%s', both ends need a + or neither",
				 value);
	if (end.given && (!end.time_ns || end.time_ns < start.time_ns))
		return error_new(SONDE_ERROR_USAGE, "'%s' ends before it starts", value);

	options->filter.start_ns = start.time_ns;
	options->filter.end_ns = end.time_ns;
	options->filter.relative_time = end.given ? end.relative : start.relative;
	return NULL;
}

#define STACK_FILTER_FLAGS                                                                                    \
	FILTER_FLAG(0, "focus", "REGEX",                                                                      \
		    "only stacks with a function, file or library that matches", parse_focus),                \
		FILTER_FLAG(0, "ignore", "REGEX", "leave out stacks with one that matches",                   \
			    parse_ignore),                                                                    \
		FILTER_FLAG(                                                                                  \
			0, "hide", "REGEX",                                                                   \
			"leave out the frames that match, so that their callers get their cost",              \
			parse_hide),                                                                          \
	{                                                                                                     \
		0, "own", NULL, FLAG_ON,                                                                      \
			offsetof(struct filter_options, filter.stacks.folds_foreign_code),                    \
			"fold the kernel, libraries and packages into the function of yours that called them" \
	}

const struct flag stack_filter_flags[] = { STACK_FILTER_FLAGS, { 0 } };

const struct flag filter_flags[] = {
	STACK_FILTER_FLAGS,
	FILTER_TIME_FLAG,
	FILTER_FLAG(0, "phase", "NAME", "only this phase of 'sonde remote mark'; may be repeated",
		    parse_phase),
	FILTER_PIDS_FLAG(0),
	FILTER_TIDS_FLAG(0),
	FILTER_CPUS_FLAG,
	FILTER_COMMS_FLAG('c'),
	{ 'd', "dsos", "NAMES", FLAG_CUSTOM, 0, "only samples taken in these libraries",
	  .parse = filter_parse_dsos },
	{ 'S', "symbols", "NAMES", FLAG_CUSTOM, 0, "only samples taken in these functions",
	  .parse = filter_parse_symbols },
	FILTER_LABEL_FLAG,
	FILTER_FLAG(
		0, "filter", "EXPR",
		"only tracepoints whose fields pass this, as in 'count > 4096 && comm ~ \"ssh*\"'",
		filter_parse_payload),
	FILTER_MACHINERY_FLAG,
	{ 0 },
};

void filter_options_free(struct filter_options *options)
{
	vec_free(&options->filter.pids);
	vec_free(&options->filter.tids);
	vec_free(&options->filter.cpus);
	vec_free(&options->filter.comms);
	vec_free(&options->filter.dsos);
	vec_free(&options->filter.symbols);
	vec_free(&options->filter.labels);
	job_choice_free(&options->filter.jobs);
	stack_filter_free(&options->filter.stacks);
	arena_free(&options->names);
}
