#include "record/recorder.h"

#include <errno.h>
#include <signal.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "record/pipeline.h"

enum {
	/* Past this, reading waits. The rings then overflow, which the kernel counts. */
	MAX_BACKLOG_BYTES = 256 << 20
};

enum stream_state {
	STREAM_OPEN,
	STREAM_COMPLETE,
	STREAM_BROKEN,
};

struct recorder {
	struct record_source *source;
	const struct recorder_options *options;
	struct writer_options output;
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

static void swap_buffers(struct buffer *a, struct buffer *b)
{
	struct buffer first = *a;

	*a = *b;
	*b = first;
}

/* Empties @records into the backlog, without copying as long as the writer keeps up. */
static struct sonde_error *hand_over(struct recorder *recorder, struct buffer *records,
				     enum stream_state state)
{
	struct buffer *backlog = &recorder->backlog;
	struct sonde_error *error = NULL;

	LOCK_SCOPE(&recorder->lock);
	while (backlog->bytes.count >= MAX_BACKLOG_BYTES && !recorder->write_error)
		pthread_cond_wait(&recorder->changed, &recorder->lock);
	if (!backlog->bytes.count)
		swap_buffers(backlog, records);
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
	swap_buffers(&recorder->backlog, records);
	recorder->has_news = false;
	pthread_cond_signal(&recorder->changed);
	return recorder->state;
}

static struct sonde_error *write_stream(struct recorder *recorder)
{
	CLEANUP(pipeline_freep) struct pipeline *pipeline = NULL;
	CLEANUP(buffer_free) struct buffer records = { 0 };
	enum stream_state state = STREAM_OPEN;

	TRY(pipeline_new(&(struct pipeline_options){ recorder->source, recorder->options,
						     recorder->output, recorder->jit_names,
						     recorder->summary },
			 &pipeline));
	while (state == STREAM_OPEN) {
		state = take_over(recorder, &records);
		TRY(pipeline_feed(pipeline, records.bytes.items, records.bytes.count));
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
	if (recorder->state == STREAM_OPEN && !error_is_closed_pipe(error))
		notes_warn(recorder->options->notes,
			   "the recording has stopped, and any command runs on: %s",
			   sonde_error_message(error));
	recorder->write_error = error;
	pthread_cond_signal(&recorder->changed);
	return NULL;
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

struct sonde_error *recorder_run(struct record_source *source,
				 const struct recorder_options *options,
				 struct recorder_summary *summary)
{
	CLEANUP(sink_close) struct sink sink = { .fd = -1 };
	CLEANUP(jit_names_freep) struct jit_names *jit_names = NULL;
	pthread_t writer;

	*summary = (struct recorder_summary){ 0 };
	if (!options->is_fleeting)
		TRY(jit_names_new(options->store, options->recording_id, &jit_names));
	source->jit_sink = jit_names ? jit_names_sink(jit_names) : NULL;
	TRY(sink_open(&sink, &options->sink));
	TRY(source->start(source));
	if (options->progress)
		options->progress->started_ns = clock_monotonic_ns();
	TRY(sink_install(&sink));
	if (options->awaits_user)
		notes_inform(options->notes, "recording; press Ctrl-C to stop");

	struct recorder recorder = {
		.source = source,
		.options = options,
		.output = { sink.fd, sink.name, sink.is_stream, options->plan->compression_level },
		.summary = summary,
		.jit_names = jit_names,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	int errnum = pthread_create(&writer, NULL, run_writer, &recorder);
	if (errnum)
		return error_os(errnum, "cannot start a thread");
	struct sonde_error *error = read_stream(&recorder);
	pthread_join(writer, NULL);
	buffer_free(&recorder.backlog);

	error = error_first(error, recorder.write_error);
	if (!error && summary->samples && is_success(source->exit_status))
		sink_confirm(&sink);
	if (error && options->sink.path && !sink.is_stream)
		return error_advise(error, "the recording was stopped; what reached %s can be read",
				    sink.name);
	return error;
}
