#include "collect/calls.h"

#include "base/clock.h"
#include "capture/capture.h"
#include "collect/call_pairer.h"
#include "collect/call_probes.h"
#include "collect/kernel_calls.h"
#include "perfdata/framing.h"
#include "workload/loading.h"

/*
 * Probes may take a tenth of a thread's time. Beyond that they have an allowance, so that a short
 * run is timed whole, unless they take so much that the program all but stands still.
 */
#define ALLOWED_SHARE 0.08
#define ALLOWANCE_NS (400 * NS_PER_MS)
#define CRIPPLING_SHARE 0.5
#define CRIPPLING_NS (15 * NS_PER_MS)

/* Of that share, the most that sonde's own work counts for in a rest, which must come to an end. */
#define RESTING_SHARE (ALLOWED_SHARE / 2)

#define BURST_NS (4 * NS_PER_MS)
/* How long a burst's last calls are waited for. */
#define DRAIN_NS (50 * NS_PER_MS)
/* A hit may be in its ring this much later than its time says. */
#define SETTLE_NS (200 * NS_PER_US)
#define TIDY_NS NS_PER_SECOND

enum {
	/* A longer time between two hits is taken for a wait. */
	LONGEST_GAP_COSTS = 12,
	/* A static program relocates itself, within its first few system calls. */
	MAX_FURTHER_STOPS = 16,
	ROUND_MS = 1,
	/* No hits come meanwhile. */
	RESTING_ROUND_MS = 10,
};

const char *const calls_collector_names[3] = { "calls", "calls by breakpoint", "calls by uprobe" };

enum probing_pace {
	PACE_STEADY,
	PACE_BURST,
	/* Only exits are watched. */
	PACE_DRAINING,
	PACE_RESTING,
};

struct task_change {
	uint64_t time_ns;
	enum {
		CHANGE_FORK,
		CHANGE_END,
		CHANGE_MAPPING
	} kind;
	pid_t pid, parent_pid;
	/* Its path is owned. */
	struct mmap_record mapping;
};

struct calls {
	struct collector collector;
	struct calls_options options;
	struct planned_sites planned;
	const struct capture_options *capture;
	const struct meta *meta;
	struct call_probes *probes;
	struct kernel_calls *kernel;
	struct call_pairer pairer;
	probe_hit_vec hits;
	VEC(struct task_change) changes;
	bool is_loading;
	unsigned int further_stops;
	struct call_summary summary;

	enum probing_pace pace;
	uint64_t polled_ns, tidied_ns, pace_ends_ns;
	/* CPU time since the last poll, if the samples are of a clock. */
	uint64_t ran_ns;
	/* That of the polling thread, at the last poll in bursts. */
	uint64_t own_clock_ns;
	/* What the probes have cost the busiest threads beyond their share, and while crippling. */
	double debt_ns, crippled_ns;
};

static struct calls *calls_of(struct collector *collector)
{
	return container_of(collector, struct calls, collector);
}

static struct sonde_error *calls_open(struct collector *collector,
				      const struct capture_options *options,
				      const struct sampler *sampler UNUSED, struct meta *meta,
				      struct buffer *records UNUSED)
{
	struct calls *calls = calls_of(collector);
	struct site_finder *finder = calls->options.finder;

	calls->capture = options;
	calls->meta = meta;
	TRY(kernel_calls_open(calls->options.planned, options, &calls->kernel));
	/* Reading symbols takes long, and the rings would fill meanwhile. */
	vec_for_each (pid, &options->scope->pids)
		TRY(call_probes_add_process(calls->probes, *pid, &(bool){ false }));
	return options->scope->pids.count && finder->check ? finder->check(finder) : NULL;
}

static struct sonde_error *calls_start(struct collector *collector)
{
	struct calls *calls = calls_of(collector);

	calls->is_loading = calls->options.program && !scope_is_attached(calls->capture->scope) &&
			    loading_hold(calls->capture->workload, calls->options.program);
	calls->polled_ns = clock_monotonic_ns();
	/* These came before the sampling, and so cannot be explained. */
	TRY(probes_read(call_probes_get(calls->probes), &calls->hits, &(uint64_t){ 0 }));
	calls->hits.count = 0;
	return kernel_calls_start(calls->kernel);
}

static struct sonde_error *note_mapping(struct calls *calls, const struct record *record,
					uint64_t time_ns)
{
	struct task_change change = { time_ns, CHANGE_MAPPING };

	TRY(record_decode_mmap(record, &change.mapping));
	TRY(vec_reserve(&calls->changes, 1));
	change.mapping.path = strdup(change.mapping.path);
	return change.mapping.path ? vec_push(&calls->changes, change) : error_no_memory();
}

static bool is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
}

static struct sonde_error *note_sample(struct calls *calls, const struct record *record)
{
	struct sample sample;

