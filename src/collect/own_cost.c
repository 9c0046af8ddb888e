#include "collect/own_cost.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/compare.h"
#include "base/parallel.h"
#include "event/syscall.h"
#include "perfdata/cpu_time.h"

/* More than any of the pieces of work takes on a real CPU. */
#define DEAREST_WORK_NS (30 * NS_PER_US)
#define PATIENCE_NS (20 * NS_PER_MS)
/* A shorter program is not worth the wait. */
#define LEAST_CPU_TIME_NS (50 * NS_PER_MS)

enum {
	RING_BYTES = 256 << 10,
	TRIAL_COUNT = 41,
};

/*
 * An event on this thread and its CPU. Its ring is read-only, and so is overwritten and never full.
 */
struct trial_event {
	int fd;
	struct perf_event_mmap_page *control;
};

static size_t mapping_bytes(void)
{
	return sysconf(_SC_PAGESIZE) + RING_BYTES;
}

static void trial_event_close(struct trial_event *event)
{
	if (event->control != MAP_FAILED)
		munmap(event->control, mapping_bytes());
	closep(&event->fd);
}

static struct trial_event trial_event_open(struct perf_event_attr attr)
{
	attr.enable_on_exec = attr.disabled = 0;

	int fd = event_syscall(attr, &(struct place){ .cpu = sched_getcpu() }, -1);

	return (struct trial_event){ fd,
				     mmap(NULL, mapping_bytes(), PROT_READ, MAP_SHARED, fd, 0) };
}

static uint64_t median(uint64_t *times, size_t count)
{
	qsort(times, count, sizeof(*times), compare_u64);
	return count ? times[count / 2] : 0;
}

static long count_preemptions(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nivcsw;
}

/*
 * How long this thread is held up each time that the ring grows. On a busy machine that also
 * happens when another thread takes its turn, which is no cost of ours.
 */
static uint64_t time_sample(const struct trial_event *event)
{
	const volatile __u64 *head = &event->control->data_head;
	uint64_t times[TRIAL_COUNT], seen = *head;
	uint64_t before_ns = clock_monotonic_ns(), deadline_ns = before_ns + PATIENCE_NS;
	long preemptions = count_preemptions();
	size_t count = 0;

	while (count < TRIAL_COUNT && before_ns < deadline_ns) {
		uint64_t now_ns = clock_monotonic_ns();

		if (*head != seen) {
			uint64_t held_ns = clock_monotonic_ns() - before_ns;
			long earlier = preemptions;

			seen = *head;
			preemptions = count_preemptions();
			if (preemptions == earlier)
				times[count++] = held_ns;
			now_ns = clock_monotonic_ns();
		}
		before_ns = now_ns;
	}
	return median(times, count);
}

/* The median CPU time that this thread takes over @leave, which gives the CPU up once. */
static uint64_t time_switch(int (*leave)(void))
{
	uint64_t times[TRIAL_COUNT];

	for (size_t i = 0; i < TRIAL_COUNT; i++) {
		uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

		leave();
		times[i] = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
	}
	return median(times, TRIAL_COUNT);
}

static int nap(void)
{
	return usleep(1);
}

static void *keep_yielding(void *is_over)
{
	while (!*(atomic_bool *)is_over)
		sched_yield();
	return NULL;
}

struct switch_times {
	uint64_t to_idle_ns, handover_ns;
};

static struct switch_times time_switches(void)
{
	struct switch_times times = { time_switch(nap) };
	atomic_bool is_over = false;
	pthread_t partner;

	if (error_discard(thread_start_deaf(&partner, keep_yielding, &is_over)))
		return times;
	times.handover_ns = time_switch(sched_yield);
	is_over = true;
	pthread_join(partner, NULL);
	return times;
}

struct cost_trial {
	const struct event_list *events;
	struct recording_work work;
	uint64_t cost_ns;
};

static uint64_t excess(uint64_t value, uint64_t base)
{
	return value - MIN(base, value);
}

/* What an event adds to @count switches, of which the usual share are handovers. */
static uint64_t added_ns(const struct recording_work *work, uint64_t count,
			 struct switch_times with, struct switch_times without)
{
	double share = (double)work->handovers / (double)work->switches;

	return (uint64_t)((double)count *
			  (share * (double)excess(with.handover_ns, without.handover_ns) +
			   (1 - share) * (double)excess(with.to_idle_ns, without.to_idle_ns)));
}

static const struct event *sibling_here(const struct event_list *list)
{
	vec_for_each (event, &list->events)
		if (event_runs_on(event, sched_getcpu()))
			return event;
	return list->events.items;
}

static void *run_trial(void *context)
{
	struct cost_trial *trial = context;
	const struct recording_work *work = &trial->work;
	cpu_set_t here = { 0 };

	CPU_SET(sched_getcpu(), &here);
	if (sched_setaffinity(0, sizeof(here), &here) < 0)
		return NULL;

	struct switch_times bare = work->switches ? time_switches() : (struct switch_times){ 0 };
	CLEANUP(trial_event_close)
	struct trial_event first = trial_event_open(sibling_here(trial->events)->attr);

	if (first.control == MAP_FAILED)
		return NULL;
	trial->cost_ns = work->samples * time_sample(&first);
	if (!work->switches)
		return NULL;

	struct switch_times recorded = time_switches();

	trial->cost_ns += added_ns(work, work->switches, recorded, bare);
	if (work->wait_stacks) {
		CLEANUP(trial_event_close)
		struct trial_event stacks = trial_event_open(trial->events->events.items[1].attr);

		trial->cost_ns += added_ns(work, work->wait_stacks, time_switches(), recorded);
	}
	return NULL;
}

uint64_t own_cost_estimate_ns(const struct event_list *events, struct recording_work work,
			      uint64_t cpu_time_ns)
{
	uint64_t most_ns = (work.samples + work.switches + work.wait_stacks) * DEAREST_WORK_NS;
	struct cost_trial trial = { events, work };
	pthread_t thread;

	if (cpu_time_ns >= LEAST_CPU_TIME_NS && own_cost_is_notable(most_ns, cpu_time_ns) &&
	    !error_discard(thread_start_deaf(&thread, run_trial, &trial)))
		pthread_join(thread, NULL);
	return MIN(trial.cost_ns, cpu_time_ns);
}
