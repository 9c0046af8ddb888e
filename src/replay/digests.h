/*
 * The ordered driver for an analysis that needs no names, and only a few fields of each sample.
 * Those are taken out on all cores, and only such digests are put in order.
 */
#pragma once

#include "perfdata/file/ordered_reader.h"
#include "replay/sample_stream.h"

/* Set the first five, for a freshly opened recording, and leave the rest zeroed. */
struct digest_stream {
	struct recording *recording;
	struct digester digester;
	/* Sees the other records, and any sample that has no digest. It gets no names. */
	record_observer *see_record;
	void *context;
	/* Counts the samples. */
	struct quality *quality;

	bool has_ended;
};

/* Yields the next digests, until the next call, or else has one record seen and yields none. */
MUST_CHECK struct sonde_error *digest_stream_next(struct digest_stream *stream,
						  struct order_digests *digests);

/* Before the digester's context goes, since other threads run ahead. */
void digest_stream_stop(struct digest_stream *stream);
