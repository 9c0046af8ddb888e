/* Keeping one host's files within a retention and a size. Nothing else is ever removed. */
#pragma once

#include "history/layout.h"

/* The files that have not expired: those whose minutes overlap [from_s, until_s). */
struct prune_window {
	uint64_t from_s, until_s;
};

/*
 * A file's name tells its age only as long as nobody sets the clock. After that, the clock is
 * believed again once it has run steadily for a whole retention. A zeroed one is ready.
 */
struct prune_clock {
	bool has_begun;
	/* Of the wall clock from CLOCK_BOOTTIME: the latest, and the least since it was believed.
	 */
	int64_t offset_s, least_offset_s;
	uint64_t steady_since_s;
};

/* Call it every few seconds, with CLOCK_REALTIME and CLOCK_BOOTTIME. */
struct prune_window prune_clock_update(struct prune_clock *clock, uint64_t retention_s,
				       uint64_t wall_s, uint64_t boot_s);

struct prune_request {
	const char *folder;
	struct layout_host host;
	/* Files that have yet to be pushed do not expire. */
	bool awaits_pushing;
};

/* Calls add to it, even if they fail. Sizes are those of layout_room_bytes(). */
struct prune_tally {
	uint64_t removed_files, removed_bytes;
	/* Those among them that had yet to be pushed. */
	uint64_t unpushed_files;
};

/* Looks only at the hours outside @window. */
MUST_CHECK struct sonde_error *prune_expired(const struct prune_request *request,
					     struct prune_window window, struct prune_tally *tally);

/* Removes the oldest files until the rest take at most @limit_bytes, and yields what they take. */
MUST_CHECK struct sonde_error *prune_to_size(const struct prune_request *request,
					     uint64_t limit_bytes, uint64_t wall_s,
					     struct prune_tally *tally, uint64_t *kept_bytes);
