#include "event/parse.h"

#include <errno.h>

#include "base/text.h"
#include "event/modifiers.h"
#include "event/probe.h"
#include "event/resolve.h"
#include "event/slots.h"
#include "event/unknown.h"

enum {
	TEXT_LIMIT_BYTES = 1 << 16,
	EVENT_LIMIT = 1 << 14,
};

struct parser {
	struct event_list *list;
	struct pmu_table pmus;
	struct vendor_tables vendor;
	struct group_syntax group;
	/* The events of the group in hand, with all their siblings. */
	event_vec members;
};

static void parser_free(struct parser *parser)
{
	pmu_table_free(&parser->pmus);
	vendor_tables_free(&parser->vendor);
	vec_free(&parser->group.members);
	vec_free(&parser->members);
}

static const char *add_letters(struct arena *arena, const char *name, bool has_letters,
			       const char *letters)
{
	bool needs_colon = *letters && !has_letters && !text_ends_with(name, "/") &&
			   !text_ends_with(name, ":");

	return arena_printf(arena, "%s%s%s", name, needs_colon ? ":" : "", letters);
}

static bool has_name_term(const struct event_syntax *syntax, const struct event *event)
{
	for (size_t i = 0; i < syntax->term_count; i++)
		if (event->name && event->name == syntax->terms[i].value)
			return true;
	return false;
}

/* @string may point at null. */
static struct sonde_error *keep_string(struct arena *arena, const char **string)
{
	return !*string || (*string = arena_strdup(arena, *string)) ? NULL : error_no_memory();
}

/* Applies the modifiers, and gives @event strings that last as long as the list. */
static struct sonde_error *finish(struct parser *parser, const struct event_syntax *syntax,
				  struct event *event)
{
	struct arena *arena = &parser->list->arena;
	const char *shared = parser->group.modifiers;
	const char *letters = arena_printf(&parser->pmus.arena, "%s%s", syntax->modifiers, shared);
	bool is_labelled = has_name_term(syntax, event);
	const char *name = event->name ? event->name : syntax->text;

	TRY(letters ? modifiers_apply(letters, event) : error_no_memory());
	event->attr.size = sizeof(event->attr);
	event->name = add_letters(arena, name, *syntax->modifiers, is_labelled ? "" : shared);
	event->unit = arena_strdup(arena, event->unit);
	if (!event->name || !event->unit)
		return error_no_memory();
	TRY(keep_string(arena, &event->pmu));
	TRY(keep_string(arena, &event->probe.sites));
	TRY(keep_string(arena, &event->probe.path));
	if (modifiers_choose_levels(letters))
		return NULL;
	event->user_only_name = add_letters(arena, event->name, *letters && !is_labelled, "u");
	return event->user_only_name ? NULL : error_no_memory();
}

static struct sonde_error *add_member(struct parser *parser, const struct event_syntax *syntax)
{
	CLEANUP(vec_free) event_vec events = { 0 };
	struct sonde_error *error = event_resolve(&parser->pmus, &parser->vendor, syntax, &events);

	if (error && sonde_error_code(error) == SONDE_ERROR_NOT_FOUND && !events.count &&
	    !probe_kind_of(syntax->name)) {
		sonde_error_free(error);
		return unknown_event_explain(parser->pmus.machine, syntax);
	}
	TRY_WRAP(error, "%s", syntax->text);
	if (parser->list->events.count + parser->members.count + events.count > EVENT_LIMIT)
		return error_new(SONDE_ERROR_LIMIT, "more than %d events are named", EVENT_LIMIT);
	vec_for_each (event, &events) {
		TRY_WRAP(finish(parser, syntax, event), "%s", syntax->text);
		event->request += parser->list->request_count;
	}
	parser->list->request_count = vec_last(&events)->request + 1;
	return vec_append(&parser->members, events.items, events.count);
}

static bool same_pmu(const struct event *a, const struct event *b)
{
	return a->pmu && b->pmu && strcmp(a->pmu, b->pmu) == 0;
}

/* Whether @event has to be in a group that is kept to its own PMU. */
static bool is_tied(const event_vec *members, const struct event *event)
{
	return event->on_one_core_type || event_find_sibling(event, members->items, members->count);
}

/* Adds the members that belong with @tie's PMU, or all of them if @tie is null. */
static struct sonde_error *add_group(struct parser *parser, const struct event *tie)
{
	size_t leader = parser->list->events.count;

	vec_for_each (member, &parser->members) {
		struct event event = *member;

		if (tie && !same_pmu(tie, member)) {
			if (is_tied(&parser->members, member))
				continue;
			if (!tie->on_one_core_type || member->is_uncore)
				return error_new(SONDE_ERROR_USAGE,
						 "%s cannot share a group with %s", member->name,
						 tie->name);
			/* A member counts only while its group does, so its copies add up. */
			event.pmu = tie->pmu;
			event.cpus = tie->cpus;
			event.on_one_core_type = true;
		}
		event.leader = leader;
		TRY(vec_push(&parser->list->events, event));
	}
	return NULL;
}

