/*
 * Shares one set of per-CPU counters out among everything that is watched.
 *
 * Each CPU keeps a list of the accounts that its running task counts towards. Whenever that list
 * may change, or someone wants to read, the CPU settles: it adds what the counters have gained to
 * each account on the list, and makes the list anew.
 */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "share/bpf/kernel.h"
#include "share/maps.h"

char licence[] SEC("license") = "Dual MIT/GPL";

/* How often a CPU whose events have died asks for new ones. */
#define CALL_INTERVAL_NS 10000000
#define LIST_LIMIT (SHARE_CGROUP_LIMIT + SHARE_TREES_PER_TASK)

/* Fixed before loading, so that the verifier knows how large accounts and seats are. */
const volatile __u32 event_count;
const volatile bool follows_cgroup_v1;
const volatile bool is_arm64;

/* The leader's. */
struct share_tree trees[SHARE_TREE_LIMIT];
bool watches_cgroups;
/* The number plus one of a CPU whose events are being replaced by ones that start from zero. */
__u32 reviving_cpu;
/* How many watched cgroups have an ID with each remainder. Most lookups end at a zero here. */
__u16 cgroup_filter[SHARE_FILTER_SIZE];

/* Shows the leader that the hook on changes to the registers works. */
bool hook_has_run;

/* A map's address is no number to the verifier until it has been through memory. */
static void *volatile counters_address;

struct cpu_state {
	/* Set while settling, against the interrupt that runs a flush. */
	bool is_busy;
	bool in_kernel_thread;
	/* The index plus one of the running thread's seat, or 0. */
	__u32 seat;
	__u32 tid;
	/* How often the kernel has moved or reloaded one of the registers. */
	__u32 disturbances;
	__u64 stamp_ns, called_ns;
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

/* Only an atomic operation whose result is used orders the accesses around it. */
static __always_inline void increment_in_order(__u64 *value)
{
	__u64 before = __sync_fetch_and_add(value, 1);

	barrier_var(before);
}

static __always_inline struct perf_event *event_at(__u32 counter)
{
	struct bpf_event_entry *entry;

	counters_address = &counters;
	bpf_probe_read_kernel(&entry, sizeof(void *),
			      ((struct bpf_array *)counters_address)->ptrs + counter);
	return BPF_CORE_READ(entry, event);
}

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
	bool is_unreadable = bpf_perf_event_read_value(&counters, counter, &now, sizeof(now));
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

	for (__u32 i = 0; i < event_count; i++)
		dead += take_gain(i, cpu, passed_ns);
	if (dead == event_count && state->stamp_ns - state->called_ns > CALL_INTERVAL_NS) {
		state->called_ns = state->stamp_ns;
		call_leader(cpu);
	}
}

static __always_inline void credit_account(const struct cpu_state *state, __u32 index)
{
	struct share_account *account = element(&accounts, index);

	if (!account)
		return;
	increment_in_order(&account->begun);
	for (__u32 i = 0; i < event_count; i++) {
		__sync_fetch_and_add(&account->totals[i].count, state->gains[i].count);
		__sync_fetch_and_add(&account->totals[i].running_ns, state->gains[i].running_ns);
		if (state->gains[i].waiting_ns)
			__sync_fetch_and_add(&account->totals[i].waiting_ns,
					     state->gains[i].waiting_ns);
	}
	increment_in_order(&account->ended);
}

static long credit_listed(__u64 position, struct cpu_state **state)
{
	position = (__u32)position;
	barrier_var(position);
	if (position < LIST_LIMIT)
		credit_account(*state, (*state)->list[position]);
	return 0;
}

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

static __always_inline void list_account(struct cpu_state *state, __u32 account)
{
	__u64 position = state->listed;

	barrier_var(position);
	if (position < LIST_LIMIT) {
		state->list[position] = account;
		state->listed++;
	}
}

struct ascent {
	struct cpu_state *state;
	struct cgroup *cgroup;
};

