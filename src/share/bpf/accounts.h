/* Listing the accounts that a task counts towards, by cgroup and by tree, and crediting them. */
#pragma once

#include "share/bpf/state.h"

/* Only an atomic operation whose result is used orders the accesses around it. */
static __always_inline void increment_in_order(__u64 *value)
{
	__u64 before = __sync_fetch_and_add(value, 1);

	barrier_var(before);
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
