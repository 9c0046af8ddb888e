/*
 * Each of the first threads has a counter of task-clock, which all that it starts inherit. Heirs
 * that are alive at the end are asked for their own time. That of the others is known only in sum.
 */
#include "collect/cpu_time.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "capture/capture.h"
#include "capture/sampler.h"
#include "event/syscall.h"
#include "os/process.h"
#include "perfdata/build.h"
#include "perfdata/cpu_time.h"

/* A process that is still there this long after its events went has not exited. */
#define EXIT_PATIENCE_NS (50 * NS_PER_MS)

struct counter {
	struct place place;
	int fd;
	/* Where cycles are sampled, this counts them: a sampling event stops while it is throttled.
	 */
	int cycles_fd;
	/* What its heirs are known to have taken. */
	uint64_t heirs_ns;
	/* Whose the rest is. Either is NO_PID where that has more than one answer. */
	int32_t rest_pid, rest_tid;
};

/* A thread that was started during the recording, and has not exited. */
struct heir {
	int32_t pid;
	uint32_t counter;
};

DEFINE_MAP(heir_map, uint64_t, struct heir, hash_u64, equal_u64)

struct leaver {
	int32_t pid;
	uint64_t time_ns;
};

struct cpu_time {
	struct collector collector;
	const struct sampler *sampler;
	/* 0 when attached to tasks that were running already. */
	pid_t command;
	VEC(struct counter) counters;
	struct heir_map heirs;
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

static void close_counters(struct cpu_time *state)
{
	vec_for_each (counter, &state->counters) {
		closep(&counter->fd);
		closep(&counter->cycles_fd);
	}
	vec_free(&state->counters);
}

/* Returns 0 or a negative errno. */
static int open_counter(const struct perf_event_attr *sampled, struct counter *counter)
{
	/* The clock runs on in the kernel, whatever is excluded. */
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = 1,
		.inherit = sampled->inherit,
		.enable_on_exec = sampled->enable_on_exec,
		.exclude_kernel = sampled->exclude_kernel,
		.exclude_hv = sampled->exclude_hv,
		.exclude_guest = sampled->exclude_guest,
	};

	counter->cycles_fd = -1;
	counter->fd = event_syscall(attr, &counter->place, -1);
	if (counter->fd < 0 || sampled->type == PERF_TYPE_SOFTWARE)
		return MIN(counter->fd, 0);
	attr.type = sampled->type;
	attr.config = sampled->config;
	counter->cycles_fd = event_syscall(attr, &counter->place, -1);
	if (counter->cycles_fd < 0)
		closep(&counter->fd);
	return MIN(counter->cycles_fd, 0);
}

static void switch_counters(struct cpu_time *state, unsigned long request)
{
	vec_for_each (counter, &state->counters) {
		ioctl(counter->fd, request, 0);
		if (counter->cycles_fd >= 0)
			ioctl(counter->cycles_fd, request, 0);
	}
}

/* Scaled up if it had to take turns with other events. */
static uint64_t read_total(int fd)
{
	struct {
		uint64_t value, enabled_ns, running_ns;
	} count;

	if (fd < 0 || read(fd, &count, sizeof(count)) != sizeof(count) || !count.running_ns)
		return 0;
	return (uint64_t)((double)count.value * (double)count.enabled_ns /
			  (double)count.running_ns);
}

static struct sonde_error *cpu_time_open(struct collector *collector,
					 const struct capture_options *options,
					 const struct sampler *sampler,
					 const struct meta *meta UNUSED,
					 struct buffer *records UNUSED)
{
	struct cpu_time *state = cpu_time_of(collector);
	CLEANUP(places_free) struct places threads = { 0 };

	state->sampler = sampler;
	state->command = scope_is_attached(options->scope) ? 0 : workload_pid(options->workload);

	TRY(scope_expand(options->scope, options->machine, workload_pid(options->workload),
			 THREAD_ON_ANY_CPU, &threads));
	TRY(vec_reserve(&state->counters, threads.list.count));
	vec_for_each (thread, &threads.list) {
		struct counter counter = { *thread, .rest_pid = thread->pid,
					   .rest_tid = thread->tid };
		int status = open_counter(sampled_attr(state), &counter);

		if (status == -ESRCH)
			continue;
		if (status < 0) {
			notes_demote(
				options->notes,
				error_os(-status,
					 "cannot count CPU time to check the samples against"));
			close_counters(state);
			return NULL;
		}
		TRY(vec_push(&state->counters, counter));
	}
	return NULL;
}

