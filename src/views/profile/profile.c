/* The parallel driver: feeds a recording's samples to tallies, by the fastest way that its input
 * allows. */
#include "views/profile/profile.h"

#include <stdatomic.h>

#include "base/parallel.h"
#include "binary/missing.h"
#include "perfdata/file/reader.h"
#include "perfdata/framing.h"
#include "replay/survey.h"
#include "views/profile/profile_merge.h"

enum {
	QUEUED_SAMPLES = 8
};

struct scan {
	struct recording *recording;
	struct survey survey;
	VEC(struct tally *) tallies;
	VEC(struct tally_span) spans;
	atomic_size_t stretches_done;
};

static void scan_free(struct scan *scan)
{
	survey_free(&scan->survey);
	vec_for_each (tally, &scan->tallies)
		tally_free(*tally);
	vec_free(&scan->tallies);
	vec_free(&scan->spans);
}

static struct sonde_error *make_tallies(struct scan *scan, const struct sample_options *options,
					size_t count)
{
	TRY(vec_resize(&scan->tallies, count));
	vec_for_each (tally, &scan->tallies) {
		TRY(tally_new(scan->recording, options, tally));
		if (reader_can_rewind(scan->recording->reader))
			tally_look_ahead(*tally);
	}
	return NULL;
}

/* For a sample of the second pass. @place follows along, as the survey's clock did. */
static inline struct sonde_error *place_sample(const struct scan *scan, const struct record *record,
					       struct moment *place, struct tally *tally,
					       struct tally_sample *placed)
{
	const struct origin *origin = &placed->sample.origin;

	TRY(record_decode_sample(scan->recording->meta, record, &placed->sample));
	place->time_ns = MAX(place->time_ns, origin->time_ns);
	placed->moment = (struct moment){ origin->time_ns ?: place->time_ns, place->position };
	tally_expect(tally, placed);
	return NULL;
}

/* Each sample is counted a few places after it was read, by when its look-ups have come from
 * memory. */
static struct sonde_error *count_records(const struct scan *scan, struct tally *tally,
					 const struct stretch *stretch)
{
	struct moment place = { stretch->newest_ns, stretch->position };
	struct tally_sample queue[QUEUED_SAMPLES] = { 0 };
	uint64_t first_ns = scan->survey.first_sample_ns;
	struct cursor records = stretch->records;
	size_t read = 0, counted = 0;
	struct record record;

	for (; framing_next(&records, &record) == FRAMING_WHOLE; place.position++) {
		if (record.type != PERF_RECORD_SAMPLE)
			continue;
		TRY(place_sample(scan, &record, &place, tally, &queue[read++ % QUEUED_SAMPLES]));
		tally_expect_callers(tally, &queue[(read - QUEUED_SAMPLES / 2) % QUEUED_SAMPLES]);
		if (read - counted == QUEUED_SAMPLES)
			TRY(tally_add(tally, &queue[counted++ % QUEUED_SAMPLES], first_ns));
	}
	while (counted < read)
		TRY(tally_add(tally, &queue[counted++ % QUEUED_SAMPLES], first_ns));
	return NULL;
}

static struct sonde_error *count_stretch(void *context, size_t index, unsigned int worker)
{
	struct scan *scan = context;
	const struct stretch *stretch = &scan->survey.stretches.items[index];
	struct tally *tally = scan->tallies.items[worker];
	struct tally_span *span = &scan->spans.items[index];

	*span = (struct tally_span){ worker };
	TRY(tally_settle(tally, &span->start));
	TRY_WRAP(count_records(scan, tally, stretch), "%s", reader_name(scan->recording->reader));
	TRY(tally_settle(tally, &span->end));
	reader_release(scan->recording->reader, stretch->records.next,
		       cursor_left(&stretch->records));
	notes_progress(scan->recording->notes, "counting samples", ++scan->stretches_done,
		       scan->spans.count);
	return NULL;
}

static struct sonde_error *count_in_parallel(struct scan *scan,
					     const struct sample_options *options)
{
	size_t count = scan->survey.stretches.count;
	unsigned int jobs = MAX(MIN(count, parallel_jobs(options->jobs)), 1U);

	TRY(make_tallies(scan, options, jobs));
	TRY(vec_resize(&scan->spans, count));
	return parallel_for(count, jobs, count_stretch, scan);
}

static struct sonde_error *count_rereading(struct scan *scan, struct tally *tally)
{
	struct reader *reader = scan->recording->reader;
	struct moment place = { 0 };
	struct tally_sample placed = { 0 };
	struct record record;

	for (reader_rewind(reader);; place.position++) {
		TRY(reader_next(reader, &record));
		if (!record.bytes)
			return NULL;
		if (record.type == PERF_RECORD_SAMPLE)
			TRY_WRAP(place_sample(scan, &record, &place, tally, &placed)
					 ?: tally_add(tally, &placed, scan->survey.first_sample_ns),
				 "%s", reader_name(reader));
	}
}

static struct sonde_error *count_stream(struct recording *recording, struct tally *tally)
{
	uint64_t first_sample_ns = UINT64_MAX;
	struct tally_sample next = { .moment = MOMENT_LATEST };
	bool found;

	for (;;) {
		TRY(recording_next_sample(recording, &next.sample, &found));
		if (!found)
			return NULL;
		first_sample_ns = MIN(first_sample_ns, next.sample.origin.time_ns);
		tally_expect(tally, &next);
		TRY(tally_add(tally, &next, first_sample_ns));
	}
}

static bool samples_hold_totals(const struct meta *meta)
{
	vec_for_each (event, &meta->events)
		if (event->attr.sample_type & PERF_SAMPLE_READ)
			return true;
	return false;
}

static struct sonde_error *count_samples(struct scan *scan, const struct sample_options *options)
{
	struct recording *recording = scan->recording;
	bool is_file = reader_can_rewind(recording->reader);

	if (is_file)
		TRY(survey_recording(recording, &scan->survey));
	if (reader_is_in_place(recording->reader) && !samples_hold_totals(recording->meta))
		return count_in_parallel(scan, options);

	TRY(make_tallies(scan, options, 1));
	struct tally *tally = scan->tallies.items[0];
	TRY(is_file ? count_rereading(scan, tally) : count_stream(recording, tally));
	TRY(vec_resize(&scan->spans, 1));
	return tally_settle(tally, &scan->spans.items->end);
}

struct sonde_error *profile_build(struct recording *recording, const struct sample_options *options,
				  struct profile *profile)
{
	struct sample_options placed = *options;
	CLEANUP(scan_free) struct scan scan = { recording };

	TRY(survey_place_percentages(recording, &placed.filter));
	missing_hold(recording->binaries);
	TRY(count_samples(&scan, &placed));
	survey_await_kernel(&scan.survey);
	vec_for_each (tally, &scan.tallies)
		tally_finish(*tally);
	notes_progress(recording->notes, "naming frames", 0, 0);
	TRY(profile_merge(recording, options, scan.tallies.items, scan.tallies.count,
			  scan.spans.items, scan.spans.count, profile));
	notes_progress(recording->notes, NULL, 0, 0);
	return NULL;
}

void profile_free(struct profile *profile)
{
	vec_free(&profile->events);
	vec_free(&profile->functions);
	vec_free(&profile->frames);
	stack_table_free(&profile->stacks);
	vec_free(&profile->tasks);
	vec_free(&profile->entries);
	vec_free(&profile->samples);
	vec_free(&profile->branches);
	vec_free(&profile->label_names);
	vec_free(&profile->label_values);
	quality_free(&profile->quality);
	intern_table_free(&profile->names);
	*profile = (struct profile){ 0 };
}
