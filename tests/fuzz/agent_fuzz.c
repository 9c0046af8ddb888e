/* What a device sends: the journal of a measurement, replayed as `sonde remote fetch` does. */
#include "base/temporary.h"
#include "fuzz.h"
#include "record/recorder.h"
#include "remote/count_playback.h"
#include "remote/record_playback.h"

enum {
	/* Odd, so that frames arrive cut at any place. */
	PIECE_BYTES = 101,
	MOST_FRAMES = 16,
	GROWTH_BYTES = 256,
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

static void ignore_stop(struct record_source *source UNUSED, enum stop_extent extent UNUSED)
{
}

static struct sonde_error *refuse_file(struct record_source *source UNUSED,
				       const struct file_request *request UNUSED, int *fd UNUSED)
{
	return error_new(SONDE_ERROR_NOT_FOUND, "the device has no files");
}

static struct sonde_error *replay_records(struct journal *journal, const struct plan *plan)
{
	CLEANUP(record_playback_free) struct record_playback playback;
	CLEANUP(closep) int fd = -1;

	record_playback_init(&playback, journal);
	playback.source.stop = ignore_stop;
	playback.source.fetch = refuse_file;
	TRY(temporary_open(&fd));
	return recorder_run(&playback.source,
			    &(struct recorder_options){ plan, .sink.fd = fd,
							.notes = journal->notes,
							.calls = &(struct call_sink){ 0 } },
			    &(struct recorder_summary){ 0 });
}

static struct sonde_error *replay(struct journal *journal)
{
	CLEANUP(wire_free) struct wire entry = { 0 };
	CLEANUP(measurement_free) struct measurement measurement = { 0 };

	TRY(journal_take(journal, ENTRY_MEASUREMENT, &entry));
	wire_measurement(&entry, &measurement);
	TRY(wire_check(&entry));
	return measurement.kind == MEASUREMENT_STAT ? replay_counts(journal, &measurement.measure)
						    : replay_records(journal, &measurement.plan);
}

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	CLEANUP(notes_free) struct notes notes = NOTES_INIT;
	struct device device = { { send_piece, .notes = &notes }, cursor_over(bytes, size_bytes) };
	struct sonde_error *error = replay(&device.journal);

	journal_free(&device.journal);
	return error;
}

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size_bytes, size_t room_bytes);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size_bytes, size_t room_bytes,
			       unsigned int seed);

/* Changes a few bytes, or puts a number at the edge of some type in the place of one. */
static struct sonde_error *mutate_payload(struct buffer *payload, unsigned int *seed)
{
	CLEANUP(wire_free) struct wire number = { 0 };
	size_t count = payload->bytes.count;

	TRY(vec_reserve(&payload->bytes, GROWTH_BYTES));
	if (!count || rand_r(seed) % 2) {
		payload->bytes.count = LLVMFuzzerMutate((uint8_t *)payload->bytes.items, count,
							count + GROWTH_BYTES);
		return NULL;
	}
	wire_put(&number,
		 (UINT64_MAX >> rand_r(seed) % 5 * 8 >> rand_r(seed) % 2) + rand_r(seed) % 2);
	return vec_splice(&payload->bytes, rand_r(seed) % count, 1, number.bytes.bytes.items,
			  number.bytes.bytes.count);
}

static struct sonde_error *mutate_one_frame(struct cursor input, unsigned int seed,
					    struct buffer *output)
{
	CLEANUP(frame_decoder_free) struct frame_decoder decoder = { 0 };
	CLEANUP(frame_free) struct link_frame frame = { 0 };
	bool is_whole;

	TRY(frame_decoder_feed(&decoder, input.next, cursor_left(&input)));
	for (int before = rand_r(&seed) % MOST_FRAMES;; before--) {
		TRY(frame_decoder_next(&decoder, &frame, &is_whole));
		if (!is_whole && before >= 0)
			return error_new(SONDE_ERROR_FORMAT, "too few frames");
		if (!is_whole)
			return NULL;
		if (!before)
			TRY(mutate_payload(&frame.payload, &seed));
		TRY(frame_encode(output, frame.label, &frame.payload, false));
	}
}

/* A change of length that its frame's header does not share would get no further than that. */
__attribute__((visibility("default"))) size_t
LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size_bytes, size_t room_bytes, unsigned int seed)
{
	CLEANUP(buffer_free) struct buffer output = { 0 };

	if (error_discard(mutate_one_frame(cursor_over(bytes, size_bytes), seed, &output)) ||
	    output.bytes.count > room_bytes)
		return LLVMFuzzerMutate(bytes, size_bytes, room_bytes);
	memcpy(bytes, buffer_string(&output), output.bytes.count);
	return output.bytes.count;
}
