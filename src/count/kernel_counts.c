#include "count/kernel_counts.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <sys/inotify.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "count/counter_set.h"
#include "count/scale.h"
#include "os/search/app_watch.h"
#include "workload/workload.h"

struct kernel_counts {
	struct count_source source;
	const struct machine *machine;
	struct workload *workload;
	/* The tasks of -p and -t are watched from the first run on. */
	bool watches_tasks;
	/* Keeps read() from counters that wait() is replacing. */
	pthread_mutex_t lock;

	/* The rest belongs to the current run. */
	const struct scope *scope;
	struct notes *notes;
	struct counter_set *counters;
	struct count_layout layout;
	string_vec thread_names;
	struct arena strings;
	/* Tells of new cgroups. -1 if none are counted. */
	int inotify_fd;
	struct app_watch app_watch;
	uint64_t start_ns;
};

static struct kernel_counts *local_of(struct count_source *source)
{
	return container_of(source, struct kernel_counts, source);
}

static void end_run(struct kernel_counts *local)
{
	if (local->counters)
		counter_set_free(TAKE(local->counters));
	vec_free(&local->thread_names);
	arena_free(&local->strings);
	closep(&local->inotify_fd);
	app_watch_free(&local->app_watch);
}

static struct sonde_error *name_threads(struct kernel_counts *local)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };

	for (size_t i = 0; i < local->layout.place_count; i++) {
		pid_t tid = local->layout.places[i].tid;

		buffer_clear(&name);
		/* A thread that has exited has no name any more. */
		if (tid)
			error_discard(file_read_attribute(&name, "/proc/%d/comm", tid));
		else
			buffer_append_string(&name, "[later]");

		const char *copy = arena_strdup(&local->strings, buffer_string(&name));
		TRY(copy ? vec_push(&local->thread_names, copy) : error_no_memory());
	}
	local->layout.thread_names = local->thread_names.items;
	return NULL;
}

static void follow_cgroups(struct kernel_counts *local)
{
	char news[sizeof(struct inotify_event) + NAME_MAX + 1];

	LOCK_SCOPE(&local->lock);
	while (read(local->inotify_fd, news, sizeof(news)) > 0)
		continue;
	notes_demote(local->notes, counter_set_watch_cgroups(local->counters, local->inotify_fd));
	notes_demote(local->notes, counter_set_follow_cgroups(local->counters));
}

static void watch_cgroups(struct kernel_counts *local)
{
	local->inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	if (local->inotify_fd >= 0)
		follow_cgroups(local);
	else
		notes_demote(local->notes,
			     error_os(errno, "a cgroup that is made again will not be noticed"));
}

static struct sonde_error *admit_latecomers(struct kernel_counts *local)
{
	CLEANUP(scope_free)
	struct scope scope = { .pids_were_found = true,
			       .outlasts_tasks = local->scope->outlasts_tasks };

	TRY(app_watch_look(&local->app_watch, &scope.pids));
	if (!scope.pids.count)
		return NULL;
	LOCK_SCOPE(&local->lock);
	app_watch_tell(&local->app_watch,
		       counter_set_add_latecomers(local->counters, &scope)
			       ?: workload_attach(local->workload, &scope),
		       local->notes);
	return NULL;
}

static struct sonde_error *local_start(struct count_source *source,
				       const struct count_request *request,
				       const struct count_layout **layout)
{
	struct kernel_counts *local = local_of(source);

	local->scope = request->scope;
	local->notes = request->notes;
	if (request->command)
		TRY(workload_spawn(local->workload,
				   &(struct child_command){ .argv = request->command }));
	if (!local->watches_tasks)
		TRY(workload_attach(local->workload, request->scope));
	local->watches_tasks = true;

	struct counter_set_options options = { .events = request->events,
					       .scope = request->scope,
					       .machine = local->machine,
					       .workload_pid = workload_pid(local->workload),
					       .inherit = request->inherit,
					       .notes = request->notes };
	TRY(counter_set_open(&options, &local->counters));
	local->layout = *counter_set_layout(local->counters);
	if (scope_is_attached(request->scope))
		TRY(name_threads(local));
	if (request->scope->cgroups.count)
		watch_cgroups(local);
	TRY(app_watch_begin(&local->app_watch, local->machine, request->scope->app,
			    &request->scope->pids));
	*layout = &local->layout;

	local->start_ns = clock_monotonic_ns();
	TRY(counter_set_enable(local->counters));
	return workload_release(local->workload);
}

