/* The metrics that a machine has, for `sonde list`. */
#pragma once

#include "event/catalog.h"

/* Adds those that match, as catalog_build() does for events, and tries their events. */
MUST_CHECK struct sonde_error *metrics_add_to_catalog(struct catalog *catalog, char *const *filters,
						      struct notes *notes);
