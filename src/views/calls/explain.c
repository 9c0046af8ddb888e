/* Putting a recording's samples and waits down to the calls that they fell in. */
#include "base/index.h"
#include "replay/sample_stream.h"
#include "views/calls/calls.h"

#define NO_CALL UINT32_MAX

enum {
	/* A quarter of an hour of calls, at the usual rate of samples. */
	MAX_MOMENTS = 1000000
};

struct explainer {
	struct call_report *report;
	/* For each kept call, the kept one that it was made in. */
	u32_vec parents;
	struct quad_map node_index;
	struct index_map share_index;
};

static void explainer_free(struct explainer *explainer)
{
	vec_free(&explainer->parents);
	quad_map_free(&explainer->node_index);
	index_map_free(&explainer->share_index);
}

static int compare_starts(const void *left, const void *right)
{
	const struct timed_call *a = left, *b = right;

	return COMPARE(a->tid, b->tid) ?: COMPARE(a->start_ns, b->start_ns);
}

static struct sonde_error *gather_calls(struct call_report *report)
{
	size_t count = 0;

	vec_for_each (function, &report->functions) {
		vec_for_each (call, &function->slow)
			TRY(vec_push(&report->kept, (struct kept_call){ *call, .is_slow = true }));
		vec_for_each (call, &function->fair)
			TRY(vec_push(&report->kept, (struct kept_call){ *call, .is_fair = true }));
		vec_free(&function->slow);
		vec_free(&function->fair);
	}
	vec_sort(&report->kept, compare_starts);
	vec_for_each (kept, &report->kept) {
		if (count && compare_starts(kept, &report->kept.items[count - 1]) == 0)
			report->kept.items[count - 1].is_slow =
				report->kept.items[count - 1].is_fair = true;
		else
			report->kept.items[count++] = *kept;
	}
	report->kept.count = count;
	return NULL;
}

static bool is_within(const struct timed_call *call, int32_t tid, uint64_t time_ns)
{
	return call->tid == tid && call->start_ns <= time_ns && time_ns < call->end_ns;
}

/* From the last call that started by then, or one of those that it was made in. */
static uint32_t find_enclosing(const struct explainer *explainer, uint32_t index, int32_t tid,
			       uint64_t time_ns)
{
	while (index != NO_CALL &&
	       !is_within(&explainer->report->kept.items[index].call, tid, time_ns))
		index = explainer->parents.items[index];
	return index;
}

static struct sonde_error *link_calls(struct explainer *explainer)
{
	vec_for_each (kept, &explainer->report->kept)
		TRY(vec_push(&explainer->parents,
			     find_enclosing(explainer, explainer->parents.count - 1, kept->call.tid,
					    kept->call.start_ns)));
	return NULL;
}

static struct sonde_error *descend(struct explainer *explainer, struct call_node child,
				   uint32_t *node)
{
	struct call_report *report = explainer->report;

	child.parent = *node;
	TRY(intern_string(&report->names, child.name, &child.name));
	if (child.dso)
		TRY(intern_string(&report->names, child.dso, &child.dso));

	struct quad key = { (uintptr_t)child.name, pair_key(*node, child.in_kernel) };

	TRY_INDEX(quad_map, &explainer->node_index, key, &report->nodes, node, child);
	return NULL;
}

static struct sonde_error *find_node(struct explainer *explainer, const struct named_sample *sample,
				     uint32_t *node)
{
	*node = 0;
	for (uint32_t level = sample->site_count; level--;) {
		const struct named_site *named = sample->sites[level];

		for (uint32_t i = named->names.frame_count; i--;)
			TRY(descend(explainer,
				    (struct call_node){ .name = named->names.frames[i].function,
							.in_kernel = named->site.in_kernel,
							.type = named->site.type,
							.dso = named->names.dso,
							.is_nameless =
								i + 1 == named->names.frame_count &&
								!site_is_resolved(&named->site) },
				    node));
	}
	return NULL;
}

static struct sonde_error *add_share(struct explainer *explainer, uint32_t call, uint32_t node,
				     uint64_t time_ns)
{
	struct call_report *report = explainer->report;
	uint32_t index;

	TRY_INDEX(index_map, &explainer->share_index, pair_key(call, node), &report->shares, &index,
		  (struct call_share){ call, node });
	report->shares.items[index].time_ns += time_ns;
	report->shares.items[index].sampled_ns += time_ns;
	return NULL;
}

static struct sonde_error *add_moment(struct call_report *report, struct call_moment moment)
{
	struct kept_call *kept = &report->kept.items[moment.call];