static long list_ancestor(__u64 step __attribute__((unused)), struct ascent *ascent)
{
	__u64 id = ascent->cgroup->kn->id;
	const __u32 *account =
		cgroup_filter[id % SHARE_FILTER_SIZE] ? bpf_map_lookup_elem(&cgroups, &id) : NULL;

	if (account)
		list_account(ascent->state, *account);
	if (!ascent->cgroup->level)
		return 1;
	ascent->cgroup = ascent->cgroup->self.parent->cgroup;
	return 0;
}

static __always_inline struct cgroup *cgroup_of(const struct task_struct *task)
{
	struct cgroup_subsys_state *const *controllers = task->cgroups->subsys;

	if (!follows_cgroup_v1)
		return task->cgroups->dfl_cgrp;
	return controllers[bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id)]->cgroup;
}

static __always_inline void list_cgroups(struct cpu_state *state, const struct task_struct *task)
{
	struct ascent ascent = { state };

	state->listed = 0;
	if (!watches_cgroups) {
		state->cgroup_id = 0;
		return;
	}
	ascent.cgroup = cgroup_of(task);

	__u64 id = ascent.cgroup->kn->id;

	if (id != state->cgroup_id) {
		bpf_loop(ascent.cgroup->level + 1, list_ancestor, &ascent, 0);
		state->cgroup_id = id;
		state->cgroups_listed = state->listed;
	}
	state->listed = state->cgroups_listed;
}

struct token_walk {
	struct cpu_state *state;
	struct share_task *task;
	/* For a fork, the child's entry. Null if it could not be made. */
	struct share_task *child;
};

/* Null if the tree has gone. */
static __always_inline struct share_tree *tree_at(const struct share_task *task, __u64 position)
{
	__u32 token = task->tokens[position % SHARE_TREES_PER_TASK];
	struct share_tree *tree = &trees[SHARE_TOKEN_INDEX(token)];

	if (tree->token != token)
		tree = NULL;
	/* Makes the caller test the pointer, which the verifier follows, and not the tokens. */
	barrier_var(tree);
	return tree;
}

static __always_inline __u32 account_of(const struct share_tree *tree)
{
	return SHARE_TREE_ACCOUNTS + SHARE_TOKEN_INDEX(tree->token);
}

