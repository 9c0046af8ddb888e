#include "event/catalog.h"

#include <errno.h>
#include <fnmatch.h>
#include <strings.h>

#include "event/generic.h"
#include "event/probe.h"
#include "event/resolve.h"
#include "event/slots.h"
#include "event/tracepoint.h"
#include "event/vendor.h"

const char *const catalog_kind_names[] = { "hardware",   "cache", "software", "pmu", "vendor",
					   "tracepoint", "probe", "metric",   NULL };
const char *const catalog_status_names[] = { "available",     "user_only",     "system_wide",
					     "not_permitted", "not_supported", NULL };

void catalog_free(struct catalog *catalog)
{
	vec_free(&catalog->entries);
	pmu_table_free(&catalog->pmus);
	vendor_tables_free(&catalog->vendor);
}

/* A null string is one that there was no memory for. */
static struct sonde_error *add(struct catalog *catalog, enum catalog_kind kind, const char *name,
			       const char *alias, const char *description)
{
	if (!name || !description)
		return error_no_memory();
	return vec_push(&catalog->entries,
			(struct catalog_entry){ name, alias, description, "", kind });
}

static struct sonde_error *collect_generic(struct catalog *catalog, enum catalog_kind kind,
					   uint32_t type)
{
	for (const struct generic_event *event = generic_events; event->name; event++)
		if (event->type == type)
			TRY(add(catalog, kind, event->name, event->alias ? event->alias : "",
				event->description));
	return NULL;
}

static struct sonde_error *collect_caches(struct catalog *catalog)
{
	enum {
		RESULTS = PERF_COUNT_HW_CACHE_RESULT_MAX,
		OPERATIONS = PERF_COUNT_HW_CACHE_OP_MAX,
	};
	char name[GENERIC_CACHE_NAME_BYTES];

	for (int cache = 0; cache < PERF_COUNT_HW_CACHE_MAX; cache++)
		for (int i = 0; i < OPERATIONS * RESULTS; i++)
			if (generic_cache_name(
				    generic_cache_config(cache, i / RESULTS, i % RESULTS), name))
				TRY(add(catalog, CATALOG_CACHE,
					arena_strdup(&catalog->pmus.arena, name), "", ""));
	return NULL;
}

static struct sonde_error *collect_aliases(struct catalog *catalog)
{
	struct pmu_table *table = &catalog->pmus;

	TRY(pmu_table_load(table));
	vec_for_each (pmu, &table->pmus) {
		TRY(pmu_load_aliases(table, pmu));
		vec_for_each (alias, &pmu->aliases)
			TRY(add(catalog, CATALOG_PMU,
				arena_printf(&table->arena, "%s/%s/", pmu->name, *alias), *alias,
				""));
	}
	return NULL;
}

/* What sysfs names is listed already. */
static struct sonde_error *collect_tabled(struct catalog *catalog, struct pmu *pmu)
{
	struct pmu_table *pmus = &catalog->pmus;
	const struct vendor_table *table;
	const char *alias;

	TRY(vendor_tables_get(&catalog->vendor, pmus, pmu, &table));
	vec_for_each (event, &table->events) {
		TRY(pmu_find_alias(pmus, pmu, event->name, &alias));
		if (alias)
			continue;
		if (pmu_table_is_hybrid(pmus))
			TRY(add(catalog, CATALOG_VENDOR,
				arena_printf(&pmus->arena, "%s/%s/", pmu->name, event->name),
				event->name, event->description));
		else
			TRY(add(catalog, CATALOG_VENDOR, event->name, "", event->description));
	}
	return NULL;
}

static struct sonde_error *add_libpfm_event(void *context, const char *name,
					    const char *description)
{
	struct catalog *catalog = context;

	vec_for_each (pmu, &catalog->pmus.pmus) {
		const struct vendor_table *table;

		if (!pmu->is_core)
			continue;
		TRY(vendor_tables_get(&catalog->vendor, &catalog->pmus, pmu, &table));
		if (vendor_table_find(table, name))
			return NULL;
	}
	return add(catalog, CATALOG_VENDOR, arena_strdup(&catalog->pmus.arena, name), "",
		   arena_strdup(&catalog->pmus.arena, description ? description : ""));
}

static struct sonde_error *collect_vendor(struct catalog *catalog)
{
	size_t count = catalog->entries.count;