static struct sonde_error *local_wait(struct count_source *source, uint64_t until_ns, bool *over)
{
	struct kernel_counts *local = local_of(source);
	uint64_t deadline_ns = local->start_ns + MIN(until_ns, NO_DEADLINE - local->start_ns);

	for (;;) {
		uint64_t look_ns = local->scope->app ? local->app_watch.due_ns : NO_DEADLINE;

		TRY(workload_wait_or_input(local->workload, local->inotify_fd,
					   MIN(deadline_ns, look_ns), over));
		if (!*over)
			TRY(admit_latecomers(local));
		if (local->inotify_fd >= 0)
			follow_cgroups(local);
		if (*over || clock_monotonic_ns() >= deadline_ns)
			return NULL;
	}
}

static struct sonde_error *local_read(struct count_source *source, bool last,
				      struct count_snapshot *snapshot)
{
	struct kernel_counts *local = local_of(source);

	LOCK_SCOPE(&local->lock);
	if (last) {
		notes_demote(local->notes, counter_set_check_cpus(local->counters));
		TRY(counter_set_disable(local->counters));
	}
	snapshot->elapsed_ns = clock_monotonic_ns() - local->start_ns;
	return counter_set_read(local->counters, &snapshot->readings);
}

static struct sonde_error *local_finish(struct count_source *source, struct count_outcome *outcome)
{
	struct kernel_counts *local = local_of(source);

	end_run(local);
	TRY(workload_finish(local->workload, &outcome->command));
	outcome->interrupted = workload_stop_signal(local->workload) != 0;
	return NULL;
}

/* An event that is waiting for its turn gains enabled time and no running time. */
static struct sonde_error *all_are_running(struct counter_set *counters, bool *running)
{
	const struct count_layout *layout = counter_set_layout(counters);
	CLEANUP(vec_free) VEC(struct sonde_reading) before = { 0 };
	const struct sonde_reading *readings;
	int own_cpu = sched_getcpu();

	TRY(counter_set_read(counters, &readings));
	TRY(vec_append(&before, readings, count_layout_size(layout)));
	TRY(counter_set_read(counters, &readings));

	*running = true;
	for (size_t place = 0; place < layout->place_count; place++) {
		int cpu = layout->places[place].cpu < 0 ? own_cpu : layout->places[place].cpu;

		for (size_t i = 0; i < layout->events->events.count; i++) {
			size_t index = count_layout_index(layout, i, place);
			struct sonde_reading step =
				reading_advance(&before.items[index], readings[index]);

			if (event_runs_on(&layout->events->events.items[i], cpu) &&
			    step.running_ns < step.enabled_ns)
				*running = false;
		}
	}
	return NULL;
}

/* Tries the events on this thread, or on the CPUs: unlike a group check, that sees other users. */
static struct sonde_error *local_fits(struct count_source *source,
				      const struct count_request *request, bool *fits)
{
	CLEANUP(counter_set_freep) struct counter_set *counters = NULL;
	struct scope scope = { .all_cpus = scope_is_system_wide(request->scope),
			       .cpus = request->scope->cpus };
	struct counter_set_options options = { .events = request->events,
					       .scope = &scope,
					       .machine = local_of(source)->machine };

	TRY(counter_set_open(&options, &counters));
	TRY(counter_set_enable(counters));
	return all_are_running(counters, fits);
}

static void local_free(struct count_source *source)
{
	struct kernel_counts *local = local_of(source);

	end_run(local);
	workload_free(local->workload);
	free(local);
}

struct sonde_error *kernel_counts_new(const struct machine *machine, struct count_source **source)
{
	CLEANUP(freep) struct kernel_counts *local = malloc(sizeof(*local));

	if (!local)
		return error_no_memory();
	*local = (struct kernel_counts){
		.source = { local_start, local_wait, local_read, local_finish, local_fits,
			    local_free },
		.machine = machine,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.inotify_fd = -1,
	};
	TRY(workload_new(&local->workload));
	*source = &TAKE(local)->source;
	return NULL;
}
