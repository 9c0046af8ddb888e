/* Reading one of this CPU's counters, with its enabled and running times. */
#pragma once

#include "share/bpf/state.h"

/* A helper that returns a count returns its errors as the largest counts. */
#define FIRST_ERROR ((__u64)-4095)

/* Multiplexing interrupts once a millisecond at most, so a second try all but always succeeds. */
#define READ_TRIES 3

/* A map's address is no number to the verifier until it has been through memory. */
static void *volatile counters_address;

static __always_inline struct perf_event *event_at(__u32 counter)
{
	struct bpf_event_entry *entry;

	counters_address = &counters;
	bpf_probe_read_kernel(&entry, sizeof(void *),
			      ((struct bpf_array *)counters_address)->ptrs + counter);
	return BPF_CORE_READ(entry, event);
}

/*
 * The clock that events are timed by. No helper gives it, and those that there are drift against
 * it, but reading a cpu-clock event leaves it behind in that event.
 */
static __always_inline __u64 read_perf_clock(__u32 cpu)
{
	struct perf_event *clock = event_at(first_clock + cpu);
	__u64 now_ns;

	bpf_perf_event_read(&counters, first_clock + cpu);
	bpf_core_read(&now_ns, sizeof(now_ns), &clock->hw.prev_count);
	return now_ns;
}

/*
 * An event's totals hold up to its timestamp, and its state has not changed since. Returns false if
 * an interrupt changed them during the reading.
 */
static __always_inline bool read_times(struct perf_event *event, __u64 perf_clock_ns,
				       struct bpf_perf_event_value *value)
{
	__u64 stamp_ns = BPF_CORE_READ(event, tstamp);
	int state = BPF_CORE_READ(event, state);
	__s64 age_ns = perf_clock_ns + BPF_CORE_READ(event, ctx, timeoffset) - stamp_ns;

	/* The timestamp is the later if the state has changed since the clock was read. */
	if (age_ns < 0 || state < PERF_EVENT_STATE_INACTIVE)
		age_ns = 0;
	value->enabled = BPF_CORE_READ(event, total_time_enabled) + age_ns;
	value->running = BPF_CORE_READ(event, total_time_running);
	if (state == PERF_EVENT_STATE_ACTIVE)
		value->running += age_ns;
	return BPF_CORE_READ(event, tstamp) == stamp_ns;
}

static __always_inline bool read_counter(const struct cpu_state *state, __u32 counter,
					 struct bpf_perf_event_value *value)
{
	if (!lacks_read_value)
		return !bpf_perf_event_read_value(&counters, counter, value, sizeof(*value));

	struct perf_event *event = event_at(counter);

	*value = (struct bpf_perf_event_value){ bpf_perf_event_read(&counters, counter) };
	if (value->counter >= FIRST_ERROR)
		return false;
	for (int i = 0; i < READ_TRIES; i++)
		if (read_times(event, state->perf_clock_ns, value))
			return true;
	return false;
}
