#include "record/recorder.h"

#include <errno.h>
#include <signal.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "record/dump_signal.h"
#include "record/pipeline.h"

enum {
	/* Past this, reading waits. The rings then overflow, which the kernel counts. */
	MAX_BACKLOG_BYTES = 256 << 20,
	MAX_BACKGROUND_BACKLOG_BYTES = 16 << 20,
	/* In the background, the writer is woken for this much, or after BATCH_NS. */
	BATCH_BYTES = 1 << 20,
};

#define BATCH_NS (250 * NS_PER_MS)

enum stream_state {
	STREAM_OPEN,
	STREAM_COMPLETE,
	STREAM_BROKEN,
};

struct recorder {
	struct record_source *source;
	const struct recorder_options *options;
	struct sink *sink;
	struct recorder_summary *summary;
	/* Null unless names are kept. */
	struct jit_names *jit_names;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	/* The rest is under @lock. */
	struct buffer backlog;
	/* The source was read since the backlog was last taken, even if it had nothing. */
	bool has_news;
	/* When that first happened, and last. */
	uint64_t oldest_news_ns, newest_news_ns;
	enum stream_state state;
	/* Once this is set, nothing more is taken. */
	struct sonde_error *write_error;
};

struct sonde_error *recorder_new_id(uint64_t *id)
{
	if (getrandom(id, sizeof(*id), 0) < 0)
		return error_os(errno, "cannot get a random number");
	/* 0 stands for a recording that has none. */
	*id |= 1;
	return NULL;
}

/* Empties @records into the backlog, without copying as long as the writer keeps up. */
static struct sonde_error *hand_over(struct recorder *recorder, struct buffer *records,
				     enum stream_state state)
{
	struct buffer *backlog = &recorder->backlog;
	size_t limit_bytes = recorder->options->plan->is_background ? MAX_BACKGROUND_BACKLOG_BYTES
								    : MAX_BACKLOG_BYTES;
	struct sonde_error *error = NULL;

	LOCK_SCOPE(&recorder->lock);
	while (backlog->bytes.count >= limit_bytes && !recorder->write_error)
		pthread_cond_wait(&recorder->changed, &recorder->lock);
	if (!backlog->bytes.count)
		buffer_swap(backlog, records);
	else if (!recorder->write_error)
		error = vec_append(&backlog->bytes, records->bytes.items, records->bytes.count);
	buffer_clear(records);
	recorder->state = error ? STREAM_BROKEN : state;
	recorder->newest_news_ns = clock_monotonic_ns();
	if (!recorder->has_news)
		recorder->oldest_news_ns = recorder->newest_news_ns;
	recorder->has_news = true;
	pthread_cond_signal(&recorder->changed);
	return error;
}

static void report_behind(const struct recorder *recorder, uint64_t since_ns)
{
	if (recorder->options->progress)
		recorder->options->progress->behind_since_ns = since_ns;
}

static enum stream_state take_over(struct recorder *recorder, struct buffer *records)
{
	LOCK_SCOPE(&recorder->lock);
	while (!recorder->has_news) {
		report_behind(recorder, 0);
		pthread_cond_wait(&recorder->changed, &recorder->lock);
	}
	report_behind(recorder, recorder->oldest_news_ns);
	buffer_clear(records);
	buffer_swap(&recorder->backlog, records);
	recorder->has_news = false;
	pthread_cond_signal(&recorder->changed);
	return recorder->state;
}

static struct sonde_error *write_stream(struct recorder *recorder)
{
	CLEANUP(pipeline_freep) struct pipeline *pipeline = NULL;
	CLEANUP(buffer_free) struct buffer records = { 0 };
	uint64_t limit_bytes = recorder->options->max_size_bytes;
	enum stream_state state = STREAM_OPEN;

	TRY(pipeline_new(&(struct pipeline_options){ recorder->source, recorder->options,
						     recorder->sink, recorder->jit_names,
						     recorder->summary },
			 &pipeline));
	while (state == STREAM_OPEN) {
		state = take_over(recorder, &records);
		TRY(pipeline_feed(pipeline, records.bytes.items, records.bytes.count));
		if (state == STREAM_OPEN && limit_bytes &&
		    recorder->summary->size_bytes >= limit_bytes) {
			limit_bytes = 0;
			notes_inform(recorder->options->notes,
				     "the file has reached --max-size, so the run ends");
			recorder->source->stop(recorder->source, STOP_ALL);
		}
	}
	report_behind(recorder, recorder->newest_news_ns);
	return pipeline_finish(pipeline, state == STREAM_COMPLETE);
}