	TRY(record_decode_sample(calls->meta, record, &sample));
	if (sample.origin.event == 0)
		calls->ran_ns += sample.period;
	return NULL;
}

static struct sonde_error *calls_follow(struct collector *collector, const struct record *record)
{
	struct calls *calls = calls_of(collector);
	struct task_record task;
	struct origin origin;

	if (record->type == PERF_RECORD_SAMPLE)
		return note_sample(calls, record);
	if (record_is_switch(record))
		return NULL;
	TRY(record_decode_origin(calls->meta, record, &origin));
	if (record->type == PERF_RECORD_MMAP2)
		return note_mapping(calls, record, origin.time_ns);
	if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		return vec_push(&calls->changes,
				(struct task_change){ origin.time_ns, CHANGE_END, origin.pid });
	if (record->type != PERF_RECORD_FORK && record->type != PERF_RECORD_EXIT)
		return NULL;
	TRY(record_decode_task(record, &task));
	if (task.pid != task.tid)
		return NULL;
	return vec_push(
		&calls->changes,
		(struct task_change){ task.time_ns,
				      record->type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_END,
				      task.pid, task.parent_pid });
}

static struct sonde_error *apply_change(struct calls *calls, const struct task_change *change)
{
	bool is_new = false;

	if (change->kind != CHANGE_MAPPING)
		call_probes_forget(calls->probes, change->pid, change->time_ns);
	if (change->kind == CHANGE_FORK)
		return call_probes_note_fork(calls->probes, change->parent_pid, change->pid,
					     change->time_ns);
	if (change->kind == CHANGE_END)
		return NULL;
	notes_demote(calls->options.notes,
		     call_probes_add_mapping(calls->probes, &change->mapping, &is_new));
	if (is_new && change->time_ns)
		calls->summary.late_ns =
			MAX(calls->summary.late_ns, clock_monotonic_ns() - change->time_ns);
	if (is_new && calls->pace > PACE_BURST)
		probes_switch(call_probes_get(calls->probes), TAG_ENTRIES, false);
	return NULL;
}

/* Both kinds start with their time. */
static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void drop_changes(struct calls *calls)
{
	vec_for_each (change, &calls->changes)
		free((char *)change->mapping.path);
	calls->changes.count = 0;
}

/* Beside Intel PT, records are on the trace's clock. The latest is then taken to be from now. */
static void align_changes(struct calls *calls)
{
	const struct perf_event_attr *attr = &calls->meta->events.items[0].attr;

	if (!calls->changes.count || (attr->use_clockid && attr->clockid == CLOCK_MONOTONIC))
		return;

	uint64_t shift_ns = clock_monotonic_ns() - vec_last(&calls->changes)->time_ns;

	vec_for_each (change, &calls->changes)
		change->time_ns += change->time_ns ? shift_ns : 0;
}

static struct sonde_error *apply_changes(struct calls *calls)
{
	vec_sort(&calls->changes, compare_times);
	align_changes(calls);
	vec_for_each (change, &calls->changes)
		TRY(apply_change(calls, change));
	drop_changes(calls);
	notes_demote(calls->options.notes,
		     call_probes_add_chosen(calls->probes, &calls->summary.late_ns));
	return NULL;
}

/* By the time between a thread's hits, as it may get only a part of a CPU. @latest has their
 * indexes. */
static struct sonde_error *weigh_hit(struct calls *calls, size_t index, struct index_map *latest)
{
	const struct probe_hit *hit = &calls->hits.items[index];
	const uint32_t *previous = index_map_find(latest, hit->tid);
	uint64_t cost_ns = calls->pairer.probe_cost_ns, gap_ns = LONGEST_GAP_COSTS * cost_ns;

	if (previous)
		gap_ns = MIN(gap_ns, hit->time_ns - calls->hits.items[*previous].time_ns);
	calls->crippled_ns =
		MAX(calls->crippled_ns + (double)cost_ns - CRIPPLING_SHARE * (double)gap_ns, 0);
	return index_map_set(latest, hit->tid, index);
}

/* Yields what the hits have cost each of their threads, on average. */
static struct sonde_error *pair_hits(struct calls *calls, uint64_t until_ns, double *cost_ns)
{
	struct probes *probes = call_probes_get(calls->probes);
	CLEANUP(index_map_free) struct index_map threads = { 0 };
	uint64_t lost = 0, unwatched;
	size_t count = 0;