static struct sonde_error *cpu_time_start(struct collector *collector)
{
	struct cpu_time *state = cpu_time_of(collector);

	if (!sampled_attr(state)->enable_on_exec)
		switch_counters(state, PERF_EVENT_IOC_ENABLE);
	return NULL;
}

static uint32_t counter_of(const struct cpu_time *state, int32_t tid)
{
	const struct heir *heir = heir_map_find(&state->heirs, tid);

	for (size_t i = 0; !heir && i < state->counters.count; i++)
		if (state->counters.items[i].place.tid == tid)
			return i;
	return heir ? heir->counter : 0;
}

/* Its time stays in what is left of its counter's total. */
static void give_up_on_heir(struct cpu_time *state, const struct heir *heir)
{
	struct counter *counter = &state->counters.items[heir->counter];

	counter->rest_tid = NO_PID;
	if (heir->pid != counter->rest_pid)
		counter->rest_pid = NO_PID;
}

static struct sonde_error *cpu_time_follow(struct collector *collector, const struct record *record)
{
	struct cpu_time *state = cpu_time_of(collector);
	struct task_record task;

	if ((record->type != PERF_RECORD_FORK && record->type != PERF_RECORD_EXIT) ||
	    !state->counters.count)
		return NULL;
	TRY(record_decode_task(record, &task));
	if (record->type == PERF_RECORD_FORK)
		return heir_map_set(&state->heirs, task.tid,
				    (struct heir){ task.pid, counter_of(state, task.parent_tid) });

	const struct heir *heir = heir_map_find(&state->heirs, task.tid);

	if (heir) {
		give_up_on_heir(state, heir);
		heir_map_remove(&state->heirs, task.tid);
	}
	return task.pid == task.tid ? vec_push(&state->leavers,
					       (struct leaver){ task.pid, clock_monotonic_ns() })
				    : NULL;
}

static void report_time(struct buffer *records, int32_t pid, int32_t tid, uint64_t time_ns)
{
	char text[48];

	snprintf(text, sizeof(text), "%" PRId32 " %" PRId32 " %" PRIu64, pid, tid, time_ns);
	build_fact(records, FACT_THREAD_TIME, text);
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

static struct sonde_error *cpu_time_poll(struct collector *collector, struct buffer *records,
					 bool *has_enough UNUSED)
{
	return report_escapes(cpu_time_of(collector), records);
}

/* An heir is younger than the recording, so all of its time counts. */
static void report_living_heirs(struct cpu_time *state, struct buffer *records)
{
	map_for_each (entry, &state->heirs) {
		uint64_t time_ns;

		if (!thread_read_cpu_time(entry->value.pid, entry->key, &time_ns)) {
			give_up_on_heir(state, &entry->value);
			continue;
		}
		state->counters.items[entry->value.counter].heirs_ns += time_ns;
		report_time(records, entry->value.pid, entry->key, time_ns);
	}
}

static bool has_ended(pid_t pid)
{
	struct process_stat stat;

	return !process_stat_read(pid, &stat) || (stat.is_exiting && stat.thread_count <= 1);
}

static struct sonde_error *cpu_time_finish(struct collector *collector, struct buffer *records)
{
	struct cpu_time *state = cpu_time_of(collector);
	uint64_t cycles = 0;

	switch_counters(state, PERF_EVENT_IOC_DISABLE);
	TRY(report_escapes(state, records));
	report_living_heirs(state, records);
	if (state->command && has_ended(state->command))
		build_number_fact(records, FACT_WHOLE_COMMAND, 1);
	vec_for_each (counter, &state->counters) {
		uint64_t total_ns = read_total(counter->fd);

		report_time(records, counter->rest_pid, counter->rest_tid,
			    total_ns - MIN(counter->heirs_ns, total_ns));
		cycles += read_total(counter->cycles_fd);
	}
	build_number_fact(records, FACT_EVENT_COUNT, cycles);
	return NULL;
}

static void cpu_time_close(struct collector *collector)
{
	struct cpu_time *state = cpu_time_of(collector);

	close_counters(state);
	heir_map_free(&state->heirs);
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
