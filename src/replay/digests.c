#include "replay/digests.h"

static struct sonde_error *observe(const struct digest_stream *stream, const struct record *record)
{
	struct sighting sighting = { record };
	struct sample sample;

	if (record->type == PERF_RECORD_SAMPLE) {
		TRY(record_decode_sample(stream->recording->meta, record, &sample));
		if (sample.origin.event == NO_EVENT) {
			stream->quality->stray_samples++;
			return NULL;
		}
		stream->quality->samples++;
		sighting.sample = &sample;
	}
	return stream->see_record(stream->context, &sighting);
}

struct sonde_error *digest_stream_next(struct digest_stream *stream, struct order_digests *digests)
{
	struct recording *recording = stream->recording;
	struct record record;
	uint64_t time_ns;

	digests->count = 0;
	/* A tap is to see every record. */
	if (unlikely(recording->tap.take))
		TRY(ordered_reader_next(recording->ordered, &record, &time_ns));
	else
		TRY(ordered_reader_next_digests(recording->ordered, &stream->digester, digests,
						&record, &time_ns));
	stream->quality->samples += digests->count;
	if (likely(digests->count))
		return NULL;
	stream->has_ended = !record.bytes;
	if (stream->has_ended)
		return NULL;
	TRY(recording_apply(recording, &record, time_ns));
	TRY_WRAP(observe(stream, &record), "%s", reader_name(recording->reader));
	return NULL;
}

void digest_stream_stop(struct digest_stream *stream)
{
	if (stream->recording)
		ordered_reader_stop_digests(stream->recording->ordered);
}