/* The kernel keeps a group on one PMU, so one that spans several is repeated for each. */
static struct sonde_error *add_groups(struct parser *parser)
{
	bool has_ties = false;

	vec_for_each (member, &parser->members) {
		const struct event *first = parser->members.items;

		if (!is_tied(&parser->members, member))
			continue;
		has_ties = true;
		while (!same_pmu(first, member) || !is_tied(&parser->members, first))
			first++;
		if (first == member)
			TRY(add_group(parser, member));
	}
	return has_ties ? NULL : add_group(parser, NULL);
}

static struct sonde_error *add_ungrouped(struct parser *parser)
{
	vec_for_each (member, &parser->members) {
		member->leader = parser->list->events.count;
		TRY(vec_push(&parser->list->events, *member));
	}
	return NULL;
}

static struct sonde_error *parse_all(struct parser *parser, const char *text)
{
	if (strnlen(text, TEXT_LIMIT_BYTES + 1) > TEXT_LIMIT_BYTES)
		return error_new(SONDE_ERROR_LIMIT, "the list of events is longer than %d bytes",
				 TEXT_LIMIT_BYTES);
	text = syntax_skip_gap(text);
	if (!*text)
		return error_new(SONDE_ERROR_USAGE, "no event is named");
	while (*text) {
		TRY(syntax_next_group(&text, &parser->pmus.arena, &parser->group));
		parser->members.count = 0;
		vec_for_each (syntax, &parser->group.members)
			TRY(add_member(parser, syntax));
		TRY(parser->group.has_braces ? add_groups(parser) : add_ungrouped(parser));
	}
	return slots_lead_groups(&parser->pmus, parser->list);
}

struct sonde_error *event_list_parse(struct event_list *list, const struct machine *machine,
				     const char *text)
{
	CLEANUP(parser_free) struct parser parser = { .list = list, .pmus.machine = machine };
	size_t event_count = list->events.count, request_count = list->request_count;
	struct sonde_error *error = parse_all(&parser, text);

	if (error) {
		list->events.count = event_count;
		list->request_count = request_count;
	}
	return error;
}

/* A refusal on grounds of permission is no verdict: opening will explain it. */
static struct sonde_error *can_sample_cycles(const struct machine *machine, bool *can)
{
	CLEANUP(event_list_free) struct event_list cycles = { 0 };
	int errnum;

	TRY(event_list_parse(&cycles, machine, "cycles/period=1000000/u"));
	*can = true;
	vec_for_each (event, &cycles.events) {
		TRY(machine_probe(machine, event->attr, &errnum));
		/* Some PMUs cannot leave the kernel out. */
		if (errnum == EOPNOTSUPP || errnum == EINVAL) {
			event->attr.exclude_kernel = event->attr.exclude_hv = 0;
			TRY(machine_probe(machine, event->attr, &errnum));
			*can &= !errnum;
		} else {
			*can &= !errnum || errnum == EACCES || errnum == EPERM;
		}
	}
	return NULL;
}

static void note_no_cycles(struct notes *notes, bool were_named)
{
	notes_weigh(notes, were_named,
		    "this machine has no PMU that samples cycles, so cpu-clock is used");
}

struct sonde_error *event_list_add_default(struct event_list *list, const struct machine *machine,
					   struct notes *notes)
{
	bool has_cycles;

	TRY(can_sample_cycles(machine, &has_cycles));
	if (!has_cycles)
		note_no_cycles(notes, false);
	return event_list_parse(list, machine, has_cycles ? "cycles" : "cpu-clock");
}

static void become_clock(struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	event->generic_type = event->attr.type = PERF_TYPE_SOFTWARE;
	event->generic_config = event->attr.config = PERF_COUNT_SW_CPU_CLOCK;
	event->attr.precise_ip = event->precise_max = 0;
	event->name = attr->exclude_kernel ? "cpu-clock:u"
		      : attr->exclude_user ? "cpu-clock:k"
					   : "cpu-clock";
	if (event->user_only_name)
		event->user_only_name = "cpu-clock:u";
}

struct sonde_error *event_list_fall_back(struct event_list *list, const struct machine *machine,
					 struct notes *notes)
{
	bool has_cycles;

	vec_for_each (event, &list->events) {
		if (event->attr.type != PERF_TYPE_HARDWARE ||
		    event->attr.config != PERF_COUNT_HW_CPU_CYCLES)
			continue;
		TRY(can_sample_cycles(machine, &has_cycles));
		if (has_cycles)
			break;
		note_no_cycles(notes, true);
		become_clock(event);
	}
	return NULL;
}
