/*
 * The stacks below the function make a tree for each state, without the kernel's frames. A cause is
 * a branch of that which holds much of the extra time, followed inwards until that time scatters.
 */
#include "views/calls/causes.h"

#include "base/index.h"

/* Of the extra time in its state: what a branch must have to be a cause of its own. */
#define BRANCH_SHARE 0.12
/* Of the extra time that is the calls' own. On a busy machine, preemption would hide all else. */
#define LISTED_SHARE 0.02
/* Of all the extra time: the least that is taken for their own. */
#define OWN_SHARE 0.1
/* A frame that has less than this in typical calls is where the slow ones go their own way. */
#define COMMON_SHARE 0.2
#define UNMAPPED UINT32_MAX

enum state {
	STATE_RUNNING,
	STATE_BLOCKED,
	STATE_PREEMPTED,
	STATE_COUNT
};

/* The first of them are the roots, one for each state. */
struct cause_branch {
	uint32_t parent;
	const struct call_node *frame;
	enum state state;
	/* With all below it: the mean of a typical call, and the sum of the slow ones. */
	double typical_ns, slow_ns;
	/* The branch whose cause it counts for. */
	uint32_t owner;
	/* For an owner. */
	double own_typical_ns, own_slow_ns;
	uint32_t calls, last_call;
};

struct cause_finder {
	const struct call_report *report;
	const struct timed_function *function;
	VEC(struct cause_branch) branches;
	struct quad_map branch_index;
	/* By the report's node. */
	u32_vec branch_of;
	VEC(const struct call_node *) path;
};

static enum state state_of(const struct call_node *leaf)
{
	return leaf->type.marker == MARKER_BLOCKED     ? STATE_BLOCKED
	       : leaf->type.marker == MARKER_PREEMPTED ? STATE_PREEMPTED
						       : STATE_RUNNING;
}

/* After a tail call the function is not on the stack, and all of that is taken. */
static struct sonde_error *find_branch(struct cause_finder *finder, uint32_t leaf, uint32_t *branch)
{
	const struct call_node *nodes = finder->report->nodes.items;
	size_t below = SIZE_MAX;

	*branch = finder->branch_of.items[leaf];
	if (*branch != UNMAPPED)
		return NULL;

	bool is_kernels = false;

	for (uint32_t node = leaf; nodes[node].parent; node = nodes[node].parent)
		is_kernels |= nodes[node].in_kernel &&
			      timed_function_is_called(finder->function, nodes[node].name);
	finder->path.count = 0;
	for (uint32_t node = leaf; node; node = nodes[node].parent) {
		/* Each depth of a recursion would be a cause of its own. */
		if (nodes[node].name == nodes[nodes[node].parent].name)
			continue;
		if (timed_function_is_called(finder->function, nodes[node].name))
			below = MIN(below, finder->path.count);
		else if ((is_kernels || !nodes[node].in_kernel) &&
			 nodes[node].type.marker != MARKER_NOT_SAMPLED)
			TRY(vec_push(&finder->path, &nodes[node]));
	}
	*branch = state_of(&nodes[leaf]);
	/* Where a thread was preempted is chance. */
	for (size_t i = *branch == STATE_PREEMPTED ? 0 : MIN(below, finder->path.count); i--;) {
		struct cause_branch child = { *branch, finder->path.items[i],
					      state_of(&nodes[leaf]) };
		struct quad key = { (uintptr_t)child.frame->name, child.parent };

		TRY_INDEX(quad_map, &finder->branch_index, key, &finder->branches, branch, child);
	}
	finder->branch_of.items[leaf] = *branch;
	return NULL;
}

static bool is_typical(const struct cause_finder *finder, const struct kept_call *kept,
		       uint64_t limit_ns)
{
	return &finder->report->functions.items[kept->call.function] == finder->function &&
	       kept->is_fair && kept->call.duration_ns <= limit_ns;
}

static uint64_t slow_limit_ns(const struct call_report *report,
			      const struct timed_function *function)
{
	return report->options.slower_than_ns
		       ?: MAX(2 * latencies_percentile(&function->latencies, 50),
			      latencies_percentile(&function->latencies, 95));
}

size_t causes_count_slow(const struct call_report *report, const struct timed_function *function)
{
	uint64_t limit_ns = slow_limit_ns(report, function);

	return PARTITION_POINT(i, function->slowest.count,
			       report->kept.items[function->slowest.items[i]].call.duration_ns >=
				       limit_ns);
}

