/* The few fields of the kernel's types that the program reads. libbpf finds them at load time. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	int level;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

struct task_struct {
	int pid;
	struct sched_entity se;
	struct mm_struct *mm;
	struct css_set *cgroups;
};

typedef struct {
	long counter;
} atomic_long_t;

struct hw_perf_event {
	int idx;
	int event_base_rdpmc;
	atomic_long_t prev_count;
};

/* Those below these mean that the event will not run again by itself. */
enum perf_event_state {
	PERF_EVENT_STATE_INACTIVE,
	PERF_EVENT_STATE_ACTIVE,
};

/* Its events' timestamps are this far ahead of the CPU's clock. */
struct perf_event_context {
	__u64 timeoffset;
};

struct perf_event {
	enum perf_event_state state;
	int oncpu;
	__u64 total_time_enabled, total_time_running, tstamp;
	struct perf_event_context *ctx;
	struct hw_perf_event hw;
};

struct bpf_event_entry {
	struct perf_event *event;
};

struct bpf_array {
	struct bpf_event_entry *ptrs[1];
};

/* The mask came with the change that moved the cycle counter from index 0 to 31. */
struct arm_pmu {
	unsigned long cntr_mask[1];
};

struct pt_regs___x86_64 {
	unsigned long di;
};

struct pt_regs___arm64 {
	__u64 regs[1];
};

#pragma clang attribute pop

enum cgroup_subsys_id {
	perf_event_cgrp_id
};