	if (probes)
		TRY(probes_read(probes, &calls->hits, &lost));
	vec_sort(&calls->hits, compare_times);
	/* An end may be missing, and the next would be taken for it. */
	if (lost) {
		calls->summary.lost_hits += lost + calls->hits.count;
		*cost_ns = (double)(lost + calls->hits.count) * (double)calls->pairer.probe_cost_ns;
		calls->crippled_ns += *cost_ns;
		calls->hits.count = 0;
		return call_pairer_give_up(&calls->pairer, NO_PID);
	}
	for (; count < calls->hits.count && calls->hits.items[count].time_ns < until_ns; count++) {
		const struct probe_hit *hit = &calls->hits.items[count];

		TRY(weigh_hit(calls, count, &threads));
		TRY(call_pairer_add(&calls->pairer, hit, &unwatched));
		if (unwatched)
			TRY(call_probes_add_return(calls->probes, hit->pid, unwatched,
						   hit->tag >> TAG_FUNCTION_SHIFT));
	}
	/* Threads that take turns on few CPUs slow each other too. */
	*cost_ns = (double)count * (double)calls->pairer.probe_cost_ns /
		   (double)MAX(MIN(threads.count, calls->meta->cpus_online), 1U);
	return vec_splice(&calls->hits, 0, count, NULL, 0);
}

/* A uprobe is a trap even while it is off. */
static struct sonde_error *begin_bursts(struct calls *calls)
{
	calls->debt_ns = 0;
	calls->own_clock_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	if (calls->summary.method == PROBE_BREAKPOINT)
		return NULL;
	calls->hits.count = 0;
	TRY(call_pairer_give_up(&calls->pairer, NO_PID));

	struct sonde_error *error = call_probes_use_breakpoints(calls->probes);

	if (error && notes_demote(calls->options.notes,
				  error_wrap(error, "the calls are too frequent to go on timing")))
		return NULL;
	calls->summary.method = PROBE_BREAKPOINT;
	calls->summary.probe_cost_ns = calls->pairer.probe_cost_ns =
		probes_cost_ns(call_probes_get(calls->probes));
	return NULL;
}

static struct sonde_error *set_pace(struct calls *calls, enum probing_pace pace, uint64_t length_ns)
{
	struct probes *probes = call_probes_get(calls->probes);

	calls->pace = pace;
	calls->collector.round_ms = pace == PACE_RESTING ? RESTING_ROUND_MS : ROUND_MS;
	calls->pace_ends_ns = clock_monotonic_ns() + length_ns;
	if (probes && pace != PACE_DRAINING)
		probes_switch(probes, TAG_EXITS, pace == PACE_BURST);
	if (probes && pace != PACE_RESTING)
		probes_switch(probes, TAG_ENTRIES, pace == PACE_BURST);
	return pace == PACE_RESTING ? call_pairer_give_up(&calls->pairer, NO_PID) : NULL;
}

/* The share of @elapsed_ns that the polling has taken, on a CPU that the program may want. */
static double take_own_share(struct calls *calls, uint64_t elapsed_ns)
{
	uint64_t earlier_ns = calls->own_clock_ns;

	calls->own_clock_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	double share = (double)(calls->own_clock_ns - earlier_ns) / (double)MAX(elapsed_ns, 1U);

	return MIN(share, calls->pace == PACE_RESTING ? RESTING_SHARE : 1.0);
}

static void charge(struct calls *calls, uint64_t elapsed_ns, double cost_ns)
{
	uint64_t ran_ns = TAKE(calls->ran_ns);
	double own_share = 0;

	if (calls->pace != PACE_STEADY) {
		own_share = take_own_share(calls, elapsed_ns);
		/* A thread that gets a part of a CPU is slowed by as much more. */
		if (is_clock(&calls->meta->events.items[0].attr))
			elapsed_ns = MIN(ran_ns, 2 * elapsed_ns);
	}
	calls->debt_ns =
		MAX(calls->debt_ns + cost_ns - (ALLOWED_SHARE - own_share) * (double)elapsed_ns, 0);
}

static struct sonde_error *keep_pace(struct calls *calls, uint64_t elapsed_ns, double cost_ns)
{
	bool is_due = calls->polled_ns >= calls->pace_ends_ns;

	charge(calls, elapsed_ns, cost_ns);
	switch (calls->pace) {
	case PACE_STEADY:
		if (calls->debt_ns < ALLOWANCE_NS && calls->crippled_ns < CRIPPLING_NS)
			return NULL;
		TRY(begin_bursts(calls));
		return set_pace(calls, PACE_DRAINING, DRAIN_NS);
	case PACE_BURST:
		return is_due && calls->debt_ns ? set_pace(calls, PACE_DRAINING, DRAIN_NS) : NULL;
	case PACE_DRAINING:
		return is_due || !calls->pairer.open.count ? set_pace(calls, PACE_RESTING, 0)
							   : NULL;
	default:
		return calls->debt_ns ? NULL : set_pace(calls, PACE_BURST, BURST_NS);
	}
}

static struct sonde_error *observe_loading(void *context, pid_t pid, bool *is_done)
{
	struct calls *calls = context;