/* The samples of many short calls are a fair guide to where they ran, but not to for how long. */
static struct sonde_error *weigh_typical(struct cause_finder *finder)
{
	const struct call_report *report = finder->report;
	uint64_t limit_ns = MIN(slow_limit_ns(report, finder->function) - 1,
				latencies_percentile(&finder->function->latencies, 75));
	double count = 0, running_ns = 0, sampled_ns = 0;
	uint32_t branch;

	vec_for_each (kept, &report->kept) {
		count += is_typical(finder, kept, limit_ns);
		running_ns +=
			is_typical(finder, kept, limit_ns) ? (double)kept_call_running_ns(kept) : 0;
	}
	vec_for_each (share, &report->shares)
		if (is_typical(finder, &report->kept.items[share->call], limit_ns) &&
		    state_of(&report->nodes.items[share->node]) == STATE_RUNNING)
			sampled_ns += (double)share->sampled_ns;
	vec_for_each (share, &report->shares) {
		if (!share->sampled_ns ||
		    !is_typical(finder, &report->kept.items[share->call], limit_ns))
			continue;
		TRY(find_branch(finder, share->node, &branch));
		finder->branches.items[branch].typical_ns +=
			(double)share->sampled_ns / count *
			(state_of(&report->nodes.items[share->node]) ? 1 : running_ns / sampled_ns);
	}
	if (count && !sampled_ns)
		finder->branches.items[STATE_RUNNING].typical_ns = running_ns / count;
	for (size_t i = finder->branches.count; i-- > STATE_COUNT;)
		finder->branches.items[finder->branches.items[i].parent].typical_ns +=
			finder->branches.items[i].typical_ns;
	return NULL;
}

struct sonde_error *cause_finder_new(const struct call_report *report,
				     const struct timed_function *function,
				     struct cause_finder **result)
{
	CLEANUP(cause_finder_freep) struct cause_finder *finder = malloc(sizeof(*finder));

	if (!finder)
		return error_no_memory();
	*finder = (struct cause_finder){ report, function };
	TRY(vec_resize(&finder->branches, STATE_COUNT));
	TRY(vec_resize(&finder->branch_of, report->nodes.count));
	vec_for_each (branch, &finder->branch_of)
		*branch = UNMAPPED;
	TRY(weigh_typical(finder));
	*result = TAKE(finder);
	return NULL;
}

void cause_finder_free(struct cause_finder *finder)
{
	vec_free(&finder->branches);
	quad_map_free(&finder->branch_index);
	vec_free(&finder->branch_of);
	vec_free(&finder->path);
	free(finder);
}

static struct sonde_error *weigh_slow(struct cause_finder *finder, const uint32_t *calls,
				      size_t count)
{
	const struct call_report *report = finder->report;
	uint32_t branch;

	vec_for_each (each, &finder->branches)
		*each = (struct cause_branch){ each->parent, each->frame, each->state,
					       each->typical_ns };
	for (size_t i = 0; i < count; i++) {
		const struct kept_call *kept = &report->kept.items[calls[i]];

		for (uint32_t at = kept->first_share; at < kept->first_share + kept->share_count;
		     at++) {
			TRY(find_branch(finder, report->shares.items[at].node, &branch));
			finder->branches.items[branch].slow_ns +=
				(double)report->shares.items[at].time_ns;
		}
	}
	for (size_t i = finder->branches.count; i-- > STATE_COUNT;)
		finder->branches.items[finder->branches.items[i].parent].slow_ns +=
			finder->branches.items[i].slow_ns;
	return NULL;
}

/* Each branch that holds enough is a cause, less those below it that are causes themselves. */
static void choose_owners(struct cause_finder *finder, double count, double listed_ns)
{
	struct cause_branch *branches = finder->branches.items;

	for (uint32_t i = 0; i < finder->branches.count; i++) {
		struct cause_branch *branch = &branches[i], *parent = &branches[branch->parent];
		const struct cause_branch *root = &branches[branch->state];
		double least_ns =
			MAX(BRANCH_SHARE * (root->slow_ns - count * root->typical_ns), listed_ns);
		bool is_root = i < STATE_COUNT;

		if (!is_root && (parent->owner != branch->parent ||
				 branch->slow_ns - count * branch->typical_ns < least_ns)) {
			branch->owner = parent->owner;
			continue;
		}
		branch->owner = i;
		branch->own_slow_ns = branch->slow_ns;
		branch->own_typical_ns = branch->typical_ns;
		if (!is_root) {
			parent->own_slow_ns -= branch->slow_ns;
			parent->own_typical_ns -= branch->typical_ns;
		}
	}
}

