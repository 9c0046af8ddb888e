#include "event/resolve.h"

#include <strings.h>

#include "event/breakpoint.h"
#include "event/generic.h"
#include "event/terms.h"
#include "event/tracepoint.h"
#include "event/vendor.h"

/* Stands in generic_type until it is known that no generic name was used. */
static const uint32_t NOT_GENERIC = UINT32_MAX;

/* Each of these adds events if the name is of its kind. */
typedef struct sonde_error *resolver(struct pmu_table *table, const struct event_syntax *syntax,
				     event_vec *events);

static struct sonde_error *add_event(event_vec *events, uint32_t type, uint64_t config)
{
	return vec_push(events, (struct event){ .attr = { .type = type, .config = config },
						.generic_type = NOT_GENERIC,
						.scale = 1,
						.unit = "" });
}

static struct sonde_error *resolve_breakpoint(struct pmu_table *table,
					      const struct event_syntax *syntax, event_vec *events)
{
	if (strncasecmp(syntax->name, "mem:", 4) != 0)
		return NULL;
	TRY(add_event(events, 0, 0));
	TRY(breakpoint_parse(table->machine, syntax->name + 4, &vec_last(events)->attr));
	return terms_apply_common(syntax, vec_last(events));
}

static struct sonde_error *resolve_generic_or_raw(struct pmu_table *table,
						  const struct event_syntax *syntax,
						  event_vec *events)
{
	uint32_t type = PERF_TYPE_RAW;
	uint64_t config;

	if (!terms_parse_raw(syntax->name, &config) && !generic_find(syntax->name, &type, &config))
		return NULL;
	if (type != PERF_TYPE_SOFTWARE)
		TRY(pmu_table_load(table));
	if (type == PERF_TYPE_SOFTWARE || !pmu_table_is_hybrid(table)) {
		TRY(add_event(events, type, config));
		return terms_apply_common(syntax, vec_last(events));
	}
	vec_for_each (pmu, &table->pmus) {
		if (!pmu->is_core)
			continue;
		TRY(add_event(events, pmu->type, config));
		pmu_bind(table, pmu, vec_last(events));
		if (type != PERF_TYPE_RAW)
			TRY(terms_apply_generic(table, pmu, type, config, vec_last(events)));
		TRY(terms_apply_common(syntax, vec_last(events)));
	}
	return NULL;
}

static struct sonde_error *resolve_pmu(struct pmu_table *table, const struct event_syntax *syntax,
				       event_vec *events)
{
	if (!syntax->has_slashes)
		return NULL;
	TRY(pmu_table_load(table));
	vec_for_each (pmu, &table->pmus) {
		if (!pmu_matches(pmu, syntax->name))
			continue;
		TRY(add_event(events, 0, 0));
		TRY(terms_apply(table, pmu, syntax, vec_last(events)));
	}
	return NULL;
}

/* A count from some core types must not pass for the whole, so its name says which it covers. */
static struct sonde_error *name_partial_cover(struct pmu_table *table,
					      const struct event_syntax *syntax, event_vec *events)
{
	if (!events->count || !events->items->on_one_core_type ||
	    events->count == table->core_count)
		return NULL;
	vec_for_each (event, events) {
		event->request = event - events->items;
		if (!event->name)
			event->name = arena_printf(&table->arena, "%s/%s/%s", event->pmu,
						   syntax->name, syntax->modifiers);
		if (!event->name)
			return error_no_memory();
	}
	return NULL;
}

static struct sonde_error *resolve_alias(struct pmu_table *table, const struct event_syntax *syntax,
					 event_vec *events)
{
	const char *alias;

	if (strchr(syntax->name, ':'))
		return NULL;
	TRY(pmu_table_load(table));
	/* Cache and interconnect PMUs reuse the cores' names, and the two must not be added up. */
	for (int wants_core = 1; wants_core >= 0 && !events->count; wants_core--) {
		vec_for_each (pmu, &table->pmus) {
			TRY(pmu_find_alias(table, pmu, syntax->name, &alias));
			if (!alias || pmu->is_core != wants_core)
				continue;
			TRY(add_event(events, 0, 0));
			TRY(terms_apply_alias(table, pmu, alias, syntax, vec_last(events)));
		}
	}
	return name_partial_cover(table, syntax, events);
}

static struct sonde_error *resolve_tracepoint(struct pmu_table *table,
					      const struct event_syntax *syntax, event_vec *events)
{
	CLEANUP(buffer_free) struct buffer root = { 0 };
	CLEANUP(vec_free) string_vec names = { 0 };
	const char *colon = strchr(syntax->name, ':');
	uint64_t id;

	if (!colon || strchr(colon + 1, ':'))
		return NULL;
	/* It may yet be a vendor's EVENT:MASK. If not, the caller explains what tracefs lacks. */
	if (error_discard(tracepoint_find_root(table->machine, &root)))
		return NULL;
	TRY(tracepoint_match(table->machine, buffer_string(&root), syntax->name, &table->arena,
			     &names));
	vec_for_each (name, &names) {
		TRY(tracepoint_read_id(table->machine, buffer_string(&root), *name, &id));
		TRY(add_event(events, PERF_TYPE_TRACEPOINT, id));

		struct event *event = vec_last(events);
		event->request = name - names.items;
		event->name = arena_printf(&table->arena, "%s%s%s", *name,
					   *syntax->modifiers ? ":" : "", syntax->modifiers);
		TRY(event->name ? terms_apply_common(syntax, event) : error_no_memory());
	}
	return NULL;
}

static struct sonde_error *resolve_vendor(struct pmu_table *table,
					  const struct event_syntax *syntax, event_vec *events)
{
	struct perf_event_attr attr = { 0 };

	if (!table->machine->is_local)
		return NULL;

	struct sonde_error *error = vendor_encode(syntax->name, &attr);
	if (error && sonde_error_code(error) == SONDE_ERROR_USAGE)
		return error;
	/* libpfm4 also reads tracefs, but not through the machine. */
	if (error_discard(error) || attr.type == PERF_TYPE_TRACEPOINT)
		return NULL;
	TRY(pmu_table_load(table));
	TRY(add_event(events, 0, 0));

	struct event *event = vec_last(events);
	event->attr = attr;
	vec_for_each (pmu, &table->pmus)
		if (pmu->type == attr.type)
			pmu_bind(table, pmu, event);
	if (!event->pmu && pmu_table_is_hybrid(table))
		return error_new(SONDE_ERROR_USAGE,
				 "libpfm4 does not say which core type it is for; use PMU/TERMS/");
	TRY(terms_apply_common(syntax, event));
	return name_partial_cover(table, syntax, events);
}

struct sonde_error *event_resolve(struct pmu_table *table, const struct event_syntax *syntax,
				  event_vec *events)
{
	static resolver *const resolvers[] = {
		resolve_breakpoint, resolve_generic_or_raw, resolve_pmu,
		resolve_alias,      resolve_tracepoint,     resolve_vendor,
	};

	for (size_t i = 0; i < ARRAY_SIZE(resolvers) && !events->count; i++)
		TRY(resolvers[i](table, syntax, events));
	if (!events->count)
		return error_new(SONDE_ERROR_NOT_FOUND, "unknown event '%s'", syntax->name);
	vec_for_each (event, events) {
		if (event->generic_type != NOT_GENERIC)
			continue;
		event->generic_type = event->attr.type;
		event->generic_config = event->attr.config;
	}
	return NULL;
}
