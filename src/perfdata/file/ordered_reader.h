/*
 * A reader's records in time order. Sorting is a third of the work of most analyses, so in a long
 * file a second thread does it, one batch ahead. The records and their order are the same without.
 */
#pragma once

#include "perfdata/file/reader.h"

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

/*
 * Runs on all cores, in any order, with @worker as in struct stages. It may use the meta. If it
 * returns false, the sample is kept whole.
 */
typedef bool sample_digester(void *context, unsigned int worker, const struct sample *sample,
			     uint64_t offset, void *digest);
typedef struct sonde_error *digest_taker(void *context, const void *digest, uint64_t time_ns);

/* For an analysis that needs only a few fields of each sample: its digest. */
struct digester {
	size_t digest_bytes;
	sample_digester *digest;
	/* These two are called in time order, one at a time. Any sample may come whole. */
	digest_taker *take_digest;
	struct sonde_error *(*take_record)(void *context, const struct record *record,
					   uint64_t time_ns);
	void *context;
};

/* In place of the calls above: gives all the records to @digester. */
MUST_CHECK struct sonde_error *ordered_reader_digest(struct ordered_reader *ordered,
						     const struct digester *digester);

/* Whether the input has no more, though records may still be held. */
bool ordered_reader_is_exhausted(const struct ordered_reader *ordered);

/* As order_late_count(). */
uint64_t ordered_reader_late_count(struct ordered_reader *ordered);
