/* What a device sends: the journal of a job, replayed as `sonde remote fetch` does. */
#include "fuzz.h"
#include "remote/count_playback.h"
#include "remote/record_playback.h"

enum {
	/* Odd, so that frames arrive cut at any place. */
	PIECE_BYTES = 101
};

struct device {
	struct journal journal;
	struct cursor unsent;
};

static struct sonde_error *send_piece(struct journal *journal, struct buffer *piece)
{
	struct cursor *unsent = &container_of(journal, struct device, journal)->unsent;
	size_t size_bytes = MIN(cursor_left(unsent), (size_t)PIECE_BYTES);

	buffer_clear(piece);
	buffer_append(piece, cursor_bytes(unsent, size_bytes), size_bytes);
	return buffer_check(piece);
}

static struct sonde_error *ignore_interval(void *context UNUSED,
					   const struct count_table *interval UNUSED,
					   uint64_t time_ns UNUSED)
{
	return NULL;
}

static struct sonde_error *replay_counts(struct journal *journal, struct measure_options *options)
{
	CLEANUP(count_source_freep) struct count_source *source = NULL;
	CLEANUP(count_summary_free) struct count_summary summary = { 0 };

	options->on_interval = ignore_interval;
	TRY(count_playback_new(journal, options->split, &source));
	return measure(source, options, &summary);
}

static struct sonde_error *replay_records(struct journal *journal)
{
	CLEANUP(record_playback_free) struct record_playback playback;
	CLEANUP(buffer_free) struct buffer records = { 0 };

	record_playback_init(&playback, journal);
	TRY(playback.source.start(&playback.source));
	for (bool ended = false; !ended;)
		TRY(playback.source.next(&playback.source, &records, &ended));
	return NULL;
}

static struct sonde_error *replay(struct journal *journal)
{
	CLEANUP(wire_free) struct wire entry = { 0 };
	CLEANUP(job_free) struct job job = { 0 };

	TRY(journal_take(journal, ENTRY_JOB, &entry));
	wire_job(&entry, &job);
	TRY(wire_check(&entry));
	return job.kind == JOB_STAT ? replay_counts(journal, &job.measure)
				    : replay_records(journal);
}

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	struct device device = { { send_piece }, cursor_over(bytes, size_bytes) };
	struct sonde_error *error = replay(&device.journal);

	journal_free(&device.journal);
	return error;
}