	TRY(pmu_table_load(&catalog->pmus));
	vec_for_each (pmu, &catalog->pmus.pmus)
		if (pmu->is_core)
			TRY(collect_tabled(catalog, pmu));
	if (!catalog->pmus.machine->is_local)
		return NULL;

	bool has_tabled = catalog->entries.count > count;
	struct sonde_error *error = vendor_for_each(add_libpfm_event, catalog);
	return has_tabled && error_discard(error) ? NULL : error;
}

static struct sonde_error *collect_tracepoints(struct catalog *catalog)
{
	const struct machine *machine = catalog->pmus.machine;
	CLEANUP(buffer_free) struct buffer root = { 0 };
	CLEANUP(vec_free) string_vec names = { 0 };

	TRY(tracepoint_find_root(machine, &root));
	TRY(tracepoint_match(machine, buffer_string(&root), "*:*", &catalog->pmus.arena, &names));
	vec_for_each (name, &names)
		TRY(add(catalog, CATALOG_TRACEPOINT, *name, "", ""));
	return NULL;
}

struct sonde_error *catalog_collect(struct catalog *catalog, enum catalog_kind kind)
{
	switch (kind) {
	case CATALOG_HARDWARE:
		return collect_generic(catalog, kind, PERF_TYPE_HARDWARE);
	case CATALOG_CACHE:
		return collect_caches(catalog);
	case CATALOG_SOFTWARE:
		return collect_generic(catalog, kind, PERF_TYPE_SOFTWARE);
	case CATALOG_PMU:
		return collect_aliases(catalog);
	case CATALOG_VENDOR:
		return collect_vendor(catalog);
	default:
		return collect_tracepoints(catalog);
	}
}

struct sonde_error *catalog_probe_event(struct pmu_table *pmus, struct event event,
					enum catalog_status *status)
{
	const struct machine *machine = pmus->machine;
	int cpu = event.is_uncore ? cpu_set_next(&event.cpus, -1) : -1;
	bool needs_slots = false;
	int errnum;

	/* It cannot be opened alone, and works if its leader does. */
	if (attr_may_be_slots_share(&event.attr))
		TRY(slots_are_offered(pmus, &needs_slots));
	if (needs_slots)
		event.attr.config = SLOTS_CONFIG;
	TRY(machine->probe(machine, &event.attr, cpu, &errnum));
	if (!errnum) {
		*status = event.is_uncore ? CATALOG_SYSTEM_WIDE : CATALOG_AVAILABLE;
	} else if (errnum != EACCES && errnum != EPERM) {
		*status = CATALOG_NOT_SUPPORTED;
	} else {
		event.attr.exclude_kernel = event.attr.exclude_hv = 1;
		TRY(machine->probe(machine, &event.attr, cpu, &errnum));

		/* A PMU in sysfs that refuses this much cannot leave the kernel out. */
		bool is_absent = errnum == ENOENT || (errnum == EINVAL && !event.pmu);
		*status = is_absent ? CATALOG_NOT_SUPPORTED : CATALOG_NOT_PERMITTED;
		if (!errnum)
			*status = CATALOG_USER_ONLY;
	}
	return NULL;
}

/* Sets the status and the unit of @entry by opening it. */
static struct sonde_error *catalog_probe(struct catalog *catalog, struct catalog_entry *entry)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	struct group_syntax group = { 0 };
	CLEANUP(vec_free) event_vec siblings = { 0 };
	/*
	 * Closing a tracepoint waits for the kernel's readers, which would take minutes for all of
	 * them. They need the same rights as this software event.
	 */
	const char *text = entry->kind >= CATALOG_TRACEPOINT ? "context-switches" : entry->name;
	struct sonde_error *error = syntax_next_group(&text, &arena, &group);

	if (!error)
		error = event_resolve(&catalog->pmus, &catalog->vendor, group.members.items,
				      &siblings);
	vec_free(&group.members);
	entry->status = CATALOG_NOT_SUPPORTED;
	/* Some names are incomplete on their own: they need a term or a second mask. */
	if (error_discard(error))
		return NULL;
	vec_for_each (event, &siblings) {
		enum catalog_status status;

		TRY(catalog_probe_event(&catalog->pmus, *event, &status));
		if (!event->is_unlisted)
			entry->status = MIN(entry->status, status);
		entry->unit = event->unit;
	}
	return NULL;
}

/* The kind that @filter names, with perf's short forms; CATALOG_KINDS if it is no kind. */
static enum catalog_kind kind_named(const char *filter)
{
	enum catalog_kind kind = 0;

