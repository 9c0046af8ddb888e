/*
 * Where raw readings come from. Scaling, splits, intervals, repeats and outputs are all built on
 * this, and so are the same for every source. A source embeds the struct.
 *
 * A run is start(), then wait() and read() any number of times, then finish(). After an error the
 * source is only freed.
 */
#pragma once

#include <sonde/reading.h>

#include "base/notes.h"
#include "count/layout.h"
#include "workload/child.h"

/* All that this points to stays valid until the run is finished or the source is freed. */
struct count_request {
	/* The source updates them as event_list_open() does. */
	struct event_list *events;
	const struct scope *scope;
	/* Null if there is none. */
	char *const *command;
	bool inherit;
	struct notes *notes;
};

struct count_snapshot {
	/* Totals since the start, in the layout's order. Valid until the source's next call. */
	const struct sonde_reading *readings;
	uint64_t elapsed_ns;
};

struct count_outcome {
	/* Zeroed without a command. */
	struct child_result command;
	/* The user asked for a stop. */
	bool interrupted;
	/* Some of the run's time is left out of the readings, but not of @command. */
	bool has_gaps;
};

struct count_source {
	/* Returns once counting has begun. @layout is valid until finish(). */
	struct sonde_error *(*start)(struct count_source *source,
				     const struct count_request *request,
				     const struct count_layout **layout);
	/* Returns when the run is over, or @until_ns after its start. UINT64_MAX means never. */
	struct sonde_error *(*wait)(struct count_source *source, uint64_t until_ns, bool *over);
	/* With @last, the counters are stopped first. */
	struct sonde_error *(*read)(struct count_source *source, bool last,
				    struct count_snapshot *snapshot);
	/* Closes the counters, and ends the command if it still runs. */
	struct sonde_error *(*finish)(struct count_source *source, struct count_outcome *outcome);
	/*
	 * Optional, between runs: whether the events seem to fit on the hardware at once. It runs
	 * no command. A wrong yes only costs another run.
	 */
	struct sonde_error *(*fits)(struct count_source *source,
				    const struct count_request *request, bool *fits);
	void (*free)(struct count_source *source);
};

static inline void count_source_free(struct count_source *source)
{
	source->free(source);
}

DEFINE_CLEANUP(struct count_source, count_source_free)