static void count_calls(struct cause_finder *finder, const uint32_t *calls, size_t count)
{
	const struct call_report *report = finder->report;
	struct cause_branch *branches = finder->branches.items;

	for (uint32_t i = 0; i < count; i++) {
		const struct kept_call *kept = &report->kept.items[calls[i]];

		for (uint32_t at = kept->first_share; at < kept->first_share + kept->share_count;
		     at++) {
			const struct call_share *share = &report->shares.items[at];
			struct cause_branch *owner =
				&branches[branches[finder->branch_of.items[share->node]].owner];

			/* A trace of it does not make a call one of those that it slowed. */
			if (owner->last_call != i + 1 &&
			    share->time_ns * kept->share_count * 10 >= kept->call.duration_ns) {
				owner->last_call = i + 1;
				owner->calls++;
			}
		}
	}
}

static struct sonde_error *add_cause(const struct cause_finder *finder, uint32_t index,
				     double count, struct causes *causes)
{
	static const char *const states[] = { "running", "blocked", "preempted" };
	const struct cause_branch *branches = finder->branches.items, *owner = &branches[index];
	uint32_t calls = MAX(owner->calls, 1U);

	TRY(vec_push(&causes->list,
		     (struct cause){ .extra_ns = (uint64_t)(owner->own_slow_ns -
							    count * owner->own_typical_ns),
				     .calls = calls,
				     .slow_ns = (uint64_t)(owner->own_slow_ns / calls),
				     .typical_ns = (uint64_t)MAX(owner->own_typical_ns, 0) }));

	struct cause *cause = vec_last(&causes->list);
	bool is_common = false;

	for (; index >= STATE_COUNT; index = branches[index].parent) {
		const struct cause_branch *branch = &branches[index];

		is_common |= cause->path.count &&
			     count * branch->typical_ns > COMMON_SHARE * branch->slow_ns;
		cause->common_count += is_common;
		TRY(vec_splice(&cause->path, 0, 0, &(struct cause_frame){ branch->frame }, 1));
	}
	cause->state = states[index];
	return NULL;
}

static int compare_causes(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return COMPARE(b->extra_ns, a->extra_ns) ?: strcmp(a->state, b->state);
}

struct sonde_error *causes_find(struct cause_finder *finder, const uint32_t *calls, size_t count,
				struct causes *causes)
{
	double extra_ns = 0;

	TRY(weigh_slow(finder, calls, count));
	for (size_t i = 0; i < STATE_COUNT; i++)
		extra_ns += finder->branches.items[i].slow_ns -
			    (double)count * finder->branches.items[i].typical_ns;
	if (extra_ns < 1)
		return NULL;
	causes->extra_ns = (uint64_t)extra_ns;

	const struct cause_branch *preempted = &finder->branches.items[STATE_PREEMPTED];
	double preempted_ns = MAX(preempted->slow_ns - (double)count * preempted->typical_ns, 0);
	double listed_ns = LISTED_SHARE * MAX(extra_ns - preempted_ns, OWN_SHARE * extra_ns);

	choose_owners(finder, (double)count, listed_ns);
	count_calls(finder, calls, count);
	for (uint32_t i = 0; i < finder->branches.count; i++) {
		const struct cause_branch *branch = &finder->branches.items[i];

		if (branch->owner == i &&
		    branch->own_slow_ns - (double)count * branch->own_typical_ns >= listed_ns)
			TRY(add_cause(finder, i, (double)count, causes));
	}
	vec_sort(&causes->list, compare_causes);
	causes_choose_frames(causes);

	/* Elsewhere the slow calls may have spent less than typical ones. */
	uint64_t sum_ns = 0;

	vec_for_each (cause, &causes->list)
		sum_ns += cause->extra_ns;
	causes->extra_ns = MAX(causes->extra_ns, sum_ns);
	return NULL;
}

void causes_free(struct causes *causes)
{
	vec_for_each (cause, &causes->list)
		vec_free(&cause->path);
	vec_free(&causes->list);
}
