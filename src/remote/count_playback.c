#include "remote/count_playback.h"

#include "count/scale.h"

struct playback {
	struct count_source source;
	struct journal *journal;
	unsigned int split;
	struct layout_copy copy;
	/* As the device read them, just now and before that, and the part that is in the window. */
	VEC(struct sonde_reading) readings, earlier, kept;
	uint64_t earlier_ns, kept_ns;
	bool is_open;
	bool has_gaps;
	bool has_seen_phase;
};

static struct playback *playback_of(struct count_source *source)
{
	return container_of(source, struct playback, source);
}

/* The outputs count on each row having the name that it is split by. */
static bool suits_split(const struct count_layout *layout, unsigned int split)
{
	for (size_t i = 0; i < layout->place_count; i++)
		if ((split & SPLIT_CGROUP) && !layout->places[i].cgroup)
			return false;
	return !(split & SPLIT_THREAD) || layout->thread_names;
}

static struct sonde_error *play_start(struct count_source *source,
				      const struct count_request *request UNUSED,
				      const struct count_layout **layout)
{
	CLEANUP(wire_free) struct wire entry = { 0 };
	struct playback *playback = playback_of(source);

	TRY(journal_take(playback->journal, ENTRY_COUNT_STARTED, &entry));
	wire_get_layout(&entry, &playback->copy);
	*layout = &playback->copy.layout;
	wire_require(&entry, suits_split(*layout, playback->split));
	TRY(wire_check(&entry));
	playback->earlier.count = playback->kept.count = 0;
	playback->earlier_ns = playback->kept_ns = 0;
	playback->has_gaps = playback->journal->phase;
	playback->is_open = !playback->has_gaps;
	TRY(vec_resize(&playback->earlier, count_layout_size(*layout)));
	TRY(vec_resize(&playback->kept, count_layout_size(*layout)));
	return vec_resize(&playback->readings, count_layout_size(*layout));
}

static struct sonde_error *advance(struct playback *playback, struct wire *entry)
{
	uint64_t elapsed_ns = wire_get(entry);
	uint64_t step_ns = elapsed_ns - MIN(elapsed_ns, playback->earlier_ns);

	wire_readings(entry, playback->readings.items, playback->readings.count);
	TRY(wire_check(entry));
	playback->earlier_ns += step_ns;
	playback->kept_ns += playback->is_open ? step_ns : 0;
	for (size_t i = 0; i < playback->readings.count; i++) {
		struct sonde_reading step =
			reading_advance(&playback->earlier.items[i], playback->readings.items[i]);

		if (playback->is_open)
			reading_add(&playback->kept.items[i], step);
	}
	return NULL;
}

static struct sonde_error *pass_edges(struct playback *playback)
{
	CLEANUP(wire_free) struct wire entry = { 0 };
	const char *wanted = playback->journal->phase, *phase;
	enum entry_type type;

	for (;;) {
		TRY(journal_peek(playback->journal, &type));
		if (type != ENTRY_COUNT_EDGE)
			return NULL;
		TRY(journal_take(playback->journal, type, &entry));
		uint64_t state = wire_get(&entry);

		wire_string(&entry, &phase);
		TRY(advance(playback, &entry));
		bool is_wanted = !wanted || equal_string(phase, wanted);

		playback->is_open = state == WINDOW_OPEN && is_wanted;
		playback->has_gaps |= state == WINDOW_PAUSED;
		playback->has_seen_phase |= is_wanted;
	}
}

static struct sonde_error *take_flag(struct count_source *source, enum entry_type type, bool *flag)
{
	CLEANUP(wire_free) struct wire entry = { 0 };

	TRY(journal_take(playback_of(source)->journal, type, &entry));
	*flag = wire_get(&entry);
	return wire_check(&entry);
}

static struct sonde_error *play_wait(struct count_source *source, uint64_t until_ns UNUSED,
				     bool *over)
{
	TRY(pass_edges(playback_of(source)));
	return take_flag(source, ENTRY_COUNT_WAITED, over);
}

static struct sonde_error *play_read(struct count_source *source, bool last,
				     struct count_snapshot *snapshot)
{
	CLEANUP(wire_free) struct wire entry = { 0 };
	struct playback *playback = playback_of(source);

	TRY(pass_edges(playback));
	TRY(journal_take(playback->journal, ENTRY_COUNT_READ, &entry));
	TRY(advance(playback, &entry));
	if (last && playback->journal->phase && !playback->has_seen_phase)
		return error_new(SONDE_ERROR_NOT_FOUND, "the run has no phase called '%s'",
				 playback->journal->phase);
	*snapshot = (struct count_snapshot){ playback->kept.items, playback->kept_ns };
	return NULL;
}

static struct sonde_error *play_finish(struct count_source *source, struct count_outcome *outcome)
{
	outcome->has_gaps = playback_of(source)->has_gaps;
	return journal_take_outcome(playback_of(source)->journal, outcome);
}

static struct sonde_error *play_fits(struct count_source *source,
				     const struct count_request *request UNUSED, bool *fits)
{
	return take_flag(source, ENTRY_COUNT_FITS, fits);
}

static void play_free(struct count_source *source)
{
	struct playback *playback = playback_of(source);

	layout_copy_free(&playback->copy);
	vec_free(&playback->readings);
	vec_free(&playback->earlier);
	vec_free(&playback->kept);
	free(playback);
}

struct sonde_error *count_playback_new(struct journal *journal, unsigned int split,
				       struct count_source **source)
{
	struct playback *playback = malloc(sizeof(*playback));

	if (!playback)
		return error_no_memory();
	*playback = (struct playback){
		.source = { play_start, play_wait, play_read, play_finish, play_fits, play_free },
		.journal = journal,
		.split = split,
	};
	*source = &playback->source;
	return NULL;
}
