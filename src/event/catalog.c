#include "event/catalog.h"

#include <errno.h>
#include <fnmatch.h>
#include <strings.h>

#include "event/generic.h"
#include "event/resolve.h"
#include "event/tracepoint.h"
#include "event/vendor.h"

const char *const catalog_kind_names[] = { "hardware", "cache",      "software", "pmu",
					   "vendor",   "tracepoint", NULL };
const char *const catalog_status_names[] = { "available",     "user_only",     "system_wide",
					     "not_permitted", "not_supported", NULL };

void catalog_free(struct catalog *catalog)
{
	vec_free(&catalog->entries);
	pmu_table_free(&catalog->pmus);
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

static struct sonde_error *add_vendor_event(void *context, const char *name,
					    const char *description)
{
	struct catalog *catalog = context;

	return add(catalog, CATALOG_VENDOR, arena_strdup(&catalog->pmus.arena, name), "",
		   arena_strdup(&catalog->pmus.arena, description ? description : ""));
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
		return catalog->pmus.machine->is_local ? vendor_for_each(add_vendor_event, catalog)
						       : NULL;
	default:
		return collect_tracepoints(catalog);
	}
}

static struct sonde_error *probe_event(const struct machine *machine, struct event *event,
				       enum catalog_status *status)
{
	int cpu = event->is_uncore ? cpu_set_next(&event->cpus, -1) : -1;
	int errnum;

	TRY(machine->probe(machine, &event->attr, cpu, &errnum));
	if (!errnum) {
		*status = event->is_uncore ? CATALOG_SYSTEM_WIDE : CATALOG_AVAILABLE;
	} else if (errnum != EACCES && errnum != EPERM) {
		*status = CATALOG_NOT_SUPPORTED;
	} else {
		event->attr.exclude_kernel = event->attr.exclude_hv = 1;
		TRY(machine->probe(machine, &event->attr, cpu, &errnum));

		/* A PMU in sysfs that refuses this much cannot leave the kernel out. */
		bool is_absent = errnum == ENOENT || (errnum == EINVAL && !event->pmu);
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
	const char *text = entry->kind == CATALOG_TRACEPOINT ? "context-switches" : entry->name;
	struct sonde_error *error = syntax_next_group(&text, &arena, &group);

	if (!error)
		error = event_resolve(&catalog->pmus, group.members.items, &siblings);
	vec_free(&group.members);
	entry->status = CATALOG_NOT_SUPPORTED;
	/* Some names are incomplete on their own: they need a term or a second mask. */
	if (error_discard(error))
		return NULL;
	vec_for_each (event, &siblings) {
		enum catalog_status status;

		TRY(probe_event(catalog->pmus.machine, event, &status));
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

/* Without an @entry: whether any event of @kind could match. */
static bool is_wanted(char *const *filters, enum catalog_kind kind,
		      const struct catalog_entry *entry)
{
	for (char *const *filter = filters; *filter; filter++) {
		enum catalog_kind named = kind_named(*filter);

		if (named == kind)
			return true;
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

		if (!is_wanted(filters, kind, &entry))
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

struct sonde_error *catalog_build(struct catalog *catalog, char *const *filters,
				  struct notes *notes)
{
	for (enum catalog_kind kind = 0; kind < CATALOG_KINDS; kind++) {
		if (!is_wanted(filters, kind, NULL))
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
	return NULL;
}
