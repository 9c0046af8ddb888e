#include "agent/measurement.h"

#include "agent/window_collector.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "count/kernel_counts.h"
#include "event/machine_local.h"
#include "os/search/app_watch.h"
#include "protocol/frame.h"

/* Records wait this long for company, so that they compress well and the link is seldom woken. */
#define BATCH_NS (100 * NS_PER_MS)

enum {
	BATCH_BYTES = 1 << 20
};

static struct sonde_error *add_entry(struct measurement_run *run, enum entry_type type,
				     const struct buffer *payload)
{
	LOCK_SCOPE(&run->lock);
	return frame_encode(&run->unwritten, (struct frame_label){ LANE_JOURNAL, type }, payload,
			    true);
}

static struct sonde_error *add_flag(struct measurement_run *run, enum entry_type type, bool flag)
{
	CLEANUP(wire_free) struct wire entry = { 0 };

	wire_put(&entry, flag);
	return add_entry(run, type, &entry.bytes);
}

/* Adds an entry, and writes it with those that were only added. */
static struct sonde_error *write_entry(struct measurement_run *run, enum entry_type type,
				       const struct buffer *payload)
{
	struct buffer *unwritten = &run->unwritten;

	TRY(add_entry(run, type, payload));
	LOCK_SCOPE(&run->lock);
	run->is_torn = true;
	TRY(fd_write_fully(run->journal_fd, unwritten->bytes.items, unwritten->bytes.count,
			   "the run's data"));
	run->is_torn = false;
	buffer_clear(unwritten);
	return NULL;
}

static struct sonde_error *add_text(struct measurement_run *run, enum entry_type type,
				    const char *text)
{
	CLEANUP(wire_free) struct wire entry = { 0 };

	wire_string(&entry, &text);
	return add_entry(run, type, &entry.bytes);
}

static void add_notice(void *context, const char *message)
{
	error_discard(add_text(context, ENTRY_NOTICE, message));
}

static void add_warning(void *run, const char *message)
{
	error_discard(add_text(run, ENTRY_WARNING, message));
}

static void announce_start(struct measurement_run *run)
{
	if (run->on_begun)
		run->on_begun(run->context);
}

static struct sonde_error *note_outcome(struct measurement_run *run, struct count_outcome outcome)
{
	CLEANUP(wire_free) struct wire entry = { 0 };

	if (!run->exit_status)
		run->exit_status = outcome.command.exit_status;
	wire_outcome(&entry, &outcome);
	return add_entry(run, ENTRY_FINISHED, &entry.bytes);
}

/* Passes each call on to the kernel's counters, and notes the result. */
struct journaling_source {
	struct count_source source;
	struct count_source *counters;
	struct measurement_run *run;
	/* The latest for measure(), which the window's own readings must not overwrite. */
	VEC(struct sonde_reading) readings;
	/* It is held from a reading until that is in the journal. */
	pthread_mutex_t lock;
	bool has_started;
};

static struct journaling_source *journaling_of(struct count_source *source)
{
	return container_of(source, struct journaling_source, source);
}

static void put_snapshot(struct wire *entry, const struct journaling_source *journaling,
			 const struct count_snapshot *snapshot)
{
	wire_put(entry, snapshot->elapsed_ns);
	wire_readings(entry, (struct sonde_reading *)snapshot->readings,
		      journaling->readings.count);
}

/* The first state holds from the very start, when all was zero. */
static struct sonde_error *note_edge(void *context)
{
	CLEANUP(wire_free) struct wire entry = { 0 };
	struct journaling_source *journaling = context;
	const struct window *window = journaling->run->window;
	struct count_snapshot snapshot = { journaling->readings.items };

	LOCK_SCOPE(&journaling->lock);
	if (journaling->has_started)
		TRY(journaling->counters->read(journaling->counters, false, &snapshot));
	wire_put(&entry, window->state);
	wire_string(&entry, &(const char *){ window->phase });
	put_snapshot(&entry, journaling, &snapshot);
	return add_entry(journaling->run, ENTRY_COUNT_EDGE, &entry.bytes);
}

