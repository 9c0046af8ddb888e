/* What the BPF program keeps: its settings, its maps and each CPU's state. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "share/bpf/kernel.h"
#include "share/maps.h"

#define LIST_LIMIT (SHARE_CGROUP_LIMIT + SHARE_TREES_PER_TASK)

/* Fixed before loading, so that the verifier knows how large accounts and seats are. */
const volatile __u32 event_count;
const volatile bool follows_cgroup_v1;
const volatile bool is_arm64;
/*
 * Linux 6.12.122 offers no bpf_perf_event_read_value(). There, `counters` also holds a cpu-clock
 * event for each CPU, from this index on.
 */
const volatile bool lacks_read_value;
const volatile __u32 first_clock;

/* The leader's. */
struct share_tree trees[SHARE_TREE_LIMIT];
bool watches_cgroups;
/* The number plus one of a CPU whose events are being replaced by ones that start from zero. */
__u32 reviving_cpu;
/* How many watched cgroups have an ID with each remainder. Most lookups end at a zero here. */
__u16 cgroup_filter[SHARE_FILTER_SIZE];

/* Shows the leader that the hook on changes to the registers works. */
bool hook_has_run;

struct cpu_state {
	/* Set while settling, against the interrupt that runs a flush. */
	bool is_busy;
	bool in_kernel_thread;
	/* The index plus one of the running thread's seat, or 0. */
	__u32 seat;
	__u32 tid;
	/* How often the kernel has moved or reloaded one of the registers. */
	__u32 disturbances;
	__u64 stamp_ns, called_ns, perf_clock_ns;
	struct bpf_perf_event_value last[SHARE_EVENT_LIMIT];
	struct share_total gains[SHARE_EVENT_LIMIT];
	struct perf_event *events[SHARE_EVENT_LIMIT];

	/* The list starts with the accounts of this cgroup and its ancestors. */
	__u64 cgroup_id;
	__u32 cgroups_listed;
	__u32 listed;
	__u16 list[LIST_LIMIT];
};

/* The leader sets the sizes that are left out. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(int));
} counters SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
} accounts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, SHARE_THREAD_LIMIT);
	__uint(key_size, sizeof(__u32));
} seats SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_state);
} cpu_states SEC(".maps");

/* From a cgroup's ID to its account. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, SHARE_CGROUP_LIMIT);
	__type(key, __u64);
	__type(value, __u32);
} cgroups SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, SHARE_TASK_LIMIT);
	__type(key, __u32);
	__type(value, struct share_task);
} tasks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 * 1024);
} calls SEC(".maps");

static __always_inline void *element(void *map, __u32 key)
{
	return bpf_map_lookup_elem(map, &key);
}

static __always_inline void call_leader(__u32 call)
{
	bpf_ringbuf_output(&calls, &call, sizeof(call), 0);
}
