/* The events that a machine has names for, and which of them it can really count. */
#pragma once

#include "base/notes.h"
#include "event/vendor/tables.h"

enum catalog_kind {
	CATALOG_HARDWARE,
	CATALOG_CACHE,
	CATALOG_SOFTWARE,
	CATALOG_PMU,
	CATALOG_VENDOR,
	CATALOG_TRACEPOINT,
	/* These are too many to list, unless a filter such as "kprobe:vfs_*" asks for some. */
	CATALOG_PROBE,
	/* These are for -M, and metric/list.h adds them. */
	CATALOG_METRIC,
	CATALOG_KINDS,
};

enum catalog_status {
	CATALOG_AVAILABLE,
	/* Only with the u modifier, which opening adds by itself. */
	CATALOG_USER_ONLY,
	/* Only with -a or -C. */
	CATALOG_SYSTEM_WIDE,
	CATALOG_NOT_PERMITTED,
	CATALOG_NOT_SUPPORTED,
};

/* Indexed by the two enums, and ended by null. */
extern const char *const catalog_kind_names[];
extern const char *const catalog_status_names[];

/* Strings that do not apply are empty. */
struct catalog_entry {
	/* As -e takes it. */
	const char *name;
	/* For a metric, its groups. */
	const char *alias;
	const char *description;
	const char *unit;
	enum catalog_kind kind;
	enum catalog_status status;
};

/* Set pmus.machine and zero the rest. */
struct catalog {
	/* In the order of their kinds. */
	VEC(struct catalog_entry) entries;
	/* Its arena also holds the entries' strings. */
	struct pmu_table pmus;
	struct vendor_tables vendor;
};

/* Adds the names of one kind without trying them. */
MUST_CHECK struct sonde_error *catalog_collect(struct catalog *catalog, enum catalog_kind kind);

/*
 * Collects and probes the events that match any of the null-terminated @filters, or all if there is
 * none. A filter is a kind, a part of a name, or a wildcard pattern. Kinds that cannot be listed
 * are explained in @notes.
 */
MUST_CHECK struct sonde_error *catalog_build(struct catalog *catalog, char *const *filters,
					     struct notes *notes);

/* Whether @filters select @entry. Without one: whether they could select any of @kind. */
bool catalog_is_wanted(char *const *filters, enum catalog_kind kind,
		       const struct catalog_entry *entry);

/* Opens @event, and closes it again. */
MUST_CHECK struct sonde_error *catalog_probe_event(struct pmu_table *pmus, struct event event,
						   enum catalog_status *status);

void catalog_free(struct catalog *catalog);