static struct sonde_error *journaling_start(struct count_source *source,
					    const struct count_request *request,
					    const struct count_layout **layout)
{
	CLEANUP(wire_free) struct wire entry = { 0 };
	struct journaling_source *journaling = journaling_of(source);

	TRY(journaling->counters->start(journaling->counters, request, layout));
	TRY(vec_resize(&journaling->readings, count_layout_size(*layout)));
	wire_put_layout(&entry, *layout);
	TRY(write_entry(journaling->run, ENTRY_COUNT_STARTED, &entry.bytes));
	if (journaling->run->window)
		TRY(window_attach(journaling->run->window, note_edge, journaling));
	journaling->has_started = true;
	announce_start(journaling->run);
	return NULL;
}

static struct sonde_error *journaling_wait(struct count_source *source, uint64_t until_ns,
					   bool *over)
{
	struct journaling_source *journaling = journaling_of(source);

	TRY(journaling->counters->wait(journaling->counters, until_ns, over));
	return add_flag(journaling->run, ENTRY_COUNT_WAITED, *over);
}

static struct sonde_error *journaling_read(struct count_source *source, bool last,
					   struct count_snapshot *snapshot)
{
	CLEANUP(wire_free) struct wire entry = { 0 };
	struct journaling_source *journaling = journaling_of(source);

	if (last && journaling->run->window)
		window_detach(journaling->run->window);
	LOCK_SCOPE(&journaling->lock);
	TRY(journaling->counters->read(journaling->counters, last, snapshot));
	snapshot->readings = memcpy(journaling->readings.items, snapshot->readings,
				    journaling->readings.count * sizeof(*snapshot->readings));
	put_snapshot(&entry, journaling, snapshot);
	return write_entry(journaling->run, ENTRY_COUNT_READ, &entry.bytes);
}

static struct sonde_error *journaling_finish(struct count_source *source,
					     struct count_outcome *outcome)
{
	struct journaling_source *journaling = journaling_of(source);

	TRY(journaling->counters->finish(journaling->counters, outcome));
	return note_outcome(journaling->run, *outcome);
}

static struct sonde_error *journaling_fits(struct count_source *source,
					   const struct count_request *request, bool *fits)
{
	struct journaling_source *journaling = journaling_of(source);

	if (error_discard(journaling->counters->fits(journaling->counters, request, fits)))
		*fits = false;
	return add_flag(journaling->run, ENTRY_COUNT_FITS, *fits);
}

static struct sonde_error *skip_interval(void *context UNUSED,
					 const struct count_table *interval UNUSED,
					 uint64_t time_ns UNUSED)
{
	return NULL;
}

/* The host's measure() makes the same calls as this one, as it has the same options and results. */
static struct sonde_error *count(struct measurement_run *run)
{
	CLEANUP(count_summary_free) struct count_summary summary = { 0 };
	struct measure_options *options = &run->measurement.measure;
	struct journaling_source journaling = {
		.source = { journaling_start, journaling_wait, journaling_read, journaling_finish,
			    journaling_fits },
		.run = run,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};

	options->request.notes = &run->notes;
	options->on_interval = skip_interval;
	TRY(kernel_counts_new(&run->machine, &run->counters));
	journaling.counters = run->counters;

	struct sonde_error *error = measure(&journaling.source, options, &summary);

	if (run->window)
		window_detach(run->window);
	vec_free(&journaling.readings);
	return error;
}

static struct sonde_error *write_jit_file(struct jit_sink *sink, const struct jit_file *file)
{
	struct measurement_run *run = container_of(sink, struct measurement_run, jit_sink);
	struct cursor rest = file->content;
	size_t size_bytes;

	do {
		CLEANUP(wire_free) struct wire entry = { 0 };

		size_bytes = MIN(cursor_left(&rest), (size_t)BATCH_BYTES);
		wire_put(&entry, file->kind);
		wire_put(&entry, file->pid);
		wire_put_bytes(&entry, cursor_bytes(&rest, size_bytes), size_bytes);
		TRY(write_entry(run, ENTRY_JIT_FILE, &entry.bytes));
	} while (size_bytes);
	return NULL;
}

static struct sonde_error *start_recording(struct measurement_run *run)
{
	CLEANUP(wire_free) struct wire entry = { 0 };
	struct local_source *recording = &run->recording;
	struct local_options options = { &run->measurement.plan, &run->machine, &run->notes,
					 .on_mapping = run->on_mapping, .context = run->context };

