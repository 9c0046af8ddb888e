/* The records between the samples, as `perf script --show-mmap-events` and its like print them. */
#pragma once

#include "base/buffer.h"
#include "views/script/output/script.h"

/* Set those up to @dumps, and leave the rest zeroed. */
struct sideband {
	const struct script_options *options;
	const struct recording *recording;
	bool mappings, tasks, switches, losses;
	/* Every record is dumped, and a sample ahead of its usual lines. */
	bool dumps;

	/* The lines that are ahead of the samples. */
	struct buffer lines;
	/* Counted from the first line ever: where @lines start, and how far they are taken. */
	uint64_t start, taken;
};

/* For sample_stream_observe(). It tags each sample with how far the lines before it go. */
MUST_CHECK record_observer sideband_observe;

/* Appends the lines up to a sample's @tag. UINT64_MAX stands for all. */
void sideband_take(struct sideband *sideband, uint64_t tag, struct buffer *text);

void sideband_free(struct sideband *sideband);