	if (strcasecmp(filter, "hw") == 0)
		return CATALOG_HARDWARE;
	if (strcasecmp(filter, "sw") == 0)
		return CATALOG_SOFTWARE;
	while (kind < CATALOG_KINDS && strcasecmp(filter, catalog_kind_names[kind]) != 0)
		kind++;
	return kind;
}

static bool name_matches(const char *name, const char *filter)
{
	return strcasestr(name, filter) || (*name && fnmatch(filter, name, FNM_CASEFOLD) == 0);
}

bool catalog_is_wanted(char *const *filters, enum catalog_kind kind,
		       const struct catalog_entry *entry)
{
	for (char *const *filter = filters; *filter; filter++) {
		enum catalog_kind named = kind_named(*filter);

		if (named == kind)
			return true;
		if (probe_kind_of(*filter))
			continue;
		if (named == CATALOG_KINDS && (!entry || name_matches(entry->name, *filter) ||
					       name_matches(entry->alias, *filter)))
			return true;
	}
	return !*filters;
}

static struct sonde_error *build_kind(struct catalog *catalog, enum catalog_kind kind,
				      char *const *filters)
{
	size_t first = catalog->entries.count, kept = first;

	TRY(catalog_collect(catalog, kind));
	for (size_t i = first; i < catalog->entries.count; i++) {
		struct catalog_entry entry = catalog->entries.items[i];

		if (!catalog_is_wanted(filters, kind, &entry))
			continue;
		if (kind == CATALOG_TRACEPOINT && kept > first)
			entry.status = catalog->entries.items[first].status;
		else
			TRY(catalog_probe(catalog, &entry));
		catalog->entries.items[kept++] = entry;
	}
	catalog->entries.count = kept;
	return NULL;
}

/* A name with no wildcard is a part of a name, as in any other filter. */
static const char *pattern_for_probes(struct arena *arena, const char *filter)
{
	enum event_probe_kind kind = probe_kind_of(filter);
	const char *name = strchr(filter, ':') + 1;

	if (kind >= EVENT_UPROBE && !strchr(name, ':'))
		return arena_printf(arena, "%s:*", filter);
	if (kind >= EVENT_UPROBE)
		name = strchr(name, ':') + 1;
	if (probe_has_wildcards(name))
		return filter;
	return arena_printf(arena, "%.*s*%s*", (int)(name - filter), filter, name);
}

static struct sonde_error *build_probes(struct catalog *catalog, const char *filter)
{
	CLEANUP(probe_search_free) struct probe_search search = { 0 };
	struct catalog_entry model = { "", .kind = CATALOG_PROBE };
	const char *pattern = pattern_for_probes(&catalog->pmus.arena, filter);

	if (!pattern)
		return error_no_memory();
	TRY(probe_search(catalog->pmus.machine, pattern, &catalog->pmus.arena, &search));
	TRY(catalog_probe(catalog, &model));
	vec_for_each (site, &search.sites) {
		if (site > search.sites.items && strcmp(site->name, site[-1].name) == 0)
			continue;
		TRY(add(catalog, CATALOG_PROBE, probe_site_name(&search, site), "", ""));
		vec_last(&catalog->entries)->status = site->defect ? CATALOG_NOT_SUPPORTED
						      : model.status == CATALOG_USER_ONLY
							      ? CATALOG_NOT_PERMITTED
							      : model.status;
	}
	return NULL;
}

struct sonde_error *catalog_build(struct catalog *catalog, char *const *filters,
				  struct notes *notes)
{
	for (enum catalog_kind kind = 0; kind < CATALOG_PROBE; kind++) {
		if (!catalog_is_wanted(filters, kind, NULL))
			continue;

		size_t count = catalog->entries.count;
		struct sonde_error *error = build_kind(catalog, kind, filters);
		if (!error)
			continue;
		if (kind != CATALOG_VENDOR && kind != CATALOG_TRACEPOINT)
			return error;
		catalog->entries.count = count;
		notes_demote(notes, error_wrap(error, "%s events are not listed",
					       catalog_kind_names[kind]));
	}
	for (; *filters; filters++) {
		bool is_all =
			kind_named(*filters) == CATALOG_PROBE || strcmp(*filters, "kprobe") == 0;

		if (is_all || probe_kind_of(*filters))
			TRY_WRAP(build_probes(catalog, is_all ? "kprobe:*" : *filters), "%s",
				 *filters);
	}
	return NULL;
}
