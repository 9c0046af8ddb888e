#include "event/terms.h"

#include <strings.h>

#include "base/parse.h"
#include "base/text.h"
#include "event/generic.h"
#include "event/suggest.h"

enum {
	/* Both limits on a stack have 16 bits in the kernel, and a copy is of whole words. */
	STACK_TERM_LIMIT = 65528
};

bool terms_parse_raw(const char *text, uint64_t *config)
{
	if (*text != 'r' && *text != 'R')
		return false;
	text += strncasecmp(text + 1, "0x", 2) == 0 ? 3 : 1;

	size_t digits = strspn(text, "0123456789abcdefABCDEF");
	if (!digits || text[digits] || digits - strspn(text, "0") > 16)
		return false;
	*config = strtoull(text, NULL, 16);
	return true;
}

/* A term without a value is a flag that is set. */
static struct sonde_error *number_of(const struct term *term, uint64_t *number)
{
	*number = 1;
	if (term->value && !parse_u64(term->value, number))
		return error_new(SONDE_ERROR_USAGE, "%s takes a number, not '%s'", term->key,
				 term->value);
	return NULL;
}

static struct sonde_error *apply_call_graph(const struct term *term, struct event *event)
{
	static const char *const methods[] = { [CALL_GRAPH_AUTO] = "auto",
					       [CALL_GRAPH_FP] = "fp",
					       [CALL_GRAPH_DWARF] = "dwarf",
					       [CALL_GRAPH_LBR] = "lbr",
					       [CALL_GRAPH_NONE] = "no" };

	for (enum call_graph_method method = 0; method < ARRAY_SIZE(methods); method++) {
		if (strcasecmp(term->value ?: "", methods[method]) != 0)
			continue;
		event->has_call_graph = true;
		event->call_graph.method = method;
		return NULL;
	}
	return error_new(SONDE_ERROR_USAGE, "call-graph is fp, dwarf, lbr or no");
}

static struct sonde_error *apply_stack_term(const struct term *term, struct event *event,
					    bool *known)
{
	bool is_depth = strcasecmp(term->key, "max-stack") == 0;
	bool is_method = strcasecmp(term->key, "call-graph") == 0;
	uint64_t number;

	*known = is_depth || is_method || strcasecmp(term->key, "stack-size") == 0;
	if (!*known || is_method)
		return is_method ? apply_call_graph(term, event) : NULL;
	TRY(number_of(term, &number));
	if (!term->value || !number || number > STACK_TERM_LIMIT)
		return error_new(SONDE_ERROR_USAGE, "%s must be from 1 to %d", term->key,
				 STACK_TERM_LIMIT);
	if (is_depth)
		event->call_graph.depth = number;
	else
		event->call_graph.stack_bytes = ALIGN_UP(number, sizeof(uint64_t));
	return NULL;
}

static struct sonde_error *apply_common(const struct term *term, struct event *event, bool *known)
{
	__u64 *field = pmu_config_field(&event->attr, term->key);
	bool is_frequency = strcasecmp(term->key, "freq") == 0;
	bool is_rate = is_frequency || strcasecmp(term->key, "period") == 0;
	bool is_name = strcasecmp(term->key, "name") == 0;
	uint64_t number;

	*known = field || is_rate || is_name;
	if (!*known)
		return apply_stack_term(term, event, known);
	if (!term->value || !*term->value)
		return error_new(SONDE_ERROR_USAGE, "%s needs a value", term->key);
	if (is_name) {
		event->name = term->value;
		return NULL;
	}
	TRY(number_of(term, &number));
	if (field) {
		*field = number;
		return NULL;
	}
	if (!number || number > INT64_MAX)
		return error_new(SONDE_ERROR_USAGE, "%s must be from 1 to 2^63 - 1", term->key);
	event->attr.freq = is_frequency;
	event->attr.sample_period = number;
	return NULL;
}

struct sonde_error *terms_apply_common(const struct event_syntax *syntax, struct event *event)
{
	for (size_t i = 0; i < syntax->term_count; i++) {
		bool known;

		TRY(apply_common(&syntax->terms[i], event, &known));
		if (!known)
			return error_new(
				SONDE_ERROR_USAGE,
				"unknown term '%s'; this event takes period, freq, name, call-graph, stack-size and max-stack",
				syntax->terms[i].key);
	}
	return NULL;
}

static struct sonde_error *unknown_term(struct pmu_table *table, struct pmu *pmu, const char *key)
{
	CLEANUP(vec_free) string_vec names = { 0 };
	CLEANUP(buffer_free) struct buffer terms = { 0 };
	struct suggestions nearest = { .typed = key };

	TRY(machine_allow_absent(machine_list(table->machine, &table->arena, &names,
					      PMU_FOLDER "/%s/format", pmu->name)));
	TRY(pmu_load_aliases(table, pmu));
	vec_for_each (name, &names) {
		suggest_consider(&nearest, *name);
		buffer_printf(&terms, "%s, ", *name);
	}
	vec_for_each (alias, &pmu->aliases)
		suggest_consider(&nearest, *alias);
	return error_advise(suggest_error(&nearest, "term or event"),
			    "%s has the terms %speriod, freq, name and config", pmu->name,
			    buffer_string(&terms));
}

