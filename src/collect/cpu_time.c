/*
 * Each of the first threads has a counter of task-clock, which all that it starts inherit. That is
 * exact, but only a sum. To share it out, the threads are asked for their own time in turn, and
 * what one uses between that and its exit stays in the sum. If none exits, their own word is
 * better: the counter also runs while a hypervisor holds the CPU, and through each switch to
 * another task.
 *
 * inherit_stat would report each exit, but takes one more event for each CPU in every fork, and the
 * kernel mixes its counts up when a parent and a child trade their events at a switch.
 */
#include "collect/cpu_time.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "capture/capture.h"
#include "capture/sampler.h"
#include "collect/own_cost.h"
#include "os/process.h"
#include "perfdata/build.h"
#include "perfdata/cpu_time.h"
#include "perfdata/wall_clock.h"

/* A process that is still there this long after its events went has not exited. */
#define EXIT_PATIENCE_NS (50 * NS_PER_MS)
/* A CPU cannot idle and wake again in this time. */
#define HANDOVER_NS (2 * NS_PER_US)
#define READING_INTERVAL_NS (10 * NS_PER_MS)

enum {
	READINGS_IN_A_ROUND = 8
};

struct counter {
	struct place place;
	/* What has been reported as some thread's. */
	uint64_t reported_ns;
	/* Some thread has gone, and taken the end of its time along. */
	bool has_rest;
	/* Whose the rest is. Either is NO_PID where that has more than one answer. */
	int32_t rest_pid, rest_tid;
};

struct thread {
	int32_t pid;
	uint32_t counter;
	/* What it had used before the recording, and when it was last asked. */
	uint64_t earlier_ns, time_ns;
	/* The periods of its samples since then. */
	uint64_t later_period;
};

DEFINE_MAP(thread_map, uint64_t, struct thread, hash_u64, equal_u64)

/* From a TID to the time of its exit. */
DEFINE_MAP(exit_map, uint64_t, uint64_t, hash_u64, equal_u64)

struct leaver {
	int32_t pid;
	uint64_t time_ns;
};

struct cpu_time {
	struct collector collector;
	const struct sampler *sampler;
	const struct meta *meta;
	uint32_t wait_stacks_event;
	/* 0 when attached to tasks that were running already. */
	pid_t command;
	/*
	 * The clock, and then any cycles that are sampled: a sampling event stops while throttled.
	 */
	struct event_list events;
	/* The places of these are the counters'. */
	struct event_fds fds;
	VEC(struct counter) counters;
	/* Those that have not exited, and those of them that are yet to be asked in this pass. */
	struct thread_map threads;
	int_vec unasked;
	/* Each CPU has its own ring, so a thread's exit can be read before its start. */
	struct exit_map early_exits;
	uint64_t asked_ns;
	/* Until then, each counter is its thread's alone. */
	bool has_seen_fork;
	struct recording_work work;
	uint64_t switched_out_ns;
	/* Facts that wait for the next round. */
	struct buffer reports;
	/* Processes whose events have gone, oldest first. */
	VEC(struct leaver) leavers;
};

static struct cpu_time *cpu_time_of(struct collector *collector)
{
	return container_of(collector, struct cpu_time, collector);
}

static const struct perf_event_attr *sampled_attr(const struct cpu_time *state)
{
	return &state->sampler->sampled.list->events.items[0].attr;
}

/* The clock runs on in the kernel, whatever is excluded. */
static struct sonde_error *add_counted_event(struct event_list *list, const struct event *sampled,
					     uint32_t type, uint64_t config)
{
	return vec_push(&list->events,
			(struct event){ sampled->name,
					.attr = { .type = type,
						  .config = config,
						  .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED |
								 PERF_FORMAT_TOTAL_TIME_RUNNING,
						  .disabled = 1,
						  .inherit = sampled->attr.inherit,
						  .enable_on_exec = sampled->attr.enable_on_exec,
						  .exclude_kernel = sampled->attr.exclude_kernel,
						  .exclude_hv = sampled->attr.exclude_hv,
						  .exclude_guest = sampled->attr.exclude_guest },
					.leader = list->events.count });
}

