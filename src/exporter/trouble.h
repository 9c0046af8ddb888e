/*
 * Failures that the exporter outlives. All are counted, for the page. Few are told, since the same
 * one may strike thousands of cgroups.
 */
#pragma once

#include "base/notes.h"

enum trouble_kind {
	TROUBLE_DISCOVERY,
	TROUBLE_LABELS,
	TROUBLE_ENVIRONMENT,
	TROUBLE_OPEN,
	TROUBLE_READ,
	TROUBLE_SHARING,
	TROUBLE_HTTP,
	TROUBLE_PROFILE,
	/* These are of continuous profiles. */
	TROUBLE_SAMPLING,
	TROUBLE_WRITING,
	TROUBLE_PRUNING,
	TROUBLE_PUSHING,
	TROUBLE_KINDS
};

extern const char *const trouble_names[TROUBLE_KINDS];

struct troubles {
	/* Only its listener is used: to keep every message would be a leak. */
	const struct notes *notes;
	uint64_t counts[TROUBLE_KINDS];
	uint64_t quiet_until_ns[TROUBLE_KINDS];
};

/* Consumes @error, and says whether there was one. */
bool trouble_report(struct troubles *troubles, enum trouble_kind kind, struct sonde_error *error);
