#include "collect/prompt_readers.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "os/scheduling.h"
#include "perfdata/wall_clock.h"

/* For caches that are cold, and a stack that is deep. */
#define JITTER_NS (20 * NS_PER_US)

enum {
	/* An event with a fixed period below this may come far too often to wake anyone. */
	SHORTEST_PERIOD = 1000,
	/* How many samples of one long system call are read together. */
	MAX_BATCH = 64,
	/* No wake-up that goes straight through takes as long as this many system calls. */
	WAKE_UP_SYSTEM_CALLS = 1000,
	/* Nor this many times as long as the fastest, plus JITTER_NS. */
	WAKE_UP_SPREAD = 3,
	/* Past this, the thread that takes the records has stalled. */
	MAX_HELD_BYTES = 16 << 20,
};

struct prompt_reader {
	struct prompt_readers *all;
	int cpu;
	const struct ring *ring;
	/* The events that wake it. */
	int_vec fds;
	pthread_t thread;
	pid_t tid;
	bool is_started, is_pinned, is_realtime;

	struct stack_reader stacks;
	/* In the ring, and apart from that of the thread that empties it. */
	uint64_t position;
	/* How long after its sample a read may start. */
	uint64_t grace_ns;
	struct buffer fresh;
	uint64_t scratch[RING_MAX_RECORD_BYTES / 8];

	pthread_mutex_t lock;
	struct buffer records;
	struct sonde_error *error;
};

struct prompt_readers {
	const struct capture_options *options;
	VEC(struct prompt_reader *) list;
	sem_t ready;
	atomic_bool is_stopping;
	bool is_on, has_any;
};

/* Only time tells that the thread was switched out at once, and machines differ in speed. */
static uint64_t measure_grace(void)
{
	uint64_t least_ns = UINT64_MAX;

	for (int i = 0; i < 32; i++) {
		uint64_t began_ns = clock_monotonic_ns();

		for (int call = 0; call < 8; call++)
			getppid();

		uint64_t call_ns = (clock_monotonic_ns() - began_ns) / 8;

		least_ns = MIN(least_ns, call_ns);
	}
	return least_ns * WAKE_UP_SYSTEM_CALLS + JITTER_NS;
}

static bool is_same_moment(const struct sample *a, const struct sample *b)
{
	const struct words *first = &a->user_registers.values, *second = &b->user_registers.values;

	return a->origin.tid == b->origin.tid && first->count == second->count &&
	       memcmp(first->bytes, second->bytes, first->count * sizeof(uint64_t)) == 0;
}

/* The samples in which the latest thread has not run an instruction of its own since. */
struct sample_batch {
	struct sample newest;
	uint64_t times_ns[MAX_BATCH];
	size_t count;
};

static struct sonde_error *find_batch(struct prompt_reader *reader, struct sample_batch *batch)
{
	const struct perf_event_header *header;
	struct sample sample;

	while ((header = ring_peek(reader->ring, &reader->position, reader->scratch))) {
		struct record record = record_from_header(header);

		if (record.type != PERF_RECORD_SAMPLE ||
		    error_discard(record_decode_sample(reader->stacks.meta, &record, &sample)) ||
		    !sample.user_stack_bytes)
			continue;
		if (batch->count == MAX_BATCH ||
		    (batch->count && !is_same_moment(&batch->newest, &sample)))
			batch->count = 0;
		batch->newest = sample;
		batch->times_ns[batch->count++] = sample.origin.time_ns;
	}
	return NULL;
}

/* No ordinary thread passes a realtime reader, however long the kernel takes to be left. */
static bool could_not_run(const struct prompt_reader *reader, const struct sample *sample,
			  uint64_t asleep_ns)
{
	return reader->is_realtime && sample->origin.time_ns > asleep_ns &&
	       scheduling_is_ordinary(sample->origin.tid);
}