static struct sonde_error *open_counters(struct cpu_time *state, const struct places *threads)
{
	const struct event_list *sampled = state->sampler->sampled.list;

	TRY(add_counted_event(&state->events, sampled->events.items, PERF_TYPE_SOFTWARE,
			      PERF_COUNT_SW_TASK_CLOCK));
	vec_for_each (event, &sampled->events)
		if (event->attr.type != PERF_TYPE_SOFTWARE)
			TRY(add_counted_event(&state->events, event, event->attr.type,
					      event->attr.config));
	TRY(event_list_open(&state->events, threads, UNSUPPORTED_FAILS, NULL, &state->fds));
	vec_for_each (thread, &threads->list)
		TRY(vec_push(&state->counters, (struct counter){ *thread, .rest_pid = thread->pid,
								 .rest_tid = thread->tid }));
	return NULL;
}

static void switch_counters(struct cpu_time *state, unsigned long request)
{
	vec_for_each (fd, &state->fds.fds)
		if (*fd >= 0)
			ioctl(*fd, request, 0);
}

/*
 * The sum of the events from @first to before @end, scaled up for time in which none of them ran.
 */
static uint64_t read_total(const struct cpu_time *state, const struct counter *counter,
			   size_t first, size_t end)
{
	struct {
		uint64_t value, enabled_ns, running_ns;
	} count, sum = { 0 };

	for (size_t i = first; i < end; i++) {
		int fd = event_fd(&state->fds, i, counter - state->counters.items);

		if (fd < 0 || read(fd, &count, sizeof(count)) != sizeof(count))
			continue;
		sum.value += count.value;
		sum.enabled_ns = MAX(sum.enabled_ns, count.enabled_ns);
		sum.running_ns += count.running_ns;
	}
	if (!sum.running_ns)
		return 0;
	return (uint64_t)((double)sum.value * (double)sum.enabled_ns / (double)sum.running_ns);
}

static struct sonde_error *cpu_time_open(struct collector *collector,
					 const struct capture_options *options,
					 const struct sampler *sampler, struct meta *meta,
					 struct buffer *records UNUSED)
{
	struct cpu_time *state = cpu_time_of(collector);
	CLEANUP(places_free) struct places threads = { 0 };

	state->sampler = sampler;
	state->meta = meta;
	state->wait_stacks_event = wait_stacks_event(meta);
	state->command = scope_is_attached(options->scope) ? 0 : workload_pid(options->workload);

	TRY(scope_expand(options->scope, options->machine, workload_pid(options->workload),
			 THREAD_ON_ANY_CPU, &threads));

	struct sonde_error *error = open_counters(state, &threads);

	if (error)
		notes_demote(
			options->notes,
			error_wrap(error, "cannot count CPU time to check the samples against"));
	return NULL;
}

static struct sonde_error *cpu_time_start(struct collector *collector)
{
	struct cpu_time *state = cpu_time_of(collector);

	if (!sampled_attr(state)->enable_on_exec)
		switch_counters(state, PERF_EVENT_IOC_ENABLE);
	vec_for_each (counter, &state->counters) {
		struct thread thread = { counter->place.pid, counter - state->counters.items };

		thread_read_cpu_time(thread.pid, counter->place.tid, &thread.earlier_ns);
		TRY(thread_map_set(&state->threads, counter->place.tid, thread));
	}
	return NULL;
}

static bool ask_thread(struct thread *thread, int32_t tid)
{
	if (!thread_read_cpu_time(thread->pid, tid, &thread->time_ns))
		return false;
	thread->later_period = 0;
	return true;
}

static struct sonde_error *ask_in_turn(struct cpu_time *state)
{
	uint64_t now_ns = clock_monotonic_ns();

	if (!state->has_seen_fork || now_ns - state->asked_ns < READING_INTERVAL_NS)
		return NULL;
	state->asked_ns = now_ns;
	if (!state->unasked.count)
		map_for_each (entry, &state->threads)
			TRY(vec_push(&state->unasked, (int)entry->key));
	for (int i = 0; i < READINGS_IN_A_ROUND && state->unasked.count; i++) {
		int32_t tid = state->unasked.items[--state->unasked.count];
		struct thread *thread = thread_map_find(&state->threads, tid);

		if (thread)
			ask_thread(thread, tid);
	}
	return NULL;
}