static struct sonde_error *apply_term(struct pmu_table *table, struct pmu *pmu,
				      const struct term *term, struct event *event)
{
	uint64_t number;
	bool known;

	TRY(apply_common(term, event, &known));
	if (known)
		return NULL;
	if (!term->value && terms_parse_raw(term->key, &number)) {
		event->attr.config = number;
		return NULL;
	}
	TRY(number_of(term, &number));
	if (!*term->key || *term->key == '.' || strchr(term->key, '/'))
		return unknown_term(table, pmu, term->key);

	struct sonde_error *error = pmu_set_term(table, pmu, term->key, number, &event->attr);
	if (!error || sonde_error_code(error) != SONDE_ERROR_NOT_FOUND)
		return error;
	sonde_error_free(error);
	return unknown_term(table, pmu, term->key);
}

/* @skipped is the term that named the event. */
static struct sonde_error *apply_rest(struct pmu_table *table, struct pmu *pmu,
				      const struct event_syntax *syntax, const struct term *skipped,
				      struct event *event)
{
	for (size_t i = 0; i < syntax->term_count; i++)
		if (&syntax->terms[i] != skipped)
			TRY(apply_term(table, pmu, &syntax->terms[i], event));
	return NULL;
}

static bool has_term(const struct event_syntax *syntax, const char *key)
{
	for (size_t i = 0; i < syntax->term_count; i++)
		if (strcmp(syntax->terms[i].key, key) == 0)
			return true;
	return false;
}

static struct sonde_error *expand_alias(struct pmu_table *table, struct pmu *pmu, const char *alias,
					const struct event_syntax *syntax, struct event *event)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	const struct term *terms = NULL;
	size_t count = 0;

	TRY(machine_read(table->machine, &text, PMU_FOLDER "/%s/events/%s", pmu->name, alias));

	char *copy = arena_strdup(&table->arena, buffer_string(&text));
	TRY(copy ? syntax_split_terms(copy, &table->arena, &terms, &count) : error_no_memory());
	pmu_bind(table, pmu, event);
	event->attr.type = pmu->type;
	for (size_t i = 0; i < count; i++) {
		/* sysfs writes "?" for what the user must supply. */
		if (!terms[i].value || strcmp(terms[i].value, "?") != 0)
			TRY(apply_term(table, pmu, &terms[i], event));
		else if (!has_term(syntax, terms[i].key))
			return error_new(SONDE_ERROR_USAGE, "%s needs a value for %s", alias,
					 terms[i].key);
	}
	return pmu_read_unit(table, pmu, alias, event);
}

struct sonde_error *terms_apply_alias(struct pmu_table *table, struct pmu *pmu, const char *alias,
				      const struct event_syntax *syntax, struct event *event)
{
	TRY(expand_alias(table, pmu, alias, syntax, event));
	return apply_rest(table, pmu, syntax, NULL, event);
}

struct sonde_error *terms_apply_definition(struct pmu_table *table, struct pmu *pmu,
					   const char *definition,
					   const struct event_syntax *syntax,
					   const struct term *skipped, struct event *event)
{
	char *copy = arena_strdup(&table->arena, definition);
	struct event_syntax defined = { 0 };

	TRY(copy ? syntax_split_terms(copy, &table->arena, &defined.terms, &defined.term_count)
		 : error_no_memory());
	pmu_bind(table, pmu, event);
	event->attr.type = pmu->type;
	TRY(apply_rest(table, pmu, &defined, NULL, event));
	return apply_rest(table, pmu, syntax, skipped, event);
}

struct sonde_error *terms_apply_generic(struct pmu_table *table, struct pmu *pmu, uint32_t type,
					uint64_t config, struct event *event)
{
	const char *alias = NULL, *arm_name = generic_arm_alias(type, config);

	event->generic_type = event->attr.type = type;
	event->generic_config = event->attr.config = config;
	pmu_bind(table, pmu, event);
	if (!pmu_table_is_hybrid(table))
		return NULL;
	/*
	 * Arm's driver reads a PMU's type from the config only since Linux 6.6. Its names always
	 * work.
	 */
	if (arm_name && text_starts_with(pmu->name, "arm"))
		TRY(pmu_find_alias(table, pmu, arm_name, &alias));
	if (alias) {
		event->attr.config = 0;
		return expand_alias(table, pmu, alias, &(struct event_syntax){ 0 }, event);
	}
	event->attr.config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
	return NULL;
}

/* If @term names an event, as in cpu/mem-loads/ or cpu/event=mem-loads/, makes @event that one. */
static struct sonde_error *apply_named(struct pmu_table *table, struct pmu *pmu,
				       const struct event_syntax *syntax, const struct term *term,
				       struct event *event, bool *named)
{
	const char *name = term->value ? term->value : term->key, *alias;
	uint64_t config;
	uint32_t type;

	if (term->value && strcmp(term->key, "event") != 0)
		return NULL;

	bool is_generic =
		pmu->is_core && generic_find(name, &type, &config) && type != PERF_TYPE_SOFTWARE;
	TRY(pmu_find_alias(table, pmu, name, &alias));
	*named = alias || is_generic;
	if (!alias)
		return is_generic ? terms_apply_generic(table, pmu, type, config, event) : NULL;
	return expand_alias(table, pmu, alias, syntax, event);
}

struct sonde_error *terms_apply(struct pmu_table *table, struct pmu *pmu,
				const struct event_syntax *syntax, struct event *event)
{
	/* The named event goes first, wherever it stands, so that the other terms can alter it. */
	for (size_t i = 0; i < syntax->term_count; i++) {
		bool named = false;

		TRY(apply_named(table, pmu, syntax, &syntax->terms[i], event, &named));
		if (named)
			return apply_rest(table, pmu, syntax, &syntax->terms[i], event);
	}
	pmu_bind(table, pmu, event);
	event->attr.type = pmu->type;
	return apply_rest(table, pmu, syntax, NULL, event);
}
