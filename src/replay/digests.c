#include "replay/digests.h"

struct driver {
	struct recording *recording;
	const struct digest_observer *observer;
	struct quality *quality;
};

/* A tap is to see every record. */
static bool digest_sample(void *context, unsigned int worker, const struct sample *sample,
			  uint64_t offset, void *digest)
{
	const struct driver *driver = context;

	return sample->origin.event != NO_EVENT && !driver->recording->tap.take &&
	       driver->observer->digest(driver->observer->context, worker, sample, offset, digest);
}

static struct sonde_error *take_digest(void *context, const void *digest, uint64_t time_ns)
{
	const struct driver *driver = context;

	driver->quality->samples++;
	TRY_WRAP(driver->observer->see_digest(driver->observer->context, digest, time_ns), "%s",
		 reader_name(driver->recording->reader));
	return NULL;
}

static struct sonde_error *observe(const struct driver *driver, const struct record *record)
{
	struct sighting sighting = { record };
	struct sample sample;

	if (record->type == PERF_RECORD_SAMPLE) {
		TRY(record_decode_sample(driver->recording->meta, record, &sample));
		if (sample.origin.event == NO_EVENT) {
			driver->quality->stray_samples++;
			return NULL;
		}
		driver->quality->samples++;
		sighting.sample = &sample;
	}
	return driver->observer->see_record(driver->observer->context, &sighting);
}

static struct sonde_error *take_record(void *context, const struct record *record, uint64_t time_ns)
{
	const struct driver *driver = context;

	TRY(recording_apply(driver->recording, record, time_ns));
	TRY_WRAP(observe(driver, record), "%s", reader_name(driver->recording->reader));
	return NULL;
}

struct sonde_error *digests_observe(struct recording *recording,
				    const struct digest_observer *observer, struct quality *quality)
{
	struct driver driver = { recording, observer, quality };

	return ordered_reader_digest(recording->ordered,
				     &(struct digester){ observer->digest_bytes, digest_sample,
							 take_digest, take_record, &driver });
}
