#include "collect/syscalls.h"

#include "base/clock.h"
#include "collect/syscall_rings.h"
#include "perfdata/build.h"
#include "perfdata/syscall_tally.h"

/* So often the tallies are passed on, so that those of dead processes do not pile up. */
#define FLUSH_NS (5 * NS_PER_SECOND)

enum {
	/* A stack costs some ten calls. A burst may use what has been saved up. */
	STACKS_PER_WINDOW = 64,
	MOST_SAVED_STACKS = 1024,
};

DEFINE_MAP(window_map, struct syscall_window, uint64_t, hash_syscall_window, equal_syscall_window)

struct syscalls {
	struct collector collector;
	struct syscall_rings rings;
	struct syscall_tracker tracker;
	struct syscall_tally_map tallies;
	bool has_started;
	uint64_t flushed_ns;
	/* Where the present round's records go. */
	struct buffer *records;

	/* Null if no stacks are taken. */
	const struct opened_events *stacks;
	bool takes_stacks;
	int64_t stacks_left;
	/* The present window, and the latest in which stacks were paused. */
	uint64_t window, paused_window;
	/* The calls that have ended in @counted_window, by the window of their start. */
	struct window_map windows;
	uint64_t counted_window;
};

static struct syscalls *syscalls_of(struct collector *collector)
{
	return container_of(collector, struct syscalls, collector);
}

static void flush_windows(struct syscalls *syscalls)
{
	map_for_each (entry, &syscalls->windows)
		if (entry->key.index <= syscalls->paused_window)
			build_syscall_window(syscalls->records, entry->key, entry->value);
	window_map_free(&syscalls->windows);
}

static struct sonde_error *count_in_window(struct syscalls *syscalls, const struct syscall *call)
{
	uint64_t end_window = interval_end_ns(call->time) / SYSCALL_WINDOW_NS;
	struct window_map_entry *entry;

	if (end_window != syscalls->counted_window)
		flush_windows(syscalls);
	syscalls->counted_window = end_window;
	TRY(window_map_insert(&syscalls->windows, syscall_window_of(call->key, call->time.start_ns),
			      &entry, NULL));
	entry->value++;
	return NULL;
}

static struct sonde_error *count_call(void *context, const struct syscall *call)
{
	struct syscalls *syscalls = context;

	if (syscalls->stacks && call->outcome != SYSCALL_UNTIMED)
		TRY(count_in_window(syscalls, call));
	return syscall_tallies_add(&syscalls->tallies, call);
}

static struct sonde_error *syscalls_open(struct collector *collector,
					 const struct capture_options *options,
					 const struct sampler *sampler, struct meta *meta,
					 struct buffer *records UNUSED)
{
	struct syscalls *syscalls = syscalls_of(collector);

	TRY(syscall_rings_open(&syscalls->rings, options, sampler->rings.count));
	syscalls->rings.meta.arch = meta->arch;
	TRY(syscall_tracker_bind(&syscalls->tracker, &syscalls->rings.meta));
	collector->round_ms = syscall_rings_round_ms(&syscalls->rings);
	if (meta->events.items[0].attr.type == PERF_TYPE_TRACEPOINT)
		syscalls->stacks = &sampler->sampled;
	return meta_add_fact(meta, FACT_SYSCALL_TALLIES, SYSCALL_TALLIES_VERSION);
}

static struct sonde_error *syscalls_start(struct collector *collector)
{
	struct syscalls *syscalls = syscalls_of(collector);

	syscalls->has_started = true;
	syscalls->flushed_ns = clock_monotonic_ns();
	return sampler_enable(&syscalls->rings.sampler);
}

static struct sonde_error *syscalls_follow(struct collector *collector, const struct record *record)
{
	struct syscalls *syscalls = syscalls_of(collector);

	syscalls->stacks_left -= record->type == PERF_RECORD_SAMPLE;
	/* Later mappings come through the collector's own rings, in their place among the calls. */
	return syscalls->has_started ? NULL : syscall_tracker_follow(&syscalls->tracker, record);
}

static struct sonde_error *pair_calls(struct syscalls *syscalls, struct buffer *records)
{
	struct record record;
	struct sample sample;

	for (syscalls->records = records;;) {
		TRY(syscall_rings_next(&syscalls->rings, &record, &sample));
		if (!record.bytes)
			return NULL;
		TRY(record.type == PERF_RECORD_SAMPLE
			    ? syscall_tracker_add_sample(&syscalls->tracker, &sample)
			    : syscall_tracker_follow(&syscalls->tracker, &record));
	}
}

static struct sonde_error *ration_stacks(struct syscalls *syscalls)
{
	uint64_t window = clock_monotonic_ns() / SYSCALL_WINDOW_NS;

	if (window != syscalls->window)
		syscalls->stacks_left =
			MIN(MAX(syscalls->stacks_left, 0) + STACKS_PER_WINDOW, MOST_SAVED_STACKS);
	syscalls->window = window;
	if (!syscalls->takes_stacks || syscalls->stacks_left <= 0)
		syscalls->paused_window = window;
	if (syscalls->takes_stacks == (syscalls->stacks_left > 0))
		return NULL;
	syscalls->takes_stacks = !syscalls->takes_stacks;
	return opened_events_switch(syscalls->stacks, 0, syscalls->takes_stacks);
}

static void flush_tallies(struct syscalls *syscalls, struct buffer *records)
{
	build_syscall_tallies(records, &syscalls->tallies);
	syscall_tallies_free(&syscalls->tallies);
	syscalls->flushed_ns = clock_monotonic_ns();
}

static struct sonde_error *syscalls_poll(struct collector *collector, struct buffer *records,
					 bool *has_enough UNUSED)
{
	struct syscalls *syscalls = syscalls_of(collector);

	if (syscalls->stacks)
		TRY(ration_stacks(syscalls));
	TRY(syscall_rings_drain(&syscalls->rings));
	TRY(pair_calls(syscalls, records));
	if (clock_monotonic_ns() - syscalls->flushed_ns >= FLUSH_NS)
		flush_tallies(syscalls, records);
	return NULL;
}

static struct sonde_error *syscalls_finish(struct collector *collector, struct buffer *records)
{
	struct syscalls *syscalls = syscalls_of(collector);
	uint64_t end_ns = clock_monotonic_ns();

	TRY(syscall_rings_finish(&syscalls->rings));
	TRY(pair_calls(syscalls, records));
	TRY(syscall_tracker_finish(&syscalls->tracker, end_ns));
	flush_windows(syscalls);
	flush_tallies(syscalls, records);
	build_number_fact(records, FACT_SYSCALLS_LOST, syscall_rings_lost(&syscalls->rings));
	return NULL;
}

static void syscalls_close(struct collector *collector)
{
	struct syscalls *syscalls = syscalls_of(collector);

	window_map_free(&syscalls->windows);
	syscall_tallies_free(&syscalls->tallies);
	syscall_tracker_free(&syscalls->tracker);
	syscall_rings_close(&syscalls->rings);
	free(syscalls);
}

struct sonde_error *syscalls_new(struct collector **collector)
{
	struct syscalls *syscalls = calloc(1, sizeof(*syscalls));

	if (!syscalls)
		return error_no_memory();
	syscalls->collector = (struct collector){ syscalls_open, syscalls_start,  syscalls_follow,
						  syscalls_poll, syscalls_finish, syscalls_close };
	syscalls->tracker = (struct syscall_tracker){ count_call, syscalls };
	syscalls->takes_stacks = true;
	syscalls->stacks_left = MOST_SAVED_STACKS;
	*collector = &syscalls->collector;
	return NULL;
}
