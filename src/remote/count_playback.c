#include "remote/count_playback.h"

struct playback {
	struct count_source source;
	struct journal *journal;
	unsigned int split;
	struct layout_copy copy;
	VEC(struct sonde_reading) readings;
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
	return vec_resize(&playback->readings, count_layout_size(*layout));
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
	return take_flag(source, ENTRY_COUNT_WAITED, over);
}

static struct sonde_error *play_read(struct count_source *source, bool last UNUSED,
				     struct count_snapshot *snapshot)
{
	CLEANUP(wire_free) struct wire entry = { 0 };
	struct playback *playback = playback_of(source);

	TRY(journal_take(playback->journal, ENTRY_COUNT_READ, &entry));
	*snapshot = (struct count_snapshot){ playback->readings.items, wire_get(&entry) };
	wire_readings(&entry, playback->readings.items, playback->readings.count);
	return wire_check(&entry);
}

static struct sonde_error *play_finish(struct count_source *source, struct count_outcome *outcome)
{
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
