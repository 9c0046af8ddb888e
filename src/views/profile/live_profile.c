/* The recorder writes into a pipe, which is read like any other recording. */
#include "views/profile/live_profile.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "perfdata/file/ordered_reader.h"
#include "views/profile/profile_merge.h"

#define LONGEST_ADVANCE_NS (20 * NS_PER_MS)
#define LONGEST_CATCH_UP_NS (2 * NS_PER_SECOND)
/* The first picture comes early, whatever the interval. */
#define FIRST_SNAPSHOT_NS (500 * NS_PER_MS)

enum {
	SLICES_IN_WINDOW = 10,
	PIPE_BYTES = 1 << 20,
};

struct slice_tally {
	/* Counted from the origin, in lengths of a slice. */
	uint64_t number;
	struct tally *tally;
	/* Since the recording began. */
	struct losses earlier_losses;
};

struct live_profile {
	struct live_options options;
	int read_fd, write_fd;
	struct session session;
	pthread_t recorder;
	bool is_recording;
	struct sonde_error *recorder_error;
	struct recording *recording;

	/* These are on this machine's monotonic clock. */
	uint64_t origin_ns, forgotten_ns, due_ns;
	/* What turns a sample's time into that: the least by which any sample seemed late. */
	int64_t skew_ns;
	VEC(struct slice_tally) slices;
	/* As of the last sample. Later ones count with the next. */
	struct losses counted_losses;
};

static void *run_recorder(void *context)
{
	struct live_profile *live = context;

	live->recorder_error = session_run(&live->session);
	closep(&live->write_fd);
	return NULL;
}

static struct sonde_error *start_recorder(struct live_profile *live)
{
	sigset_t terminal_signals, earlier;

	/* They are for the caller's thread, which may be drawing on the terminal. */
	sigemptyset(&terminal_signals);
	sigaddset(&terminal_signals, SIGWINCH);
	sigaddset(&terminal_signals, SIGTSTP);
	pthread_sigmask(SIG_BLOCK, &terminal_signals, &earlier);
	int errnum = thread_start(&live->recorder, run_recorder, live);
	pthread_sigmask(SIG_SETMASK, &earlier, NULL);
	live->is_recording = !errnum;
	return errnum ? error_os(errnum, "cannot start a thread") : NULL;
}

static void stop_sampling(const struct live_profile *live)
{
	live->session.source->stop(live->session.source, STOP_ALL);
}

/* With the pipe closed, a recorder that still writes fails at once. */
static struct sonde_error *join_recorder(struct live_profile *live)
{
	closep(&live->read_fd);
	if (TAKE(live->is_recording))
		pthread_join(live->recorder, NULL);
	return TAKE(live->recorder_error);
}

struct sonde_error *live_profile_start(const struct live_options *options,
				       struct live_profile **result)
{
	CLEANUP(live_profile_freep) struct live_profile *live = malloc(sizeof(*live));
	int ends[2];

	if (!live)
		return error_no_memory();
	*live = (struct live_profile){ *options, -1, -1, .skew_ns = INT64_MAX };
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_os(errno, "cannot make a pipe");
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
	live->read_fd = live->options.recording.fd = ends[0];
	live->write_fd = ends[1];
	live->options.session.sink = (struct sink_options){ .fd = ends[1] };
	live->options.session.is_fleeting = true;
	TRY(session_open(&live->session, &live->options.session));
	live->options.recording.path = "the recording";
	live->options.recording.is_live = live->session.source->is_local;
	TRY(start_recorder(live));

	struct sonde_error *error = recording_open(&live->options.recording, &live->recording);
	if (error) {
		stop_sampling(live);
		return error_first(join_recorder(live), error);
	}

	const struct perf_event_attr *attr = &live->recording->meta->events.items[0].attr;
	if (live->session.source->is_local && attr->use_clockid && attr->clockid == CLOCK_MONOTONIC)
		live->skew_ns = 0;
	live->origin_ns = live->session.progress.started_ns;
	live->due_ns = live->origin_ns + MIN(options->interval_ns, FIRST_SNAPSHOT_NS);
	*result = TAKE(live);
	return NULL;
}

static void drop_slices(struct live_profile *live, uint64_t first_kept)
{
	size_t kept = 0;

	vec_for_each (slice, &live->slices) {
		if (slice->number >= first_kept)
			live->slices.items[kept++] = *slice;
		else
			tally_free(slice->tally);
	}
	live->slices.count = kept;
}

void live_profile_free(struct live_profile *live)
{
	if (live->is_recording)
		stop_sampling(live);
	drop_slices(live, UINT64_MAX);
	vec_free(&live->slices);
	recording_close(live->recording);
	sonde_error_free(join_recorder(live));
	closep(&live->write_fd);
	session_close(&live->session);
	free(live);
}

int live_profile_fd(const struct live_profile *live)
{
	return live->read_fd;
}

static uint64_t slice_length_ns(const struct live_profile *live)
{
	uint64_t window_ns = live->options.window_ns;

	return window_ns ? MAX(window_ns / SLICES_IN_WINDOW, 1) : UINT64_MAX;
}