static long list_tree(__u64 position, struct token_walk *walk)
{
	const struct share_tree *tree = tree_at(walk->task, position);

	if (tree && !tree->waits_for_exec)
		list_account(walk->state, account_of(tree));
	return 0;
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

/* @task runs from here on. With @recheck_cgroups, even those of the same cgroup are looked up. */
static __always_inline bool settle(const struct task_struct *task, bool recheck_cgroups)
{
	struct cpu_state *state = element(&cpu_states, 0);

	if (!state || state->is_busy)
		return false;
	state->is_busy = true;
	barrier();

	__u32 disturbances = state->disturbances;
	__u32 cpu = bpf_get_smp_processor_id();
	__u64 now_ns = bpf_ktime_get_ns();
	__u64 passed_ns = state->stamp_ns ? now_ns - state->stamp_ns : 0;
	struct token_walk walk = { state };

	state->stamp_ns = now_ns;
	take_gains(state, cpu, passed_ns);
	credit_account(state, SHARE_CPU_ACCOUNTS + cpu);
	if (state->listed)
		bpf_loop(state->listed, credit_listed, &walk.state, 0);
	credit_seat(state, passed_ns);

	if (recheck_cgroups)
		state->cgroup_id = 0;
	list_cgroups(state, task);

	__u32 last_seat = state->seat;

	state->tid = task->pid;
	state->in_kernel_thread = !task->mm;
	state->seat = 0;
	walk.task = element(&tasks, state->tid);
	if (walk.task) {
		state->seat = walk.task->seat;
		bpf_loop(walk.task->token_count, list_tree, &walk, 0);
	}
	if (state->seat)
		publish_seat(state, task, cpu, state->seat == last_seat, disturbances);

	barrier();
	state->is_busy = false;
	return true;
}

struct switch_arguments {
	__u64 preempt;
	struct task_struct *previous, *next;
};

SEC("tp_btf/sched_switch")
int sonde_switch(const struct switch_arguments *arguments)
{
	settle(arguments->next, false);
	return 0;
}

/* Readers may run this one, so it takes no arguments and changes no outcome. */
SEC("raw_tp")
int sonde_flush(void *context __attribute__((unused)))
{
	const struct task_struct *task = bpf_get_current_task_btf();

	return settle(task, true) ? task->pid : SHARE_FLUSH_BUSY;
}

static long inherit_tree(__u64 position, struct token_walk *walk)
{
	const struct share_tree *tree = tree_at(walk->task, position);
	struct share_task *child = walk->child;

	if (!tree || !tree->inherit)
		return 0;
	if (child) {
		child->tokens[child->token_count++ % SHARE_TREES_PER_TASK] = tree->token;
		return 0;
	}

	struct share_account *account = element(&accounts, account_of(tree));
	if (account)
		__sync_fetch_and_add(&account->lost_tasks, 1);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(sonde_fork, struct task_struct *parent, struct task_struct *child)
{
	static const struct share_task empty;
	struct token_walk walk = { .task = element(&tasks, parent->pid) };
	__u32 tid = child->pid;

	/* The leader may have been asked to watch this ID just after its last owner had exited. */
	bpf_map_delete_elem(&tasks, &tid);
	if (!walk.task || !walk.task->token_count)
		return 0;
	bpf_map_update_elem(&tasks, &tid, &empty, BPF_NOEXIST);
	walk.child = element(&tasks, tid);
	bpf_loop(walk.task->token_count, inherit_tree, &walk, 0);
	if (walk.child && !walk.child->token_count)
		bpf_map_delete_elem(&tasks, &tid);
	return 0;
}

static long start_tree(__u64 position, struct token_walk *walk)
{
	struct share_tree *tree = tree_at(walk->task, position);

	if (tree)
		tree->waits_for_exec = false;
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(sonde_exec, struct task_struct *task, int old_tid)
{
	struct token_walk walk = { .task = element(&tasks, old_tid) };
	__u32 tid = task->pid, old_key = old_tid;

	if (!walk.task)
		return 0;
	bpf_loop(walk.task->token_count, start_tree, &walk, 0);
	walk.task->seat = 0;
	/* A thread that is not the first takes over the ID of its process. */
	if (tid != old_key) {
		bpf_map_update_elem(&tasks, &tid, walk.task, BPF_ANY);
		bpf_map_delete_elem(&tasks, &old_key);
	}
	settle(task, false);
	return 0;
}

/* Settling here, and not at its last switch, lets whoever waits for a task see all of it. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(sonde_exit, struct task_struct *task)
{
	__u32 tid = task->pid;

	if (bpf_map_delete_elem(&tasks, &tid) == 0)
		settle(task, false);
	return 0;
}

/* What has been moved may be running on another CPU, which only the leader can interrupt. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(sonde_move)
{
	if (watches_cgroups) {
		settle(bpf_get_current_task_btf(), true);
		call_leader(SHARE_CALL_FLUSH);
	}
	return 0;
}

/*
 * Every PMU driver announces it here when an event gains, loses or changes its register, or has it
 * reloaded after an overflow. The counters cannot be read in the middle of that, so the thread is
 * only told to ask again.
 */
static __always_inline int note_disturbance(__u64 event)
{
	struct cpu_state *state = element(&cpu_states, 0);

	if (!hook_has_run)
		hook_has_run = true;
	if (!state || !(state->seat || state->is_busy))
		return 0;
	for (__u32 i = 0; i < event_count; i++) {
		/* While settling, the events may not be known yet. */
		if ((__u64)state->events[i] != event && !state->is_busy)
			continue;

		struct share_seat *seat = element(&seats, state->seat - 1);

		state->disturbances++;
		if (seat) {
			seat->is_stale = true;
			seat->sequence++;
		}
		break;
	}
	return 0;
}

SEC("fentry/perf_event_update_userpage")
int sonde_fentry(const __u64 *arguments)
{
	return note_disturbance(arguments[0]);
}

SEC("kprobe/perf_event_update_userpage")
int sonde_kprobe(const void *registers)
{
	if (is_arm64)
		return note_disturbance(
			BPF_CORE_READ((struct pt_regs___arm64 *)registers, regs[0]));
	return note_disturbance(BPF_CORE_READ((struct pt_regs___x86_64 *)registers, di));
}
