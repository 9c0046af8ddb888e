/*
 * Shares one set of per-CPU counters out among everything that is watched.
 *
 * Each CPU keeps a list of the accounts that its running task counts towards. Whenever that list
 * may change, or someone wants to read, the CPU settles: it adds what the counters have gained to
 * each account on the list, and makes the list anew.
 */
#include "share/bpf/accounts.h"
#include "share/bpf/seat.h"

#include <bpf/bpf_tracing.h>

char licence[] SEC("license") = "Dual MIT/GPL";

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