static void report_time(struct cpu_time *state, int32_t pid, int32_t tid, uint64_t time_ns,
			uint64_t later_period)
{
	char text[80];

	snprintf(text, sizeof(text), "%" PRId32 " %" PRId32 " %" PRIu64 " %" PRIu64, pid, tid,
		 time_ns, later_period);
	build_fact(&state->reports, FACT_THREAD_TIME, text);
}

static void report_thread(struct cpu_time *state, const struct thread *thread, int32_t tid)
{
	if (thread->time_ns <= thread->earlier_ns)
		return;
	state->counters.items[thread->counter].reported_ns += thread->time_ns - thread->earlier_ns;
	report_time(state, thread->pid, tid, thread->time_ns - thread->earlier_ns,
		    thread->later_period);
}

/* The end of its time stays in what is left of its counter's total. */
static void report_exited_thread(struct cpu_time *state, const struct thread *thread, int32_t tid)
{
	struct counter *counter = &state->counters.items[thread->counter];

	report_thread(state, thread, tid);
	counter->has_rest = true;
	if (tid != counter->rest_tid)
		counter->rest_tid = NO_PID;
	if (thread->pid != counter->rest_pid)
		counter->rest_pid = NO_PID;
}

static struct sonde_error *follow_fork(struct cpu_time *state, const struct record *record)
{
	struct task_record task;

	TRY(record_decode_task(record, &task));
	const struct thread *parent = thread_map_find(&state->threads, task.parent_tid);
	const uint64_t *exit_ns = exit_map_find(&state->early_exits, task.tid);
	struct thread thread = { task.pid, parent ? parent->counter : 0 };
	bool has_exited = exit_ns && *exit_ns >= task.time_ns;

	state->has_seen_fork = true;
	exit_map_remove(&state->early_exits, task.tid);
	if (!has_exited)
		return thread_map_set(&state->threads, task.tid, thread);
	report_exited_thread(state, &thread, task.tid);
	return NULL;
}

static struct sonde_error *follow_exit(struct cpu_time *state, const struct record *record)
{
	struct task_record task;

	TRY(record_decode_task(record, &task));
	const struct thread *thread = thread_map_find(&state->threads, task.tid);

	if (thread) {
		report_exited_thread(state, thread, task.tid);
		thread_map_remove(&state->threads, task.tid);
	} else {
		TRY(exit_map_set(&state->early_exits, task.tid, task.time_ns));
	}
	if (task.pid != task.tid)
		return NULL;
	return vec_push(&state->leavers, (struct leaver){ task.pid, clock_monotonic_ns() });
}

static struct sonde_error *follow_sample(struct cpu_time *state, const struct record *record)
{
	struct sample sample;

	TRY(record_decode_sample(state->meta, record, &sample));
	if (sample.origin.event >= state->wait_stacks_event) {
		state->work.wait_stacks += sample.user_stack != NULL;
		return NULL;
	}

	struct thread *thread = thread_map_find(&state->threads, sample.origin.tid);

	state->work.samples++;
	if (thread)
		thread->later_period += sample.period;
	return NULL;
}

/* The records come ring by ring, so the two halves of a switch are neighbours. */
static struct sonde_error *follow_switch(struct cpu_time *state, const struct record *record)
{
	struct origin origin;

	TRY(record_decode_origin(state->meta, record, &origin));
	if (record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
		state->work.switches++;
		state->switched_out_ns = origin.time_ns;
	} else {
		state->work.handovers +=
			origin.time_ns - TAKE(state->switched_out_ns) < HANDOVER_NS;
	}
	return NULL;
}

static struct sonde_error *cpu_time_follow(struct collector *collector, const struct record *record)
{
	struct cpu_time *state = cpu_time_of(collector);

