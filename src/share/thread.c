/* The public per-thread reader: it picks a source, and carries the totals from one to the next. */
#include <sonde/thread.h>

#include "base/clock.h"
#include "base/options.h"
#include "count/scale.h"
#include "count/self.h"
#include "count/siblings.h"
#include "event/machine_local.h"
#include "event/parse.h"
#include "share/seat.h"
#include "share/session.h"

/* How often a reader that has lost its leader looks for a new one. */
#define RETRY_NS (100 * NS_PER_MS)

struct sonde_thread {
	struct live live;
	uint64_t owner_serial;

	/* The source is one of these. It is neither while a lost leader cannot be replaced. */
	struct seat *seat;
	struct self_counters *own;
	/* A reading for each of @own's events, and what they last added up to. */
	VEC(struct sonde_reading) own_readings;
	struct thread_sample own_last;
	/* Why there is no seat. */
	struct buffer reason;

	/* When to look for a leader again, by the coarse clock. 0 means never. */
	uint64_t retry_ns;
	/* While there is no source: the thread's CPU clock up to which the totals reach. */
	uint64_t counted_until_ns;

	struct machine machine;
	struct event_list events;
	const char *event_names, *leader;
	bool syscall_only;
};

void sonde_thread_close(struct sonde_thread *reader)
{
	if (!reader)
		return;
	if (reader->seat)
		seat_release(reader->seat);
	if (reader->own)
		self_counters_free(reader->own);
	vec_free(&reader->own_readings);
	buffer_free(&reader->reason);
	event_list_free(&reader->events);
	free(reader);
}

DEFINE_CLEANUP(struct sonde_thread, sonde_thread_close)

/* Consumes @error. */
static void set_reason(struct sonde_thread *reader, struct sonde_error *error)
{
	buffer_clear(&reader->reason);
	buffer_append_string(&reader->reason, sonde_error_message(error));
	sonde_error_free(error);
}

static void raise_totals(struct live *live, const struct thread_sample *sample)
{
	for (size_t i = 0; i < live->count; i++)
		reading_advance(&live->events[i].last, sample->readings[i]);
	live->last_cpu_time_ns = MAX(live->last_cpu_time_ns, sample->cpu_time_ns);
}

static struct sonde_error *sample_own(struct sonde_thread *reader, struct thread_sample *sample)
{
	const struct event_list *list = self_counters_layout(reader->own)->events;

	TRY(self_counters_read(reader->own, reader->own_readings.items));
	for (size_t i = 0; i < reader->live.count; i++)
		sample->readings[i] = reading_of_request(list, reader->own_readings.items, i);
	/* A thread's events are enabled for just the time that it spends on a CPU. */
	sample->cpu_time_ns = sample->readings[0].enabled_ns;
	return NULL;
}

static struct sonde_error *read_own(struct sonde_thread *reader)
{
	struct thread_sample sample, *last = &reader->own_last;
	struct live *live = &reader->live;

	TRY(sample_own(reader, &sample));
	for (size_t i = 0; i < live->count; i++) {
		struct sonde_reading *total = &live->events[i].last;

		reading_add(total, reading_advance(&last->readings[i], sample.readings[i]));
		total->enabled_ns = MAX(total->enabled_ns, total->running_ns);
	}
	if (sample.cpu_time_ns > last->cpu_time_ns) {
		live->last_cpu_time_ns += sample.cpu_time_ns - last->cpu_time_ns;
		last->cpu_time_ns = sample.cpu_time_ns;
	}
	return NULL;
}

static struct sonde_error *check_own_events(struct sonde_thread *reader,
					    const struct event_list *list)
{
	vec_for_each (event, &list->events) {
		if (event->unsupported)
			return error_new(SONDE_ERROR_UNSUPPORTED, "this machine cannot count %s",
					 event->name);
		/* Going on with less than the leader counted would pass for a change of pace. */
		if (event->forced_user_only && reader->retry_ns)
			return error_new(SONDE_ERROR_PERMISSION,
					 "without a leader this user can count only %s",
					 event->name);
		if (event->forced_user_only)
			buffer_printf(&reader->reason, "\nthis user can count only %s",
				      event->name);
	}
	return NULL;
}

static struct sonde_error *use_own_counters(struct sonde_thread *reader)
{
	CLEANUP(self_counters_freep) struct self_counters *own = NULL;
	struct self_options options = { .syscall_only = reader->syscall_only };

	TRY(self_counters_open(reader->event_names, options, &own));

	const struct event_list *list = self_counters_layout(own)->events;

	TRY(check_own_events(reader, list));
	TRY(vec_resize(&reader->own_readings, list->events.count));
	reader->own = TAKE(own);
	TRY(sample_own(reader, &reader->own_last));
	if (self_counters_path(reader->own) == SONDE_READ_SYSCALL && !reader->syscall_only)
		buffer_append_string(&reader->reason,
				     "\nnot every event has a register that this thread may read");
	return NULL;
}

static struct sonde_error *use_leader(struct sonde_thread *reader)
{
	return seat_take(reader->leader, &reader->events, reader->syscall_only, &reader->live,
			 &reader->seat);
}

static void leave_seat(struct sonde_thread *reader)
{
	struct live *live = &reader->live;
	struct thread_sample final;

	if (seat_read_final(reader->seat, &final, &reader->counted_until_ns)) {
		raise_totals(live, &final);
		/* The latest read may have seen further. */
		reader->counted_until_ns += live->last_cpu_time_ns - final.cpu_time_ns;
	} else {
		reader->counted_until_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	}
	seat_release(TAKE(reader->seat));
}

