/* What a recording says about itself, in the layouts of perf's commands for that. */
#pragma once

#include <stdio.h>

#include "replay/recording.h"

/* As `perf report --header`: each line is a comment. */
void recording_write_header(FILE *stream, const struct recording *recording);

enum event_detail {
	EVENT_NAME,
	EVENT_RATE,
	EVENT_ATTRIBUTES
};

/* As `perf evlist`. */
void recording_write_events(FILE *stream, const struct meta *meta, enum event_detail detail);

/* As `perf report --stats`. It reads all of a freshly opened recording. */
MUST_CHECK struct sonde_error *recording_write_record_counts(FILE *stream,
							     struct recording *recording);

struct build_id_choice {
	bool kernel_only;
	/* Only those at a sample's address, or in its call chain. */
	bool with_hits;
};

/* As `perf buildid-list`. It reads all of a freshly opened recording. */
MUST_CHECK struct sonde_error *recording_write_build_ids(FILE *stream, struct recording *recording,
							 struct build_id_choice choice);
