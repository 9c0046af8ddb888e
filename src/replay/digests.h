/*
 * The ordered driver for an analysis that needs no names, and only a few fields of each sample.
 * Those are taken out on all cores, and only such digests are put in order.
 */
#pragma once

#include "perfdata/file/ordered_reader.h"
#include "replay/sample_stream.h"

struct digest_observer {
	size_t digest_bytes;
	/* These two are as in struct digester. */
	sample_digester *digest;
	digest_taker *see_digest;
	/* Sees the other records, and any sample that has no digest. It gets no names. */
	record_observer *see_record;
	void *context;
};

/* Reads all of a freshly opened recording, and counts its samples in @quality. */
MUST_CHECK struct sonde_error *digests_observe(struct recording *recording,
					       const struct digest_observer *observer,
					       struct quality *quality);
