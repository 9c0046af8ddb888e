/* A journal from a buffer: whole, in pieces, cut short and damaged. */
#include "remote/count_playback.h"
#include "support/unit.h"

struct stored {
	struct journal journal;
	struct cursor bytes;
	size_t piece_bytes;
};

static struct sonde_error *read_stored(struct journal *journal, struct buffer *piece)
{
	struct stored *stored = container_of(journal, struct stored, journal);
	size_t size_bytes = MIN(stored->piece_bytes, cursor_left(&stored->bytes));

	buffer_clear(piece);
	buffer_append(piece, cursor_bytes(&stored->bytes, size_bytes), size_bytes);
	return buffer_check(piece);
}

static void add_entry(struct buffer *journal, enum entry_type type, struct wire *entry)
{
	assert_ok(frame_encode(journal, (struct frame_label){ LANE_JOURNAL, type }, &entry->bytes,
			       false));
	wire_free(entry);
}

/* One event on two CPUs, which had to leave the kernel out. */
static void write_journal(struct buffer *journal)
{
	struct event event = {
		.name = "cycles:u", .unit = "", .scale = 1, .forced_user_only = true
	};
	struct event_list events = { .events = { &event, 1 }, .request_count = 1 };
	struct place places[] = { { .pid = -1, .tid = -1, .cpu = 0 },
				  { .pid = -1, .tid = -1, .cpu = 1 } };
	struct sonde_reading readings[] = { { UINT64_C(1) << 40, 1000, 1000 }, { 7, 1000, 1000 } };
	struct sonde_error *no_error = NULL;
	struct wire entry = { 0 };

	wire_put_layout(&entry, &(struct count_layout){
					.events = &events, .places = places, .place_count = 2 });
	add_entry(journal, ENTRY_COUNT_STARTED, &entry);
	wire_put(&entry, true);
	add_entry(journal, ENTRY_COUNT_WAITED, &entry);
	wire_put(&entry, 1000);
	wire_readings(&entry, readings, ARRAY_SIZE(readings));
	add_entry(journal, ENTRY_COUNT_READ, &entry);
	wire_outcome(&entry, &(struct count_outcome){ .command.exit_status = 3 });
	add_entry(journal, ENTRY_FINISHED, &entry);
	wire_error(&entry, &no_error);
	add_entry(journal, ENTRY_END, &entry);
}

static struct sonde_error *play(struct cursor bytes, size_t piece_bytes,
				struct count_summary *summary)
{
	CLEANUP(notes_free) struct notes notes = NOTES_INIT;
	CLEANUP(count_source_freep) struct count_source *source = NULL;
	struct stored stored = { { read_stored, .notes = &notes }, bytes, piece_bytes };
	struct event event = { .name = "cycles", .unit = "", .scale = 1 };
	struct event_list events = { .events = { &event, 1 }, .request_count = 1 };
	struct measure_options options = {
		.request = { .events = &events,
			     .scope = &(struct scope){ .all_cpus = true },
			     .notes = &notes },
		.runs = 1,
	};

	assert_ok(count_playback_new(&stored.journal, 0, &source));
	struct sonde_error *error = measure(source, &options, summary);

	journal_free(&stored.journal);
	return error;
}

TEST(pieces_of_any_size_give_the_same_counts)
{
	CLEANUP(buffer_free) struct buffer journal = { 0 };

	write_journal(&journal);
	for (size_t piece_bytes = 1; piece_bytes <= journal.bytes.count; piece_bytes++) {
		CLEANUP(count_summary_free) struct count_summary summary = { 0 };

		assert_ok(play(cursor_over(journal.bytes.items, journal.bytes.count), piece_bytes,
			       &summary));
		assert_string_equal(summary.table.rows.items[0].label.event, "cycles:u");
		assert_int_equal(summary.table.rows.items[0].count.value, (UINT64_C(1) << 40) + 7);
		assert_int_equal(summary.exit_status, 3);
	}
}

TEST(a_journal_that_ends_early_is_never_a_result)
{
	CLEANUP(buffer_free) struct buffer journal = { 0 };

	write_journal(&journal);
	for (size_t size_bytes = 0; size_bytes < journal.bytes.count; size_bytes++) {
		CLEANUP(count_summary_free) struct count_summary summary = { 0 };

		assert_fails(play(cursor_over(journal.bytes.items, size_bytes), SIZE_MAX, &summary),
			     SONDE_ERROR_FORMAT, "end early");
	}
}

/* The sanitizers watch over those that are accepted. */
TEST(damage_is_refused_or_harmless)
{
	uint64_t seed = 1;
	size_t refused = 0;

	for (int round = 0; round < 5000; round++) {
		CLEANUP(count_summary_free) struct count_summary summary = { 0 };
		CLEANUP(buffer_free) struct buffer journal = { 0 };

		write_journal(&journal);
		for (int i = 0; i <= round % 3; i++) {
			size_t place = unit_random(&seed) % journal.bytes.count;

			journal.bytes.items[place] = unit_random(&seed);
		}
		refused += error_discard(play(cursor_over(journal.bytes.items, journal.bytes.count),
					      SIZE_MAX, &summary));
	}
	assert_in_range(refused, 2500, 4999);
}

RUN_TESTS(cmocka_unit_test(pieces_of_any_size_give_the_same_counts),
	  cmocka_unit_test(a_journal_that_ends_early_is_never_a_result),
	  cmocka_unit_test(damage_is_refused_or_harmless))
