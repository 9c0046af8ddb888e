/* Which time of a folder of continuous profiles a filter means. */
#pragma once

#include "history/query/inventory.h"
#include "replay/filter.h"

/*
 * Reads the inventory of that time: for times of day, the latest that has samples of the chosen
 * jobs. If none has, the error says what there is. Of @query, the range is not used. @inventory
 * starts zeroed, and @name is for messages.
 */
MUST_CHECK struct sonde_error *folder_range_find(const struct inventory_query *query,
						 const struct sample_filter *filter,
						 const char *name, struct inventory *inventory);
