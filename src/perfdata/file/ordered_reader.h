/*
 * A reader's records in time order. Sorting is a third of the work of most analyses, so in a long
 * file a second thread does it, one batch ahead. The records and their order are the same without.
 */
#pragma once

#include "perfdata/file/reader.h"
#include "perfdata/order.h"
#include "perfdata/trace_sample.h"

struct ordered_reader;

/*
 * Reads on to the end of the records that describe a recording in pipe mode. @reader must outlive
 * the result. @jobs is as for parallel_jobs().
 */
MUST_CHECK struct sonde_error *ordered_reader_new(struct reader *reader, unsigned int jobs,
						  struct ordered_reader **ordered);
void ordered_reader_free(struct ordered_reader *ordered);
DEFINE_CLEANUP(struct ordered_reader, ordered_reader_free)

/*
 * Yields a record, which is valid until the next call, and the time by which it was ordered. At the
 * end, record->bytes is null. Until then, nothing else may read or rewind the reader.
 */
MUST_CHECK struct sonde_error *ordered_reader_next(struct ordered_reader *ordered,
						   struct record *record, uint64_t *time_ns);

/* The same for a stream that is in order already. It also yields null rather than wait. */
MUST_CHECK struct sonde_error *ordered_reader_next_arrived(struct ordered_reader *ordered,
							   struct record *record,
							   uint64_t *time_ns);

/* For an analysis that needs only a few fields of each sample: its digest, as in the queue. */
struct digester {
	size_t digest_bytes;
	/*
	 * Adds each of @records to @batch, as a digest or whole. It runs on all cores, in any
	 * order, with @worker as in struct stages, and may use the meta.
	 */
	struct sonde_error *(*digest)(void *context, unsigned int worker,
				      const struct trace_sample_decoder *decoder,
				      struct cursor records, struct order_batch *batch);
	void *context;
};

/*
 * In place of the calls above, and always with the same @digester. It yields digests or else, with
 * a count of 0 for those, a record. Any sample may come whole.
 */
MUST_CHECK struct sonde_error *ordered_reader_next_digests(struct ordered_reader *ordered,
							   const struct digester *digester,
							   struct order_digests *digests,
							   struct record *record,
							   uint64_t *time_ns);

/* For a caller that stops before the end. Until then, other threads may call its digester. */
void ordered_reader_stop_digests(struct ordered_reader *ordered);

/* Whether the input has no more, though records may still be held. */
bool ordered_reader_is_exhausted(const struct ordered_reader *ordered);

/* As order_late_count(). */
uint64_t ordered_reader_late_count(struct ordered_reader *ordered);
