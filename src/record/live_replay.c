#include "record/live_replay.h"

#include "perfdata/framing.h"

enum {
	/* About a megabyte of replay, which is not worth a rebuild. */
	SPARE_RECORDS = 4096
};

struct sonde_error *live_replay_open(struct live_replay *live, const struct meta *meta,
				     struct binary_set *binaries)
{
	*live = (struct live_replay){ meta, binaries };
	TRY(live_state_new(meta, &live->state));
	return replay_new(meta, binaries, &live->replay);
}

void live_replay_close(struct live_replay *live)
{
	replay_free(live->replay);
	live_state_free(live->state);
}

static struct sonde_error *apply(struct live_replay *live, const struct record *record,
				 uint64_t time_ns)
{
	live->position += live_state_wants(record->type);
	return replay_apply(live->replay, record, (struct moment){ time_ns, live->position });
}

struct sonde_error *live_replay_apply(struct live_replay *live, const struct record *record,
				      uint64_t time_ns)
{
	TRY(live_state_follow(live->state, record));
	return apply(live, record, time_ns);
}

bool live_replay_is_stale(const struct live_replay *live)
{
	return live->position > 2 * live_state_count(live->state) + SPARE_RECORDS;
}

struct sonde_error *live_replay_rebuild(struct live_replay *live, struct process_news *news)
{
	CLEANUP(buffer_free) struct buffer records = { 0 };
	struct replay *fresh;
	struct record record;
	struct origin origin;

	TRY(live_state_describe(live->state, &records));
	TRY(replay_new(live->meta, live->binaries, &fresh));
	live->earlier_losses = live_replay_losses(live);
	replay_free(live->replay);
	live->replay = fresh;
	live->position = 0;
	TRY(live_state_list_processes(live->state, &news->live));
	TRY(binary_set_forget_jit(live->binaries, &news->live, &news->gone));
	for (struct cursor rest = cursor_over(records.bytes.items, records.bytes.count);
	     framing_next(&rest, &record) == FRAMING_WHOLE;) {
		TRY(record_decode_origin(live->meta, &record, &origin));
		TRY(apply(live, &record, origin.time_ns));
	}
	return NULL;
}

struct losses live_replay_losses(const struct live_replay *live)
{
	struct losses losses = replay_losses(live->replay);

	losses.lost_samples += live->earlier_losses.lost_samples;
	losses.throttles += live->earlier_losses.throttles;
	return losses;
}