	run->jit_sink.save = write_jit_file;
	if (run->window)
		TRY(window_collector_new(run->window, &options.collector));
	TRY(local_source_open(recording, &options));
	recording->source.jit_sink = &run->jit_sink;
	TRY(recording->source.start(&recording->source));
	wire_meta(&entry, (struct meta *)recording->source.meta);
	TRY(write_entry(run, ENTRY_RECORD_STARTED, &entry.bytes));
	announce_start(run);
	return NULL;
}

/* One round can be as large as all the rings together, so it may take several entries. */
static struct sonde_error *write_records(struct measurement_run *run, struct buffer *records)
{
	size_t done_bytes = 0;

	do {
		struct buffer batch = { .bytes.items = records->bytes.items + done_bytes };

		while (done_bytes < records->bytes.count && batch.bytes.count < BATCH_BYTES) {
			const struct perf_event_header *header =
				(void *)(records->bytes.items + done_bytes);

			batch.bytes.count += header->size;
			done_bytes += header->size;
		}
		TRY(write_entry(run, ENTRY_RECORDS, &batch));
	} while (done_bytes < records->bytes.count);
	buffer_clear(records);
	return NULL;
}

static struct sonde_error *record(struct measurement_run *run)
{
	CLEANUP(buffer_free) struct buffer records = { 0 };
	struct record_source *source = &run->recording.source;
	uint64_t written_ns = clock_monotonic_ns();

	TRY(start_recording(run));
	for (bool ended = false; !ended;) {
		TRY(source->next(source, &records, &ended));
		bool is_due = ended || records.bytes.count >= BATCH_BYTES ||
			      clock_monotonic_ns() - written_ns >= BATCH_NS;

		if (!is_due || !(records.bytes.count || run->is_watched))
			continue;
		TRY(write_records(run, &records));
		written_ns = clock_monotonic_ns();
	}
	return note_outcome(run, (struct count_outcome){ *capture_result(run->recording.capture) });
}

static struct sonde_error *ignore_change(void *context UNUSED)
{
	return NULL;
}

/* A harness starts the app once the run has begun. The window can be steered meanwhile. */
static struct sonde_error *await_app(struct measurement_run *run)
{
	CLEANUP(app_watch_free) struct app_watch watch = { 0 };
	struct scope *scope = &run->measurement.plan.scope;
	bool over = false;

	TRY(workload_new(&run->waiting));
	TRY(app_watch_begin(&watch, &run->machine, scope->app, &scope->pids));
	if (run->window)
		TRY(window_attach(run->window, ignore_change, NULL));
	announce_start(run);
	while (!scope->pids.count) {
		TRY(workload_wait(run->waiting, watch.due_ns, &over));
		if (over)
			return error_new(SONDE_ERROR_NOT_FOUND, "%s never started", scope->app);
		TRY(app_watch_look(&watch, &scope->pids));
	}
	workload_free(TAKE(run->waiting));
	notes_warn(&run->notes, "%s started meanwhile, and its first moments are missing",
		   scope->app);
	return NULL;
}

struct sonde_error *measurement_perform(struct measurement_run *run)
{
	pthread_mutex_init(&run->lock, NULL);
	run->machine = machine_local(NULL);
	run->notes = (struct notes)NOTES_INIT;
	run->notes.on_warning = add_warning;
	run->notes.on_notice = add_notice;
	run->notes.context = run;
	if (run->measurement.plan.scope.app && !run->measurement.plan.scope.pids.count)
		TRY(await_app(run));
	return run->measurement.kind == MEASUREMENT_STAT ? count(run) : record(run);
}

struct sonde_error *measurement_conclude(struct measurement_run *run, struct sonde_error *error)
{
	CLEANUP(wire_free) struct wire entry = { 0 };

	if (run->is_torn)
		return error;
	wire_error(&entry, &error);
	return error_first(error, write_entry(run, ENTRY_END, &entry.bytes));
}

void measurement_abandon(struct measurement_run *run)
{
	local_source_close(&run->recording);
	if (run->counters)
		run->counters->free(run->counters);
}
