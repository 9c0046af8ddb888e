/* Keeping up the seat from which a thread reads its own counts. */
#pragma once

#include "share/bpf/gains.h"

static __always_inline void credit_seat(struct cpu_state *state, __u64 passed_ns)
{
	struct share_seat *seat = state->seat ? element(&seats, state->seat - 1) : NULL;

	if (!seat)
		return;
	seat->sequence++;
	seat->is_stale = true;
	seat->cpu_time_ns += passed_ns;
	seat->thread_clock_ns += passed_ns;
	for (__u32 i = 0; i < event_count; i++) {
		seat->events[i].total.count += state->gains[i].count;
		seat->events[i].total.running_ns += state->gains[i].running_ns;
		seat->events[i].total.waiting_ns += state->gains[i].waiting_ns;
	}
}

static __always_inline __u32 register_index(const struct perf_event *event)
{
	if (BPF_CORE_READ(event, oncpu) < 0)
		return 0;
	if (!is_arm64)
		return BPF_CORE_READ(event, hw.event_base_rdpmc) + 1;

	int index = BPF_CORE_READ(event, hw.idx);
	if (bpf_core_field_exists(((struct arm_pmu *)0)->cntr_mask))
		return index + 1;
	return index ? index : 32;
}

/* Tells the seated thread which register holds an event, and what it held when it was read. */
__noinline int publish_register(__u32 index, __u32 counter)
{
	struct cpu_state *state = element(&cpu_states, 0);
	struct share_seat *seat = state ? element(&seats, state->seat - 1) : NULL;
	__u64 position = index;

	barrier_var(position);
	if (!seat || position >= event_count)
		return 0;

	struct perf_event *event = event_at(counter);
	__u64 base;

	bpf_core_read(&base, sizeof(base), &event->hw.prev_count);
	state->events[position] = event;
	seat->events[position].base = base;
	seat->events[position].index = event ? register_index(event) : 0;
	return 0;
}

static __always_inline void publish_seat(struct cpu_state *state, const struct task_struct *task,
					 __u32 cpu, bool continues, __u32 disturbances)
{
	volatile struct share_seat *seat = element(&seats, state->seat - 1);

	if (!seat)
		return;
	for (__u32 i = 0; i < event_count; i++)
		publish_register(i, cpu * event_count + i);
	seat->tid = state->tid;
	seat->stamp_ns = state->stamp_ns;
	/* The scheduler's own figure is up to date only between two stints. */
	if (!continues)
		seat->thread_clock_ns = task->se.sum_exec_runtime;
	seat->sequence++;
	/* In this order, because an overflow can interrupt anywhere. */
	seat->is_stale = false;
	if (*(volatile __u32 *)&state->disturbances != disturbances)
		seat->is_stale = true;
}
