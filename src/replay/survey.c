#include "replay/survey.h"

#include "base/parallel.h"
#include "binary/binary.h"
#include "perfdata/file/reader.h"

/* Small enough to share out evenly, and to keep little of the file in memory. */
enum {
	STRETCH_BYTES = 2 << 20
};

struct state_change {
	struct moment moment;
	struct record record;
};

struct surveyor {
	struct recording *recording;
	struct survey *survey;
	struct order_clock clock;
	VEC(struct state_change) changes;
	struct arena copies;

	bool may_preload;
};

static void surveyor_free(struct surveyor *surveyor)
{
	order_clock_free(&surveyor->clock);
	vec_free(&surveyor->changes);
	arena_free(&surveyor->copies);
}

static void *load_symbols(void *binary)
{
	binary_load_symbols(binary);
	return NULL;
}

/* The kernel takes as long to list its symbols as both passes may take, so they overlap. */
static void preload_kernel(struct surveyor *surveyor)
{
	struct binary *kernel = replay_kernel(surveyor->recording->replay);

	if (!kernel || !surveyor->may_preload)
		return;
	surveyor->may_preload = false;
	surveyor->survey->is_preloading =
		pthread_create(&surveyor->survey->preloader, NULL, load_symbols, kernel) == 0;
	if (!surveyor->survey->is_preloading)
		binary_load_symbols(kernel);
}

static struct sonde_error *extend_stretches(struct surveyor *surveyor, const struct record *record,
					    uint64_t position)
{
	struct survey *survey = surveyor->survey;
	struct cursor *last =
		survey->stretches.count ? &vec_last(&survey->stretches)->records : NULL;

	if (likely(last && last->end == record->bytes && cursor_left(last) < STRETCH_BYTES)) {
		last->end += record->size_bytes;
		return NULL;
	}
	if (!reader_is_in_place(surveyor->recording->reader))
		return NULL;

	struct stretch stretch = { cursor_over(record->bytes, record->size_bytes), position,
				   surveyor->clock.newest_ns };
	stretch.records.file_offset = record->offset;
	stretch.records.swap = record->swap;
	return vec_push(&survey->stretches, stretch);
}

static struct sonde_error *take_record(struct surveyor *surveyor, const struct record *record,
				       uint64_t position)
{
	struct state_change change = { { .position = position }, *record };
	struct survey *survey = surveyor->survey;

	TRY(extend_stretches(surveyor, record, position));
	TRY(order_clock_read(&surveyor->clock, surveyor->recording->meta, record,
			     &change.moment.time_ns));
	if (likely(record->type == PERF_RECORD_SAMPLE)) {
		survey->first_sample_ns = MIN(survey->first_sample_ns, change.moment.time_ns);
		if (record_is_from_kernel_mode(record))
			preload_kernel(surveyor);
		return NULL;
	}
	if (!replay_wants(record->type))
		return NULL;
	/* Nothing can come before a record with no time. */
	if (!change.moment.time_ns)
		return replay_apply(surveyor->recording->replay, record, change.moment);

	change.record.bytes = arena_copy(&surveyor->copies, record->bytes, record->size_bytes);
	return change.record.bytes ? vec_push(&surveyor->changes, change) : error_no_memory();
}

/* Does what take_record() would for the samples that come next, and returns their number. */
static uint64_t skim_samples(struct surveyor *surveyor)
{
	struct reader *reader = surveyor->recording->reader;
	struct survey *survey = surveyor->survey;
	struct cursor *last =
		survey->stretches.count ? &vec_last(&survey->stretches)->records : NULL;
	struct cursor ahead = reader_peek(reader);

	if (!last || last->end != ahead.next || cursor_left(last) >= STRETCH_BYTES)
		return 0;
	ahead = cursor_split(&ahead, MIN(cursor_left(&ahead), STRETCH_BYTES - cursor_left(last)));

	struct sample_run run = record_skim_samples(surveyor->recording->meta, &ahead);

	reader_pass(reader, run.size_bytes);
	last->end += run.size_bytes;
	survey->first_sample_ns = MIN(survey->first_sample_ns, run.oldest_ns);
	surveyor->clock.newest_ns = MAX(surveyor->clock.newest_ns, run.newest_ns);
	if (run.has_kernel)
		preload_kernel(surveyor);
	return run.count;
}