static void *run_writer(void *context)
{
	struct recorder *recorder = context;
	sigset_t signals;

	/* A closed pipe and a limit on file size are then errors like a full disk. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);

	struct sonde_error *error = write_stream(recorder);
	if (!error)
		return NULL;
	recorder->source->stop(recorder->source,
			       error_is_closed_pipe(error) ? STOP_ALL : STOP_SAMPLING);
	LOCK_SCOPE(&recorder->lock);
	/* The error itself waits for the command, which may run for days. */
	if (recorder->state == STREAM_OPEN && !error_is_closed_pipe(error) &&
	    !recorder->options->flight.archive)
		notes_warn(recorder->options->notes,
			   "the recording has stopped, and any command runs on: %s",
			   sonde_error_message(error));
	recorder->write_error = error;
	pthread_cond_signal(&recorder->changed);
	return NULL;
}

/* Only the reading thread changes the time of the news. */
static bool may_wait(const struct recorder *recorder, const struct buffer *records)
{
	return recorder->options->plan->is_background && records->bytes.count < BATCH_BYTES &&
	       clock_monotonic_ns() - recorder->newest_news_ns < BATCH_NS;
}

static struct sonde_error *read_stream(struct recorder *recorder)
{
	CLEANUP(buffer_free) struct buffer records = { 0 };

	for (bool ended = false; !ended;) {
		struct sonde_error *error =
			recorder->source->next(recorder->source, &records, &ended);

		if (error) {
			buffer_clear(&records);
			return error_first(error, hand_over(recorder, &records, STREAM_BROKEN));
		}
		if (ended || !may_wait(recorder, &records))
			TRY(hand_over(recorder, &records, ended ? STREAM_COMPLETE : STREAM_OPEN));
	}
	return NULL;
}

/* Ctrl-C is the usual way to end the recording of a server. */
static bool is_success(int exit_status)
{
	return !exit_status || exit_status == EXIT_SIGNAL_BASE + SIGINT ||
	       exit_status == EXIT_SIGNAL_BASE + SIGTERM;
}

static struct sonde_error *open_sink(const struct recorder_options *options, struct sink *sink)
{
	if (options->flight.archive)
		return NULL;
	TRY(sink_open(sink, &options->sink));
	if (flight_is_planned(&options->flight)) {
		TRY(flight_prepare(&options->flight, sink));
		dump_signal_catch();
	}
	return NULL;
}

struct sonde_error *recorder_run(struct record_source *source,
				 const struct recorder_options *options,
				 struct recorder_summary *summary)
{
	CLEANUP(sink_close) struct sink sink = { .fd = -1 };
	CLEANUP(jit_names_freep) struct jit_names *jit_names = NULL;
	pthread_t writer;

	*summary = (struct recorder_summary){ 0 };
	if (!options->is_fleeting)
		TRY(jit_names_new(options->spares_store ? NULL : options->store,
				  options->recording_id, !flight_is_planned(&options->flight),
				  &jit_names));
	source->jit_sink = jit_names ? jit_names_sink(jit_names) : NULL;
	TRY(open_sink(options, &sink));
	TRY(source->start(source));
	if (options->progress)
		options->progress->started_ns = clock_monotonic_ns();
	TRY(sink_install(&sink));
	if (options->flight.last_ns)
		notes_inform(options->notes, "recording into memory; 'kill -USR2 %d' writes a file",
			     getpid());
	if (options->awaits_user)
		notes_inform(options->notes, "recording; press Ctrl-C to stop");

	struct recorder recorder = {
		.source = source,
		.options = options,
		.sink = &sink,
		.summary = summary,
		.jit_names = jit_names,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	int errnum = thread_start(&writer, run_writer, &recorder);
	if (errnum)
		return error_os(errnum, "cannot start a thread");
	struct sonde_error *error = read_stream(&recorder);
	pthread_join(writer, NULL);
	buffer_free(&recorder.backlog);

	error = error_first(error, recorder.write_error);
	if (!error && summary->samples && is_success(source->exit_status))
		sink_confirm(&sink);
	if (error && options->sink.path && !sink.is_stream && !flight_is_planned(&options->flight))
		return error_advise(error, "the recording was stopped; what reached %s can be read",
				    sink.name);
	return error;
}
