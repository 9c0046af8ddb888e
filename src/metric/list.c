#include "metric/list.h"

#include "metric/compile.h"

struct probed_event {
	const struct core_event *event;
	enum catalog_status status;
};

struct metric_lister {
	struct catalog *catalog;
	char *const *filters;
	struct core_types cores;
	named_metric_vec compiled;
	/* Hundreds of metrics share their events, and on a device each probe is a round trip. */
	VEC(struct probed_event) probed;
	/* The worst among the events of the metric in hand. */
	enum catalog_status status;
};

static void metric_lister_free(struct metric_lister *listing)
{
	vec_free(&listing->probed);
	named_metrics_free(&listing->compiled);
	core_types_free(&listing->cores);
}

static struct sonde_error *probe(void *context, const struct core_event *event)
{
	struct metric_lister *listing = context;
	struct probed_event found = { 0 };

	vec_for_each (probed, &listing->probed)
		if (probed->event == event)
			found = *probed;
	if (!found.event) {
		found = (struct probed_event){ event, CATALOG_NOT_SUPPORTED };
		if (!event->event.is_unlisted)
			TRY(catalog_probe_event(&listing->cores.pmus, event->event, &found.status));
		TRY(vec_push(&listing->probed, found));
	}
	listing->status = MAX(listing->status, found.status);
	return NULL;
}

/* A name is listed once, as working if it does on some core type. */
static struct sonde_error *add_entry(struct catalog *catalog, struct catalog_entry entry)
{
	const char **strings[] = { &entry.name, &entry.alias, &entry.description, &entry.unit };

	vec_for_each (earlier, &catalog->entries) {
		if (earlier->kind == CATALOG_METRIC && strcmp(earlier->name, entry.name) == 0) {
			earlier->status = MIN(earlier->status, entry.status);
			return NULL;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
		*strings[i] = arena_strdup(&catalog->pmus.arena, *strings[i]);
		if (!*strings[i])
			return error_no_memory();
	}
	return vec_push(&catalog->entries, entry);
}

static struct sonde_error *add_metric(struct metric_lister *listing, struct core_type *core,
				      const struct vendor_metric *definition)
{
	struct catalog_entry entry = { definition->name,        definition->groups,
				       definition->description, definition->unit,
				       CATALOG_METRIC,          CATALOG_NOT_SUPPORTED };
	struct named_metric *metric;

	if (!catalog_is_wanted(listing->filters, CATALOG_METRIC, &entry))
		return NULL;
	if (!error_discard(metric_compile(&listing->compiled, core, definition, &metric))) {
		listing->status = CATALOG_AVAILABLE;
		TRY(metric_for_each_event(metric, probe, listing));
		entry.status = listing->status;
	}
	return add_entry(listing->catalog, entry);
}

struct sonde_error *metrics_add_to_catalog(struct catalog *catalog, char *const *filters,
					   struct notes *notes)
{
	CLEANUP(metric_lister_free)
	struct metric_lister listing = { catalog, filters,
					 .cores.pmus.machine = catalog->pmus.machine };

	if (!catalog_is_wanted(filters, CATALOG_METRIC, NULL))
		return NULL;
	TRY(core_types_load(&listing.cores));
	vec_for_each (core, &listing.cores.list) {
		const struct vendor_table *table;

		vec_for_each (metric, &core->builtins)
			TRY(add_metric(&listing, core, metric));
		if (notes_demote(notes, core_type_table(core, &table)))
			continue;
		vec_for_each (metric, &table->metrics)
			TRY(add_metric(&listing, core, metric));
	}
	return NULL;
}