static bool is_on_time(struct prompt_reader *reader, const struct sample *sample,
		       uint64_t asleep_ns)
{
	uint64_t late_ns = clock_monotonic_ns() - sample->origin.time_ns;

	/* A sample of a switch has no interrupt to return from, and would set too high a bar. */
	if (sample->cpu_mode == PERF_RECORD_MISC_USER && sample->origin.time_ns > asleep_ns)
		reader->grace_ns = MIN(reader->grace_ns, WAKE_UP_SPREAD * late_ns + JITTER_NS);
	return late_ns <= reader->grace_ns || could_not_run(reader, sample, asleep_ns);
}

static struct sonde_error *read_news(struct prompt_reader *reader, uint64_t asleep_ns)
{
	struct sample_batch batch = { .count = 0 };
	struct runtime_process process;

	TRY(find_batch(reader, &batch));
	if (!batch.count || !capture_wants_cgroup(reader->all->options, batch.newest.cgroup_id) ||
	    !runtime_processes_find(reader->stacks.processes, batch.newest.origin.pid, &process) ||
	    !process.image.runtime->needs_prompt_reads)
		return NULL;
	if (!is_on_time(reader, &batch.newest, asleep_ns))
		return NULL;
	for (size_t i = 0; i < batch.count; i++) {
		batch.newest.origin.time_ns = batch.times_ns[i];
		TRY(stack_reader_read(&reader->stacks, &process, &batch.newest, READ_PROMPT,
				      &reader->fresh));
	}
	return NULL;
}

static bool publish(struct prompt_reader *reader, struct sonde_error *error)
{
	LOCK_SCOPE(&reader->lock);

	if (reader->records.bytes.count < MAX_HELD_BYTES)
		buffer_append(&reader->records, reader->fresh.bytes.items,
			      reader->fresh.bytes.count);
	buffer_clear(&reader->fresh);
	reader->error = error;
	return !error;
}

static void *run_reader(void *context)
{
	struct prompt_reader *reader = context;
	sigset_t wake_up;

	sigemptyset(&wake_up);
	sigaddset(&wake_up, SIGIO);
	reader->tid = gettid();
	reader->is_pinned = scheduling_pin(reader->cpu);
	reader->is_realtime = scheduling_make_realtime();
	if (!reader->is_realtime)
		scheduling_shorten_slice();
	reader->grace_ns = measure_grace();
	sem_post(&reader->all->ready);
	for (;;) {
		uint64_t asleep_ns = clock_monotonic_ns();

		sigwaitinfo(&wake_up, NULL);
		if (reader->all->is_stopping || !publish(reader, read_news(reader, asleep_ns)))
			return NULL;
	}
}

/* A wake-up is itself a switch, so it must not come of one that is the reader's own. */
static bool may_wake(const struct event *event, const struct scope *scope)
{
	const struct perf_event_attr *attr = &event->attr;

	if (!(attr->sample_type & PERF_SAMPLE_STACK_USER))
		return false;
	if (equal_string(event->name, WAIT_STACKS_EVENT))
		return !scope_is_system_wide(scope);
	return attr->freq || attr->sample_period >= SHORTEST_PERIOD;
}

