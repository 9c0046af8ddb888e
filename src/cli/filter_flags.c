#include "cli/filter_flags.h"

#include <ctype.h>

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
		return key->source == LABEL_FROM_MARKER
			       ? add_states(options, rest)
			       : vec_push(&options->filter.labels,
					  (struct label_match){ key->name, rest });
	label_keys_describe(&names);
	TRY(buffer_check(&names));
	return error_new(SONDE_ERROR_USAGE, "no label is called '%s'\nthe labels are%s", name,
			 buffer_string(&names) + 1);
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
	if (!parse_bound(strsep(&rest, ","), &start) || !parse_bound(rest ?: "", &end) ||
	    !(start.given || end.given))
		return error_new(SONDE_ERROR_USAGE,
				 "'%s' is not a range such as 5012.5,5013 or +500ms,+2s", value);
	if (start.time_ns && end.given && start.relative != end.relative)
		return error_new(SONDE_ERROR_USAGE, "in '%s', both ends need a + or neither",
				 value);
	if (end.given && (!end.time_ns || end.time_ns < start.time_ns))
		return error_new(SONDE_ERROR_USAGE, "'%s' ends before it starts", value);

	options->active = true;
	options->filter.start_ns = start.time_ns;
	options->filter.end_ns = end.time_ns;
	options->filter.relative_time = end.given ? end.relative : start.relative;
	return NULL;
}

const struct flag filter_flags[] = {
	FILTER_TIME_FLAG,
	FILTER_PIDS_FLAG(0),
	FILTER_TIDS_FLAG(0),
	FILTER_CPUS_FLAG,
	FILTER_COMMS_FLAG('c'),
	{ 'd', "dsos", "NAMES", FLAG_CUSTOM, 0, "only samples taken in these libraries",
	  .parse = filter_parse_dsos },
	{ 'S', "symbols", "NAMES", FLAG_CUSTOM, 0, "only samples taken in these functions",
	  .parse = filter_parse_symbols },
	FILTER_LABEL_FLAG,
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
	arena_free(&options->names);
}