	if (!state->counters.count)
		return NULL;
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return follow_sample(state, record);
	case PERF_RECORD_FORK:
		return follow_fork(state, record);
	case PERF_RECORD_EXIT:
		return follow_exit(state, record);
	case PERF_RECORD_SWITCH:
		return follow_switch(state, record);
	default:
		return NULL;
	}
}

/* The kernel drops the events of a process that gains privileges, just as if it had exited. */
static struct sonde_error *report_escapes(struct cpu_time *state, struct buffer *records)
{
	uint64_t now_ns = clock_monotonic_ns();
	struct process_stat stat;
	char text[16 + sizeof(stat.name)];
	size_t due = 0;

	for (; due < state->leavers.count &&
	       state->leavers.items[due].time_ns + EXIT_PATIENCE_NS < now_ns;
	     due++) {
		int32_t pid = state->leavers.items[due].pid;

		if (!process_stat_read(pid, &stat) || strchr("ZX", stat.state) || stat.is_exiting)
			continue;
		snprintf(text, sizeof(text), "%" PRId32 " %s", pid, stat.name);
		build_fact(records, FACT_ESCAPED, text);
	}
	return due ? vec_splice(&state->leavers, 0, due, state->leavers.items, 0) : NULL;
}

static struct sonde_error *hand_over(struct cpu_time *state, struct buffer *records)
{
	TRY(buffer_check(&state->reports));
	buffer_append(records, state->reports.bytes.items, state->reports.bytes.count);
	buffer_clear(&state->reports);
	return report_escapes(state, records);
}

static struct sonde_error *cpu_time_poll(struct collector *collector, struct buffer *records,
					 bool *has_enough UNUSED)
{
	TRY(ask_in_turn(cpu_time_of(collector)));
	return hand_over(cpu_time_of(collector), records);
}

static bool has_ended(pid_t pid)
{
	struct process_stat stat;

	return !process_stat_read(pid, &stat) || (stat.is_exiting && stat.thread_count <= 1);
}

static struct sonde_error *cpu_time_finish(struct collector *collector, struct buffer *records)
{
	struct cpu_time *state = cpu_time_of(collector);
	uint64_t cycles = 0, time_ns = 0;

	switch_counters(state, PERF_EVENT_IOC_DISABLE);
	map_for_each (entry, &state->threads) {
		if (ask_thread(&entry->value, (int32_t)entry->key))
			report_thread(state, &entry->value, (int32_t)entry->key);
		else
			report_exited_thread(state, &entry->value, (int32_t)entry->key);
	}
	if (state->command && has_ended(state->command))
		build_number_fact(records, FACT_WHOLE_COMMAND, 1);
	vec_for_each (counter, &state->counters) {
		uint64_t total_ns =
			counter->has_rest ? read_total(state, counter, 0, 1) : counter->reported_ns;

		report_time(state, counter->rest_pid, counter->rest_tid,
			    total_ns - MIN(counter->reported_ns, total_ns), 0);
		cycles += read_total(state, counter, 1, state->events.events.count);
		time_ns += total_ns;
	}
	build_number_fact(records, FACT_EVENT_COUNT, cycles);

	uint64_t cost_ns = own_cost_estimate_ns(state->sampler->sampled.list, state->work, time_ns);

	if (own_cost_is_notable(cost_ns, time_ns))
		build_number_fact(records, FACT_OWN_COST, cost_ns);
	return hand_over(state, records);
}

static void cpu_time_close(struct collector *collector)
{
	struct cpu_time *state = cpu_time_of(collector);

	event_fds_close(&state->fds);
	event_list_free(&state->events);
	vec_free(&state->counters);
	thread_map_free(&state->threads);
	vec_free(&state->unasked);
	exit_map_free(&state->early_exits);
	buffer_free(&state->reports);
	vec_free(&state->leavers);
	free(state);
}

struct sonde_error *cpu_time_new(struct collector **collector)
{
	struct cpu_time *state = calloc(1, sizeof(*state));

	if (!state)
		return error_no_memory();
	state->collector = (struct collector){ cpu_time_open, cpu_time_start,  cpu_time_follow,
					       cpu_time_poll, cpu_time_finish, cpu_time_close };
	*collector = &state->collector;
	return NULL;
}