static uint64_t slice_at(const struct live_profile *live, uint64_t time_ns)
{
	return (time_ns - MIN(time_ns, live->origin_ns)) / slice_length_ns(live);
}

/* The window waits for a recorder that is held up, as by fetching a large binary. */
static uint64_t window_end_ns(const struct live_profile *live)
{
	uint64_t behind_since_ns = live->session.progress.behind_since_ns;

	return MAX(behind_since_ns ?: clock_monotonic_ns(), live->origin_ns);
}

/* The slice that is still filling comes on top of a whole window. */
static uint64_t first_slice_shown(const struct live_profile *live, uint64_t now_ns)
{
	return MAX(slice_at(live, now_ns), SLICES_IN_WINDOW) - SLICES_IN_WINDOW;
}

static struct sonde_error *take_sample(struct live_profile *live, const struct record *record,
				       uint64_t now_ns)
{
	struct recording *recording = live->recording;
	struct tally_sample added = { .moment = MOMENT_LATEST };
	const struct origin *origin = &added.sample.origin;

	TRY(record_decode_sample(recording->meta, record, &added.sample));
	live->skew_ns = MIN(live->skew_ns, (int64_t)(now_ns - origin->time_ns));

	uint64_t time_ns = origin->time_ns + live->skew_ns;
	struct slice_tally slice = { slice_at(live, time_ns) };

	if (time_ns < live->forgotten_ns)
		return NULL;
	if (!live->slices.count || vec_last(&live->slices)->number < slice.number) {
		drop_slices(live, first_slice_shown(live, window_end_ns(live)));
		slice.earlier_losses = live->counted_losses;
		TRY(vec_reserve(&live->slices, 1));
		TRY(tally_new(recording, &live->options.profile, &slice.tally));
		TRY(vec_push(&live->slices, slice));
	}
	live->counted_losses = replay_losses(recording->replay);
	return tally_add(vec_last(&live->slices)->tally, &added, 0);
}

struct sonde_error *live_profile_advance(struct live_profile *live, enum live_news *news)
{
	uint64_t now_ns = clock_monotonic_ns(), end_ns = now_ns + LONGEST_ADVANCE_NS;
	struct record record = { 0 };

	for (; now_ns < end_ns; now_ns = clock_monotonic_ns()) {
		TRY(recording_next_arrived(live->recording, &record));
		if (!record.bytes)
			break;
		if (record.type == PERF_RECORD_SAMPLE)
			TRY(take_sample(live, &record, now_ns));
	}

	/* A snapshot waits, but not for ever, until all that has arrived is in it. */
	uint64_t grace_ns = record.bytes ? LONGEST_CATCH_UP_NS : 0;
	if (ordered_reader_is_exhausted(live->recording->ordered))
		*news = LIVE_ENDED;
	else
		*news = now_ns >= live->due_ns + grace_ns ? LIVE_DUE : LIVE_NOTHING;
	return NULL;
}

struct sonde_error *live_profile_stop(struct live_profile *live)
{
	stop_sampling(live);
	for (struct record record;;) {
		TRY(recording_next(live->recording, &record));
		if (!record.bytes)
			return join_recorder(live);
		if (record.type == PERF_RECORD_SAMPLE)
			TRY(take_sample(live, &record, clock_monotonic_ns()));
	}
}

void live_profile_forget(struct live_profile *live)
{
	drop_slices(live, UINT64_MAX);
	live->origin_ns = live->forgotten_ns = clock_monotonic_ns();
	live->counted_losses = replay_losses(live->recording->replay);
}

struct sonde_error *live_profile_snapshot(struct live_profile *live, struct live_snapshot **result)
{
	CLEANUP(live_snapshot_freep) struct live_snapshot *snapshot = malloc(sizeof(*snapshot));
	CLEANUP(vec_free) VEC(struct tally *) tallies = { 0 };
	CLEANUP(vec_free) VEC(struct tally_span) spans = { 0 };
	uint64_t end_ns = window_end_ns(live), first = first_slice_shown(live, end_ns);

	if (!snapshot)
		return error_no_memory();
	*snapshot = (struct live_snapshot){
		.duration_ns = end_ns - live->origin_ns - first * slice_length_ns(live),
		.notes = NOTES_INIT,
	};
	drop_slices(live, first);
	vec_for_each (slice, &live->slices) {
		TRY(vec_push(&spans, (struct tally_span){ tallies.count }));
		TRY(tally_settle(slice->tally, &vec_last(&spans)->end));
		TRY(vec_push(&tallies, slice->tally));
	}

	/* What is said of this window must not pile up among the recording's own warnings. */
	struct recording window = *live->recording;
	window.notes = &snapshot->notes;
	window.earlier_losses =
		live->slices.count ? live->slices.items[0].earlier_losses : live->counted_losses;
	TRY(profile_merge(&window, &live->options.profile, tallies.items, tallies.count,
			  spans.items, spans.count, &snapshot->profile));
	live->due_ns = clock_monotonic_ns() + live->options.interval_ns;
	*result = TAKE(snapshot);
	return NULL;
}

void live_snapshot_free(struct live_snapshot *snapshot)
{
	profile_free(&snapshot->profile);
	notes_free(&snapshot->notes);
	free(snapshot);
}
