#include "event/resolve.h"

#include <inttypes.h>
#include <strings.h>

#include "base/text.h"
#include "event/breakpoint.h"
#include "event/generic.h"
#include "event/probe.h"
#include "event/simpleperf_names.h"
#include "event/terms.h"
#include "event/tracepoint.h"
#include "event/vendor.h"

/* Stands in generic_type until it is known that no generic name was used. */
static const uint32_t NOT_GENERIC = UINT32_MAX;

/* Each of these adds events if the name is of its kind. */
typedef struct sonde_error *resolver(struct pmu_table *table, struct vendor_tables *vendor,
				     const struct event_syntax *syntax, event_vec *events);

static struct sonde_error *add_event(event_vec *events, uint32_t type, uint64_t config)
{
	return vec_push(events, (struct event){ .attr = { .type = type, .config = config },
						.generic_type = NOT_GENERIC,
						.scale = 1,
						.unit = "" });
}

static struct sonde_error *resolve_breakpoint(struct pmu_table *table,
					      struct vendor_tables *vendor UNUSED,
					      const struct event_syntax *syntax, event_vec *events)
{
	if (strncasecmp(syntax->name, "mem:", 4) != 0)
		return NULL;
	TRY(add_event(events, 0, 0));
	TRY(breakpoint_parse(table->machine, syntax->name + 4, &vec_last(events)->attr));
	return terms_apply_common(syntax, vec_last(events));
}

static struct sonde_error *resolve_probe(struct pmu_table *table,
					 struct vendor_tables *vendor UNUSED,
					 const struct event_syntax *syntax, event_vec *events)
{
	if (!probe_kind_of(syntax->name))
		return NULL;
	TRY(probe_resolve(table->machine, syntax->name, &table->arena, events));
	vec_for_each (event, events) {
		if (*syntax->modifiers)
			event->name = arena_printf(&table->arena, "%s:%s", event->name,
						   syntax->modifiers);
		TRY(event->name ? terms_apply_common(syntax, event) : error_no_memory());
	}
	return NULL;
}

static struct sonde_error *resolve_generic_or_raw(struct pmu_table *table,
						  struct vendor_tables *vendor UNUSED,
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

/* Makes @event the one of the vendor's table. @name is the term that named it, if one did. */
static struct sonde_error *apply_tabled(struct pmu_table *table, struct pmu *pmu,
					const struct vendor_event *tabled,
					const struct event_syntax *syntax, const struct term *name,
					struct event *event)
{
	const char *alias;

	if (tabled->defect)
		return error_new(SONDE_ERROR_UNSUPPORTED, "the vendor's entry cannot be used: %s",
				 tabled->defect);
	TRY(terms_apply_definition(table, pmu, tabled->terms, syntax, name, event));
	TRY(pmu_find_alias(table, pmu, tabled->name, &alias));
	event->is_unlisted = pmu_is_arm_v3(pmu) && pmu->aliases.count && !alias &&
			     arm_event_is_discoverable(event->attr.config);
	return NULL;
}

/* The tables take a while to read, so they are asked only about what sysfs does not know. */
static struct sonde_error *apply_pmu_terms(struct pmu_table *table, struct vendor_tables *vendor,
					   struct pmu *pmu, const struct event_syntax *syntax,
					   struct event *event)
{
	const struct event blank = *event;
	CLEANUP(sonde_error_freep)
	struct sonde_error *error = terms_apply(table, pmu, syntax, event);
	const struct vendor_table *names;

	for (size_t i = 0; error && pmu->is_core && i < syntax->term_count; i++) {
		const struct term *term = &syntax->terms[i];

		if (term->value)
			continue;
		TRY(vendor_tables_get(vendor, table, pmu, &names));

		const struct vendor_event *tabled = vendor_table_find(names, term->key);
		if (tabled) {
			*event = blank;
			return apply_tabled(table, pmu, tabled, syntax, term, event);
		}
	}
	return TAKE(error);
}

static struct sonde_error *resolve_pmu(struct pmu_table *table, struct vendor_tables *vendor,
				       const struct event_syntax *syntax, event_vec *events)
{
	if (!syntax->has_slashes)
		return NULL;
	TRY(pmu_table_load(table));
	vec_for_each (pmu, &table->pmus) {
		if (!pmu_matches(pmu, syntax->name))
			continue;
		TRY(add_event(events, 0, 0));
		TRY(apply_pmu_terms(table, vendor, pmu, syntax, vec_last(events)));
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

static struct sonde_error *resolve_alias(struct pmu_table *table,
					 struct vendor_tables *vendor UNUSED,
					 const struct event_syntax *syntax, event_vec *events)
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
					      struct vendor_tables *vendor UNUSED,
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

static struct sonde_error *resolve_tabled(struct pmu_table *table, struct vendor_tables *vendor,
					  const struct event_syntax *syntax, event_vec *events)
{
	const struct vendor_table *names;

	if (strchr(syntax->name, ':'))
		return NULL;
	TRY(pmu_table_load(table));
	vec_for_each (pmu, &table->pmus) {
		if (!pmu->is_core)
			continue;
		TRY(vendor_tables_get(vendor, table, pmu, &names));

		const struct vendor_event *tabled = vendor_table_find(names, syntax->name);
		if (!tabled)
			continue;
		TRY(add_event(events, 0, 0));
		TRY(apply_tabled(table, pmu, tabled, syntax, NULL, vec_last(events)));
	}
	return name_partial_cover(table, syntax, events);
}

static struct sonde_error *resolve_simpleperf(struct pmu_table *table, struct vendor_tables *vendor,
					      const struct event_syntax *syntax, event_vec *events)
{
	struct event_syntax arm = *syntax;
	struct machine_identity identity;
	char name[ARM_NAME_BYTES];
	uint64_t number;

	if (!simpleperf_name_translate(syntax->name, name))
		return NULL;
	arm.name = name;
	TRY(resolve_tabled(table, vendor, &arm, events));
	if (events->count || !arm_common_find(name, &number))
		return NULL;
	/* Android lets its shell read nothing of a PMU, but the number is the architecture's. */
	TRY(table->machine->identify(table->machine, &identity));
	if (!text_starts_with(identity.architecture, "arm") &&
	    !text_starts_with(identity.architecture, "aarch64"))
		return error_new(
			SONDE_ERROR_UNSUPPORTED,
			"it is simpleperf's name for an event of Arm's CPUs, and this machine is %s",
			identity.architecture);
	snprintf(name, sizeof(name), "r%" PRIx64, number);
	return resolve_generic_or_raw(table, vendor, &arm, events);
}

static struct sonde_error *resolve_libpfm(struct pmu_table *table,
					  struct vendor_tables *vendor UNUSED,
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

struct sonde_error *event_resolve(struct pmu_table *table, struct vendor_tables *vendor,
				  const struct event_syntax *syntax, event_vec *events)
{
	static resolver *const resolvers[] = {
		resolve_breakpoint, resolve_probe,  resolve_generic_or_raw,
		resolve_pmu,        resolve_alias,  resolve_tracepoint,
		resolve_simpleperf, resolve_tabled, resolve_libpfm,
	};

	for (size_t i = 0; i < ARRAY_SIZE(resolvers) && !events->count; i++)
		TRY(resolvers[i](table, vendor, syntax, events));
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
