/* Reading what a CPU's counters have gained since it last settled. */
#pragma once

#include "share/bpf/reading.h"

/* How often a CPU whose events have died asks for new ones. */
#define CALL_INTERVAL_NS 10000000

static __always_inline bool is_switched_off(__u32 counter)
{
	struct perf_event *event = event_at(counter);

	return (int)BPF_CORE_READ(event, state) < PERF_EVENT_STATE_INACTIVE;
}

/*
 * A global function is verified once, whatever calls it. Returns 1 if the event is dead, as it is
 * on a CPU that has been offline; the time then counts as waiting, which shows the gap.
 */
__noinline int take_gain(__u32 index, __u32 cpu, __u64 passed_ns)
{
	struct cpu_state *state = element(&cpu_states, 0);
	struct bpf_perf_event_value now;

	if (!state || index >= SHARE_EVENT_LIMIT)
		return 0;

	struct bpf_perf_event_value *last = &state->last[index];
	struct share_total *gain = &state->gains[index];

	__u32 counter = cpu * event_count + index;
	bool is_unreadable = !read_counter(state, counter, &now);
	/* Times that stand still prove nothing, since an unstable clock does that too. */
	bool is_dead = is_unreadable || (now.enabled == last->enabled && is_switched_off(counter));

	if (is_dead || reviving_cpu == cpu + 1) {
		/* A CPU that is offline seems to stay in a kernel thread, and nothing is missed. */
		*gain = (struct share_total){ .waiting_ns =
						      state->in_kernel_thread ? 0 : passed_ns };
	} else {
		gain->count = now.counter - last->counter;
		gain->running_ns = now.running - last->running;
		gain->waiting_ns = now.enabled - last->enabled - gain->running_ns;
	}
	if (!is_unreadable)
		*last = now;
	return is_dead;
}

static __always_inline void take_gains(struct cpu_state *state, __u32 cpu, __u64 passed_ns)
{
	__u32 dead = 0;

	if (lacks_read_value)
		state->perf_clock_ns = read_perf_clock(cpu);
	for (__u32 i = 0; i < event_count; i++)
		dead += take_gain(i, cpu, passed_ns);
	if (dead == event_count && state->stamp_ns - state->called_ns > CALL_INTERVAL_NS) {
		state->called_ns = state->stamp_ns;
		call_leader(cpu);
	}
}