static int compare_changes(const void *left, const void *right)
{
	const struct state_change *a = left, *b = right;

	return moment_precedes(b->moment, a->moment) - moment_precedes(a->moment, b->moment);
}

static struct sonde_error *survey_records(struct recording *recording, bool with_samples,
					  struct survey *survey)
{
	CLEANUP(surveyor_free)
	struct surveyor surveyor = { recording, survey, .may_preload = true };
	const char *name = reader_name(recording->reader);
	struct record record;

	survey->first_sample_ns = UINT64_MAX;
	reader_rewind(recording->reader);
	for (uint64_t position = 0;; position++) {
		TRY(reader_next(recording->reader, &record));
		if (!record.bytes)
			break;
		if (record.type == PERF_RECORD_SAMPLE && !with_samples)
			continue;
		TRY_WRAP(take_record(&surveyor, &record, position), "%s", name);
		if (record.type == PERF_RECORD_SAMPLE)
			position += skim_samples(&surveyor);
	}

	vec_sort(&surveyor.changes, compare_changes);
	vec_for_each (change, &surveyor.changes)
		TRY_WRAP(replay_apply(recording->replay, &change->record, change->moment), "%s",
			 name);
	return NULL;
}

struct sonde_error *survey_recording(struct recording *recording, struct survey *survey)
{
	return survey_records(recording, true, survey);
}

void survey_await_kernel(struct survey *survey)
{
	if (TAKE(survey->is_preloading))
		pthread_join(survey->preloader, NULL);
}

void survey_free(struct survey *survey)
{
	survey_await_kernel(survey);
	vec_free(&survey->stretches);
}

struct sonde_error *survey_ahead(const struct recording *recording, struct recording **result)
{
	CLEANUP(recording_closep) struct recording *ahead = calloc(1, sizeof(*ahead));
	CLEANUP(survey_free) struct survey survey = { 0 };

	if (!ahead)
		return error_no_memory();
	TRY(reader_open_again(recording->reader, &ahead->reader));
	ahead->meta = reader_meta(ahead->reader);
	TRY(replay_new(ahead->meta, NULL, &ahead->replay));
	TRY(survey_records(ahead, false, &survey));
	*result = TAKE(ahead);
	return NULL;
}

struct sonde_error *survey_place_percentages(const struct recording *recording,
					     struct sample_filter *filter)
{
	CLEANUP(reader_closep) struct reader *reader = NULL;
	const char *name = reader_name(recording->reader);
	uint64_t first_ns = UINT64_MAX, last_ns = 0;
	struct record record;
	struct sample sample;

	if (!filter_has_percentages(filter))
		return NULL;
	if (!reader_can_rewind(recording->reader))
		return error_new(
			SONDE_ERROR_USAGE,
			"--time cannot take percentages of a pipe, whose length is not known\n"
			"save it to a file, or give times such as +1s,+2s");
	TRY(reader_open_again(recording->reader, &reader));
	for (;;) {
		TRY(reader_next(reader, &record));
		if (!record.bytes)
			break;
		if (record.type != PERF_RECORD_SAMPLE)
			continue;
		TRY_WRAP(record_decode_sample(reader_meta(reader), &record, &sample), "%s", name);
		first_ns = MIN(first_ns, sample.origin.time_ns);
		last_ns = MAX(last_ns, sample.origin.time_ns);
	}
	if (!first_ns && !last_ns)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "the samples of %s have no times for --time", name);
	return filter_place_time(filter, &recording->meta->clock, MIN(first_ns, last_ns), last_ns);
}