	TRY(call_probes_add_process(calls->probes, pid, &(bool){ false }));
	if (*is_done && call_probes_await_choice(calls->probes, pid))
		*is_done = ++calls->further_stops > MAX_FURTHER_STOPS;
	return NULL;
}

static uint64_t pass_time(struct calls *calls)
{
	uint64_t now_ns = clock_monotonic_ns(), elapsed_ns = now_ns - calls->polled_ns;

	calls->polled_ns = now_ns;
	calls->summary.whole_ns += elapsed_ns;
	if (calls->pace <= PACE_BURST && call_probes_get(calls->probes))
		calls->summary.watched_ns += elapsed_ns;
	return elapsed_ns;
}

/* Of @records, those from @first_byte on are this collector's. */
static struct sonde_error *tell_observer(struct calls *calls, struct buffer *records,
					 size_t first_byte)
{
	struct call_sink *observer = calls->options.observer;
	struct record record;

	if (!observer || records->bytes.count == first_byte)
		return NULL;
	TRY(buffer_check(records));

	struct cursor stream =
		cursor_over(records->bytes.items + first_byte, records->bytes.count - first_byte);

	while (framing_next(&stream, &record) == FRAMING_WHOLE)
		TRY(call_sink_take(observer, &record));
	return NULL;
}

static struct sonde_error *calls_poll(struct collector *collector, struct buffer *records,
				      bool *has_enough UNUSED)
{
	struct calls *calls = calls_of(collector);
	size_t first_byte = records->bytes.count;
	double cost_ns;

	if (TAKE(calls->is_loading))
		TRY(loading_follow(calls->capture->workload, observe_loading, calls));
	TRY(apply_changes(calls));

	uint64_t elapsed_ns = pass_time(calls);

	calls->pairer.records = records;
	TRY(pair_hits(calls, calls->polled_ns - SETTLE_NS, &cost_ns));
	TRY(kernel_calls_poll(calls->kernel, calls->polled_ns - SETTLE_NS, records,
			      &calls->summary.lost_hits));
	if (calls->polled_ns - calls->tidied_ns > TIDY_NS && call_probes_get(calls->probes) &&
	    !calls->hits.count) {
		probes_tidy(call_probes_get(calls->probes));
		calls->tidied_ns = calls->polled_ns;
	}
	TRY(keep_pace(calls, elapsed_ns, cost_ns));
	return tell_observer(calls, records, first_byte);
}

static struct sonde_error *calls_finish(struct collector *collector, struct buffer *records)
{
	struct calls *calls = calls_of(collector);
	size_t first_byte = records->bytes.count;

	if (call_probes_get(calls->probes))
		probes_switch(call_probes_get(calls->probes), TAG_ENTRIES | TAG_EXITS, false);
	pass_time(calls);
	calls->pairer.records = records;
	TRY(pair_hits(calls, UINT64_MAX, &(double){ 0 }));
	TRY(call_pairer_give_up(&calls->pairer, NO_PID));
	TRY(kernel_calls_finish(calls->kernel, records, &calls->summary.lost_hits));
	build_call_summary(records, &calls->summary);
	/* A command may run on, and a uprobe would still cost it time. */
	call_probes_free(TAKE(calls->probes));
	return tell_observer(calls, records, first_byte);
}

static struct sonde_error *let_go(void *context UNUSED, pid_t pid UNUSED, bool *is_done)
{
	*is_done = true;
	return NULL;
}

static void calls_close(struct collector *collector)
{
	struct calls *calls = calls_of(collector);

	if (calls->is_loading)
		error_discard(loading_follow(calls->capture->workload, let_go, NULL));
	call_probes_free(calls->probes);
	kernel_calls_close(calls->kernel);
	call_pairer_free(&calls->pairer);
	drop_changes(calls);
	vec_free(&calls->changes);
	vec_free(&calls->hits);
	free(calls);
}

struct sonde_error *calls_new(const struct calls_options *options, struct collector **collector)
{
	struct calls *calls = malloc(sizeof(*calls));

	if (!calls)
		return error_no_memory();
	*calls = (struct calls){ { calls_open, calls_start, calls_follow, calls_poll, calls_finish,
				   calls_close, .round_ms = ROUND_MS },
				 *options,
				 planned_sites_make(options->planned) };
	calls->options.finder = options->finder ?: &calls->planned.finder;

	struct sonde_error *error =
		call_probes_new(options->machine, options->method, calls->options.finder,
				options->notes, &calls->probes);

	if (error) {
		calls_close(&calls->collector);
		return error;
	}

	const struct probes *probes = call_probes_get(calls->probes);

	calls->summary =
		(struct call_summary){ probes_cost_ns(probes), .method = probes_method(probes) };
	calls->pairer = (struct call_pairer){ probes_arch(probes), probes_cost_ns(probes) };
	*collector = &calls->collector;
	return NULL;
}