	if (!report->options.with_moments || !kept->is_listed)
		return NULL;
	if (report->moments.count < MAX_MOMENTS)
		return vec_push(&report->moments, moment);
	kept->cut_ns = MIN(kept->cut_ns ?: UINT64_MAX, moment.start_ns);
	return NULL;
}

static bool is_on_stack(const struct call_report *report, const struct timed_call *call,
			uint32_t node)
{
	const struct timed_function *function = &report->functions.items[call->function];

	while (node && !timed_function_is_called(function, report->nodes.items[node].name))
		node = report->nodes.items[node].parent;
	return node;
}

/* A short wait may have been lent the stack of a like one, which can be from outside the call. */
static bool is_foreign_wait(const struct call_report *report, const struct timed_call *call,
			    uint32_t leaf)
{
	const struct call_node *nodes = report->nodes.items;
	uint32_t root = leaf;

	while (nodes[root].parent)
		root = nodes[root].parent;
	if (!frame_is_wait(nodes[leaf].type) || nodes[root].type.marker == MARKER_TRUNCATED)
		return false;
	return root == leaf ||
	       (!(call->flags & CALL_MAY_LEAVE_STACK) && !is_on_stack(report, call, leaf));
}

static struct sonde_error *find_marker_node(struct explainer *explainer, uint32_t index,
					    struct call_node marker, uint32_t *node)
{
	const struct call_report *report = explainer->report;
	const char *function =
		report->functions.items[report->kept.items[index].call.function].name;

	*node = 0;
	TRY(descend(explainer, (struct call_node){ .name = function }, node));
	return descend(explainer, marker, node);
}

static struct call_node stackless_wait(struct frame_type type)
{
	enum wait_frame frame =
		type.marker == MARKER_BLOCKED ? WAIT_BLOCKED_NO_STACK : WAIT_PREEMPTED_NO_STACK;

	return (struct call_node){ .name = wait_frames[frame].name, .type = type };
}

/* A thread is on its CPU at each end of a call, so no wait reaches past one. */
static struct sonde_error *take_sample(struct explainer *explainer,
				       const struct named_sample *sample)
{
	struct call_report *report = explainer->report;
	struct interval wait = named_sample_interval(sample);
	struct timed_call moment = { wait.start_ns + wait.length_ns / 2,
				     .tid = sample->origin.tid };
	size_t past = PARTITION_POINT(i, report->kept.count,
				      compare_starts(&report->kept.items[i], &moment) <= 0);
	uint32_t index = find_enclosing(explainer, past - 1, moment.tid, moment.start_ns), leaf = 0;

	if (index != NO_CALL)
		TRY(find_node(explainer, sample, &leaf));
	for (; index != NO_CALL; index = find_enclosing(explainer, explainer->parents.items[index],
							moment.tid, moment.start_ns)) {
		struct kept_call *kept = &report->kept.items[index];
		uint64_t left_ns = kept_call_running_ns(kept);
		uint64_t time_ns = wait.length_ns ? MIN(wait.length_ns, left_ns) : sample->period;
		uint32_t node = leaf;

		/* While a goroutine waits, its thread does other things. */
		if (kept->call.flags & CALL_IS_GOROUTINE && !is_on_stack(report, &kept->call, leaf))
			continue;
		if (is_foreign_wait(report, &kept->call, leaf))
			TRY(find_marker_node(explainer, index,
					     stackless_wait(report->nodes.items[leaf].type),
					     &node));
		if (report->nodes.items[node].type.marker == MARKER_BLOCKED)
			kept->blocked_ns += time_ns;
		else if (report->nodes.items[node].type.marker == MARKER_PREEMPTED)
			kept->preempted_ns += time_ns;
		TRY(intern_string(&report->names, sample->task.comm, &kept->comm));
		TRY(add_share(explainer, index, node, time_ns));

		uint64_t length_ns =
			kept->call.flags & CALL_IS_GOROUTINE ? time_ns : wait.length_ns;

		TRY(add_moment(report,
			       (struct call_moment){ index, node, wait.start_ns, length_ns }));
	}
	return NULL;
}

static bool is_wait(const struct call_report *report, const struct call_share *share)
{
	return frame_is_wait(report->nodes.items[share->node].type);
}

static struct sonde_error *add_marker_share(struct explainer *explainer, uint32_t index,
					    struct call_node marker, uint64_t time_ns)
{
	uint32_t node;

	TRY(find_marker_node(explainer, index, marker, &node));
	return vec_push(&explainer->report->shares, (struct call_share){ index, node, time_ns });
}

/*
 * How long a call ran is known from its waits, and its samples tell only how that divides. A
 * goroutine's waits are not seen, so there it is the other way round.
 */