/* Readers would add their own switches to such an event's count. */
static bool counts_scheduling(const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->type == PERF_TYPE_TRACEPOINT)
		return strstr(event->name, "sched:");
	return attr->type == PERF_TYPE_SOFTWARE && !equal_string(event->name, WAIT_STACKS_EVENT) &&
	       (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		attr->config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

static struct sonde_error *list_fds(struct prompt_reader *reader, const struct sampler *sampler,
				    const struct scope *scope)
{
	const struct opened_events *opened = &sampler->sampled;
	const int_vec *twins = &sampler->rings.items[reader->cpu].twin_fds;

	for (size_t i = 0; i < opened->fds.fds.count; i++)
		if (opened->fds.fds.items[i] >= 0 &&
		    opened->places.list.items[i % opened->fds.place_count].cpu == reader->cpu &&
		    may_wake(&opened->list->events.items[i / opened->fds.place_count], scope))
			TRY(vec_push(&reader->fds, opened->fds.fds.items[i]));
	return vec_append(&reader->fds, twins->items, twins->count);
}

static struct sonde_error *add_reader(struct prompt_readers *readers, int cpu,
				      const struct sampler *sampler, const struct scope *scope,
				      const struct stack_reader *model)
{
	TRY(vec_reserve(&readers->list, 1));

	struct prompt_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return error_no_memory();
	readers->list.items[readers->list.count++] = reader;
	reader->all = readers;
	reader->cpu = cpu;
	reader->ring = &sampler->rings.items[cpu].ring;
	reader->position = __atomic_load_n(&reader->ring->control->data_head, __ATOMIC_ACQUIRE);
	reader->stacks = (struct stack_reader){ model->meta, model->processes, model->frames };
	pthread_mutex_init(&reader->lock, NULL);
	TRY(list_fds(reader, sampler, scope));
	/* Without a thread, this CPU's samples are marked as unread. */
	reader->is_started = reader->fds.count &&
			     !error_discard(thread_start_deaf(&reader->thread, run_reader, reader));
	return NULL;
}

struct sonde_error *prompt_readers_new(const struct sampler *sampler,
				       const struct capture_options *options,
				       const struct stack_reader *model,
				       struct prompt_readers **result)
{
	CLEANUP(prompt_readers_freep) struct prompt_readers *readers = calloc(1, sizeof(*readers));
	bool is_harmless = true;

	if (!readers)
		return error_no_memory();
	readers->options = options;
	sem_init(&readers->ready, 0, 0);
	vec_for_each (event, &sampler->sampled.list->events)
		is_harmless &= !counts_scheduling(event);
	for (size_t cpu = 0; is_harmless && cpu < sampler->rings.count; cpu++)
		if (sampler->rings.items[cpu].fds.count)
			TRY(add_reader(readers, cpu, sampler, options->scope, model));
	vec_for_each (reader, &readers->list)
		while ((*reader)->is_started && sem_wait(&readers->ready))
			continue;
	*result = TAKE(readers);
	return NULL;
}

/* With O_ASYNC, each overflow of an event, or of any that inherits from it, signals its owner. */
bool prompt_readers_switch(struct prompt_readers *readers, bool on)
{
	if (on == readers->is_on)
		return on && readers->has_any;
	readers->is_on = on;
	vec_for_each (each, &readers->list) {
		const struct prompt_reader *reader = *each;

		if (!reader->is_pinned)
			continue;
		vec_for_each (fd, &reader->fds)
			if (fcntl(*fd, F_SETOWN_EX,
				  &(struct f_owner_ex){ F_OWNER_TID, reader->tid }) == 0)
				readers->has_any |= fcntl(*fd, F_SETFL, on ? O_ASYNC : 0) == 0;
	}
	return on && readers->has_any;
}

struct sonde_error *prompt_readers_hand_over(struct prompt_readers *readers, struct buffer *records)
{
	vec_for_each (each, &readers->list) {
		struct prompt_reader *reader = *each;
		LOCK_SCOPE(&reader->lock);

		TRY(TAKE(reader->error));
		TRY(buffer_check(&reader->records));
		buffer_append(records, reader->records.bytes.items, reader->records.bytes.count);
		buffer_clear(&reader->records);
	}
	return NULL;
}

void prompt_readers_stop(struct prompt_readers *readers)
{
	prompt_readers_switch(readers, false);
	readers->is_stopping = true;
	vec_for_each (reader, &readers->list) {
		if (!TAKE((*reader)->is_started))
			continue;
		pthread_kill((*reader)->thread, SIGIO);
		pthread_join((*reader)->thread, NULL);
	}
}

void prompt_readers_free(struct prompt_readers *readers)
{
	prompt_readers_stop(readers);
	vec_for_each (each, &readers->list) {
		struct prompt_reader *reader = *each;

		stack_reader_free(&reader->stacks);
		vec_free(&reader->fds);
		buffer_free(&reader->fresh);
		buffer_free(&reader->records);
		sonde_error_free(reader->error);
		free(reader);
	}
	vec_free(&readers->list);
	free(readers);
}
