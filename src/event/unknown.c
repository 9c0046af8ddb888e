#include "event/unknown.h"

#include "event/catalog.h"
#include "event/generic.h"
#include "event/modifiers.h"
#include "event/suggest.h"

/* In "cycles:x" the event is fine, and the fault lies in what follows. */
static struct sonde_error *check_modifiers(const char *name)
{
	const char *colon = strchr(name, ':');
	CLEANUP(freep) char *head = colon ? strndup(name, colon - name) : NULL;
	struct event scratch = { 0 };
	uint64_t config;
	uint32_t type;

	if (head && generic_find(head, &type, &config))
		TRY_WRAP(modifiers_apply(colon + 1, &scratch), "%s", name);
	return NULL;
}

struct sonde_error *unknown_event_explain(const struct machine *machine,
					  const struct event_syntax *syntax)
{
	CLEANUP(catalog_free) struct catalog catalog = { .pmus.machine = machine };
	CLEANUP(sonde_error_freep) struct sonde_error *no_tracepoints = NULL;
	struct suggestions nearest = { .typed = syntax->name };

	TRY(check_modifiers(syntax->name));
	for (enum catalog_kind kind = 0; kind < CATALOG_VENDOR; kind++)
		TRY(catalog_collect(&catalog, kind));

	bool lacks_vendor_names = error_discard(catalog_collect(&catalog, CATALOG_VENDOR));
	no_tracepoints = catalog_collect(&catalog, CATALOG_TRACEPOINT);
	vec_for_each (entry, &catalog.entries)
		suggest_consider(&nearest, strchr(entry->name, '/') ? entry->alias : entry->name);
	if (syntax->has_slashes)
		vec_for_each (pmu, &catalog.pmus.pmus)
			suggest_consider(&nearest, pmu->name);
	if (no_tracepoints && strchr(syntax->name, ':') && !nearest.names[0])
		return error_wrap(TAKE(no_tracepoints), "cannot look up the tracepoint %s",
				  syntax->name);

	struct sonde_error *error =
		suggest_error(&nearest, syntax->has_slashes ? "PMU or event" : "event");
	if (lacks_vendor_names || !machine->is_local)
		error = error_advise(error, "vendors' names need libpfm4 and a local CPU that it "
					    "knows, or the vendor's tables in $SONDE_TABLES");
	return error_advise(error, "`sonde list` shows the events of this machine");
}