static struct sonde_error *settle_shares(struct explainer *explainer)
{
	const struct frame_definition *unsampled = &unsampled_frames[UNSAMPLED_PART_OF_PERIOD];
	struct call_report *report = explainer->report;
	CLEANUP(vec_free) u64_vec sampled = { 0 };

	TRY(vec_resize(&sampled, report->kept.count));
	vec_for_each (share, &report->shares)
		if (!is_wait(report, share))
			sampled.items[share->call] += share->time_ns;
	for (uint32_t i = 0; i < report->kept.count; i++) {
		struct kept_call *kept = &report->kept.items[i];
		uint64_t unseen_ns = kept_call_running_ns(kept) -
				     MIN(kept_call_running_ns(kept), sampled.items[i]);

		if (kept->call.flags & CALL_IS_GOROUTINE && unseen_ns > 2 * NS_PER_MS) {
			kept->blocked_ns += unseen_ns;
			TRY(add_marker_share(
				explainer, i,
				(struct call_node){
					.name = "[goroutine waits, or is on another thread]",
					.type = { FRAME_MARKER, MARKER_BLOCKED } },
				unseen_ns));
		}
		if (!sampled.items[i] && kept_call_running_ns(kept))
			TRY(add_marker_share(explainer, i,
					     (struct call_node){ .name = unsampled->name,
								 .type = unsampled->type },
					     kept_call_running_ns(kept)));
	}
	vec_for_each (share, &report->shares) {
		double running_ns = (double)kept_call_running_ns(&report->kept.items[share->call]);

		if (is_wait(report, share))
			share->sampled_ns = share->time_ns;
		else if (share->sampled_ns)
			share->time_ns = (uint64_t)(running_ns * (double)share->sampled_ns /
						    (double)sampled.items[share->call]);
	}
	return NULL;
}

static int compare_shares(const void *left, const void *right)
{
	const struct call_share *a = left, *b = right;

	if (a->call != b->call)
		return COMPARE(a->call, b->call);
	return COMPARE(b->time_ns, a->time_ns) ?: COMPARE(a->node, b->node);
}

static int compare_durations(const void *left, const void *right, void *context)
{
	const struct kept_call *kept = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(kept[b].call.duration_ns, kept[a].call.duration_ns) ?: COMPARE(a, b);
}

static struct sonde_error *rank_calls(struct call_report *report)
{
	struct kept_call *kept = report->kept.items;

	for (uint32_t i = 0; i < report->kept.count; i++)
		if (kept[i].is_slow)
			TRY(vec_push(&report->functions.items[kept[i].call.function].slowest, i));
	vec_for_each (function, &report->functions) {
		if (function->slowest.count)
			qsort_r(function->slowest.items, function->slowest.count, sizeof(uint32_t),
				compare_durations, kept);
		for (size_t i = 0; i < calls_listed_count(report, function); i++)
			kept[function->slowest.items[i]].is_listed = true;
	}
	return NULL;
}

static int compare_moments(const void *left, const void *right)
{
	const struct call_moment *a = left, *b = right;

	return COMPARE(a->call, b->call) ?: COMPARE(a->start_ns, b->start_ns);
}

static struct sonde_error *index_calls(struct call_report *report, const struct replay *threads)
{
	vec_sort(&report->moments, compare_moments);
	vec_sort(&report->shares, compare_shares);
	for (uint32_t i = report->shares.count; i--;) {
		struct kept_call *kept = &report->kept.items[report->shares.items[i].call];

		kept->first_share = i;
		kept->share_count++;
	}
	for (uint32_t i = 0; i < report->kept.count; i++) {
		struct kept_call *kept = &report->kept.items[i];
		const char *comm =
			replay_task(threads, kept->call.pid, kept->call.tid, MOMENT_LATEST).comm;

		TRY(intern_string(&report->names, kept->comm ?: comm ?: "", &kept->comm));
	}
	return NULL;
}

struct sonde_error *call_report_explain(struct call_report *report, struct recording *recording)
{
	const struct sample_options options = { .inline_frames = true };
	CLEANUP(explainer_free) struct explainer explainer = { report };
	CLEANUP(sample_stream_freep) struct sample_stream *stream = NULL;
	const struct named_sample *sample;

	TRY(gather_calls(report));
	TRY(rank_calls(report));
	TRY(link_calls(&explainer));
	TRY(vec_push(&report->nodes, (struct call_node){ .name = "" }));
	TRY(sample_stream_new(recording, &options, &stream));
	for (;;) {
		TRY(sample_stream_next(stream, &sample));
		if (!sample)
			break;
		TRY(take_sample(&explainer, sample));
	}
	TRY(sample_stream_assess(stream, &report->quality));
	TRY(settle_shares(&explainer));
	return index_calls(report, recording->replay);
}
