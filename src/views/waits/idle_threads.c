#include "views/waits/idle_threads.h"

#include "base/text.h"

/* Shares of a thread's time, unless they say otherwise. */
#define MOST_RUNNING 0.002
#define LEAST_STANDING_BY 0.95
#define LONG_WAIT 0.9
/* Of the recording: how long an idle thread lasts, and what the others must add up to. */
#define LEAST_LIFE 0.5
#define LEAST_REST 0.1

struct thread_times {
	uint64_t total_ns, running_ns, preempted_ns, standing_by_ns;
};

/* Neither "clock" nor "block" counts. */
static bool names_locking(const char *function)
{
	for (const char *at = function; (at = strcasestr(at, "lock")); at++)
		if (at == function || (at[-1] != 'c' && at[-1] != 'b'))
			return true;
	return false;
}

static bool waits_for_lock(const struct profile *profile, const struct profile_entry *entry)
{
	/* So far from the call, a name says nothing about it. */
	unsigned int frames_left = 5;

	for (uint32_t node = entry->node; node && frames_left;
	     node = profile_caller(profile, node)) {
		const struct profile_function *function = profile_function_at(profile, node);

		if (function->in_kernel)
			continue;
		if (names_locking(function->name))
			return true;
		frames_left--;
	}
	return wait_is_for_kernel_lock(profile, entry);
}

static bool is_of_kernel_thread(const struct profile *profile, const struct profile_entry *entry)
{
	uint32_t node = entry->node;

	while (profile_caller(profile, node))
		node = profile_caller(profile, node);
	return node != entry->node && profile_function_at(profile, node)->in_kernel &&
	       profile_function_at(profile, node)->type.kind != FRAME_MARKER;
}

/* However often such a wait times out, it is one for work to come. */
static bool waits_for_work(const struct profile *profile, const struct profile_entry *entry)
{
	const char *syscall = wait_label(profile, entry, LABEL_SYSCALL) ?: "";

	return text_starts_with(syscall, "futex") || text_starts_with(syscall, "epoll_") ||
	       is_of_kernel_thread(profile, entry);
}

static bool only_idled(const struct thread_times *activity, double span_ns)
{
	double total_ns = (double)activity->total_ns;

	return total_ns >= LEAST_LIFE * span_ns &&
	       (double)activity->running_ns <= MOST_RUNNING * total_ns &&
	       (double)activity->standing_by_ns >
		       LEAST_STANDING_BY * (total_ns - (double)activity->preempted_ns);
}

struct sonde_error *idle_threads_find(const struct profile *profile, const whole_wait_vec *waits,
				      task_flag_vec *is_idle)
{
	CLEANUP(vec_free) VEC(struct thread_times) tasks = { 0 };
	double span_ns = (double)(profile->last_time_ns - profile->first_time_ns), rest_ns = 0;

	TRY(vec_resize(&tasks, profile->tasks.count));
	vec_for_each (entry, &profile->entries) {
		struct thread_times *activity = &tasks.items[entry->task];

		activity->total_ns += entry->weight.period;
		if (wait_marker(profile, entry) == MARKER_PREEMPTED)
			activity->preempted_ns += entry->weight.period;
		else if (wait_marker(profile, entry) != MARKER_BLOCKED)
			activity->running_ns += entry->weight.period;
	}
	vec_for_each (wait, waits) {
		struct thread_times *activity = &tasks.items[wait->entry->task];
		bool is_long = (double)wait->length_ns >=
			       LONG_WAIT * (double)(activity->total_ns - activity->preempted_ns);

		if (wait_marker(profile, wait->entry) == MARKER_BLOCKED &&
		    (is_long || waits_for_work(profile, wait->entry)) &&
		    !waits_for_lock(profile, wait->entry))
			activity->standing_by_ns += wait->length_ns;
	}
	vec_for_each (activity, &tasks)
		rest_ns += only_idled(activity, span_ns) ? 0 : (double)activity->total_ns;
	/* A CPU's own idle thread is sampled as if it ran. */
	for (size_t i = 0; rest_ns > LEAST_REST * span_ns && i < tasks.count; i++)
		is_idle->items[i] =
			only_idled(&tasks.items[i], span_ns) || !profile->tasks.items[i].tid;
	return NULL;
}