/* What the thread has done with no source shows as time in which its events were not running. */
static void account_for_gap(struct sonde_thread *reader)
{
	uint64_t now_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	if (now_ns <= reader->counted_until_ns)
		return;
	for (size_t i = 0; i < reader->live.count; i++)
		reader->live.events[i].last.enabled_ns += now_ns - reader->counted_until_ns;
	reader->live.last_cpu_time_ns += now_ns - reader->counted_until_ns;
	reader->counted_until_ns = now_ns;
}

static struct sonde_error *replace_source(struct sonde_thread *reader)
{
	account_for_gap(reader);
	reader->retry_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE) + RETRY_NS;

	struct sonde_error *error = use_leader(reader);
	if (!error)
		return NULL;
	set_reason(reader, error_wrap(error, "the leader was lost"));
	TRY_WRAP(use_own_counters(reader), "the leader was lost");
	return NULL;
}

static void look_for_leader(struct sonde_thread *reader)
{
	uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);

	if (now_ns < reader->retry_ns)
		return;
	reader->retry_ns = now_ns + RETRY_NS;
	if (!error_discard(use_leader(reader)))
		self_counters_free(TAKE(reader->own));
}

static struct sonde_error *update_totals(struct sonde_thread *reader)
{
	struct thread_sample sample;

	if (reader->own) {
		TRY(read_own(reader));
		if (reader->retry_ns)
			look_for_leader(reader);
		return NULL;
	}
	if (reader->seat && !error_discard(seat_read(reader->seat, &sample))) {
		raise_totals(&reader->live, &sample);
		return NULL;
	}
	if (reader->seat)
		leave_seat(reader);
	return replace_source(reader);
}

__attribute__((noinline)) static struct sonde_error *
read_slowly(struct sonde_thread *reader, struct sonde_reading *readings, uint64_t *cpu_time_ns)
{
	if (reader->owner_serial != share_session_thread_serial)
		return error_new(SONDE_ERROR_USAGE,
				 "a reader can be read only by the thread that opened it\n"
				 "each thread, and a child after fork(), must open its own");
	TRY(update_totals(reader));
	for (size_t i = 0; i < reader->live.count; i++)
		readings[i] = reader->live.events[i].last;
	if (cpu_time_ns)
		*cpu_time_ns = reader->live.last_cpu_time_ns;
	return NULL;
}

struct sonde_error *sonde_thread_read(struct sonde_thread *reader, struct sonde_reading *readings,
				      uint64_t *cpu_time_ns)
{
	if (unlikely(!live_read(&reader->live, share_session_thread_serial, readings)))
		return read_slowly(reader, readings, cpu_time_ns);
	if (cpu_time_ns)
		*cpu_time_ns = reader->live.last_cpu_time_ns;
	return NULL;
}

static struct sonde_error *configure(struct sonde_thread *reader, const char *events,
				     const struct sonde_thread_options *options)
{
	struct arena *strings = &reader->events.arena;

	reader->owner_serial = share_session_name_thread();
	reader->live.user = LIVE_OFF;
	reader->machine = machine_local(NULL);
	reader->syscall_only = options->syscall_only;
	TRY(event_list_parse(&reader->events, &reader->machine, events));
	reader->live.count = reader->events.request_count;
	if (reader->live.count > SHARE_EVENT_LIMIT)
		return error_new(SONDE_ERROR_LIMIT, "a reader holds at most %d events, not %zu",
				 SHARE_EVENT_LIMIT, reader->live.count);
	reader->live.end = reader->live.events + reader->live.count;
	reader->event_names = arena_strdup(strings, events);
	reader->leader = options->leader ? arena_strdup(strings, options->leader) : NULL;
	return !reader->event_names || (options->leader && !reader->leader) ? error_no_memory()
									    : NULL;
}

static struct sonde_error *choose_source(struct sonde_thread *reader, bool no_leader)
{
	struct sonde_error *error =
		no_leader ? error_new(SONDE_ERROR_OTHER, "the options ask for no leader")
			  : use_leader(reader);

	if (!error || sonde_error_code(error) == SONDE_ERROR_LIMIT ||
	    sonde_error_code(error) == SONDE_ERROR_USAGE)
		return error;
	set_reason(reader, error);
	error = use_own_counters(reader);
	return error ? error_advise(error, "no leader can stand in: %s",
				    buffer_string(&reader->reason))
		     : NULL;
}

struct sonde_error *sonde_thread_open(const char *events,
				      const struct sonde_thread_options *options,
				      struct sonde_thread **reader)
{
	struct sonde_thread_options known = { 0 };

	*reader = NULL;
	if (!events)
		return error_new(SONDE_ERROR_USAGE, "no events were given");
	TRY(options_copy(&known, sizeof(known), options));

	CLEANUP(sonde_thread_closep) struct sonde_thread *made = calloc(1, sizeof(*made));
	if (!made)
		return error_no_memory();
	TRY(configure(made, events, &known));
	TRY(choose_source(made, known.no_leader));
	*reader = TAKE(made);
	return NULL;
}

enum sonde_read_path sonde_thread_path(const struct sonde_thread *reader)
{
	if (reader->own)
		return self_counters_path(reader->own);
	return reader->seat && !seat_obstacle(reader->seat) ? SONDE_READ_SHARED
							    : SONDE_READ_SYSCALL;
}

const char *sonde_thread_path_reason(const struct sonde_thread *reader)
{
	if (!reader->seat)
		return buffer_string(&reader->reason);
	return seat_obstacle(reader->seat) ? seat_obstacle(reader->seat) : "";
}
