/* How much of a range the exporters were there for. A total over a gap is believable, and low. */
#pragma once

#include "history/query/inventory.h"

struct coverage {
	/* The range, with any open end at the first or the last file. */
	struct wall_range range;
	/* The part of it that has files: a mean over the hosts that have the chosen jobs. */
	uint64_t covered_ns;
	/* One of those hosts has a gap. */
	bool has_gaps;
};

/* For an inventory with some wanted file. Warns of the gaps of every host. */
MUST_CHECK struct sonde_error *coverage_assess(const struct inventory *inventory,
					       struct notes *notes, struct coverage *coverage);
